"""The training loop of one head: its loss and its optimiser."""

import math
from collections.abc import Iterable, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F
from torch.optim.adamw import adamw

from isa_core.devices import seeded, upload
from isa_core.geometry import to_cxcywh
from isa_core.progress import Progress
from isa_core.training.head import Head, cell_centres
from isa_core.training.params import HeadParams, OptimisationParams, TrainingParams
from isa_core.training.targets import Example, Sampler

_STEPS_PER_REPORT = 10


def train_head(
    start: Head | None,
    examples: Sequence[Example],
    steps: int,
    dropout: float,
    rng: np.random.Generator,
    device: torch.device,
    progress: Progress,
    stage: str,
    params: TrainingParams,
) -> Head:
    """Continues from `start`, which is changed in place, or from random weights."""
    if (head := start) is None:
        channels = [grid.shape[-1] for grid in examples[0].grids]
        with seeded(int(rng.integers(2**32))):
            head = Head(channels[:3], examples[0].grids.heat.shape[-1], params.head.width)
    head.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = OneCycleAdamW(head.parameters(), steps, params.optimisation)
    sampler = Sampler(examples, rng, device, params.sampler)
    losses = []
    for _ in progress.track(range(steps), stage, steps):
        batch, scales = sampler.batch()
        dropped = (s * (rng.random(s.shape) >= dropout) / np.float32(1 - dropout) for s in scales)
        logits, corners = head(batch[:3], [upload(scale, device) for scale in dropped])
        loss = _loss(logits, corners, batch[3:], params.optimisation)
        loss.backward()
        losses.append(loss.detach())
        if len(losses) == _STEPS_PER_REPORT:
            progress.loss(torch.stack(losses).mean().item())
            losses.clear()
        torch.nn.utils.clip_grad_norm_(head.parameters(), params.optimisation.max_grad_norm)
        optimiser.step()
    _measure_typical_heat(head.eval(), examples, params.head)
    return head


def _loss(
    logits: Tensor, corners: Tensor, targets: list[Tensor], params: OptimisationParams
) -> Tensor:
    """Quality focal loss, BCE * (p - heat)^2, on the heat, plus 1 - GIoU on the boxes."""
    heat, heat_weight, offsets, box_weight = targets
    heat, heat_weight = heat.clamp(min=0), heat_weight * (heat >= 0)
    entropy = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focal = (entropy * (logits.sigmoid() - heat) ** 2 * heat_weight).sum()
    # On every cell, as picking those with a weight would make the CPU wait for the GPU.
    wanted, weights = offsets + cell_centres(offsets).tile(2), box_weight.flatten()
    giou_loss = weights @ (1 - _generalised_iou(corners.flatten(0, 2), wanted.flatten(0, 2)))
    heat_loss = params.heat_loss_weight * focal / heat.sum().clamp(min=params.min_heat_sum)
    return heat_loss + params.box_loss_weight * giou_loss / weights.sum().clamp(min=1)


def _generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    """Not torchvision's, whose import would add seconds to every round."""
    inner = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    outer = torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])
    shared, hull = inner.clamp(min=0).prod(1), outer.prod(1)
    union = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared
    return shared / union - (hull - union) / hull


def _measure_typical_heat(head: Head, examples: Sequence[Example], params: HeadParams) -> None:
    """A rare class gets lower heat, so scores are relative to the median of each class."""
    seen: list[list[float]] = [[] for _ in head.typical_heat]
    for example in examples:
        objects = example.objects
        if any(len(seen[label]) < params.typical_heat_boxes for label in objects.label):
            heat = head.heat([(example.grids[:3], example.scales)])[0][0]
            centres = to_cxcywh(objects.xyxy)[:, :2].astype(int)
            for label, (x, y) in zip(objects.label, centres, strict=True):
                seen[label].append(heat[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2, label].max())
    typical = [max(params.min_typical_heat, float(np.median(v))) if v else 0.0 for v in seen]
    head.typical_heat.copy_(torch.tensor(typical))


class OneCycleAdamW:
    """torch's `AdamW` and `OneCycleLR`, without an `Optimizer`: making one imports the compiler,
    which takes a tenth of a cold round."""

    def __init__(self, weights: Iterable[Tensor], steps: int, params: OptimisationParams) -> None:
        self._weights, self._params = list(weights), params
        self._steps, self._done = steps, 0
        self._means = [torch.zeros_like(weight) for weight in self._weights]
        self._squares = [torch.zeros_like(weight) for weight in self._weights]
        self._counts = [weight.new_zeros(()) for weight in self._weights]

    def step(self) -> None:
        """It also clears the gradients."""
        top, peak = self._params.warm_up * self._steps - 1, self._params.peak_rate
        if self._done <= top:
            phase, rates, momenta = self._done / top, (peak / 25, peak), (0.95, 0.85)
        else:
            phase = (self._done - top) / (self._steps - 1 - top)
            rates, momenta = (peak, peak / 25 / 1e4), (0.85, 0.95)
        rate, momentum = (
            b + (a - b) / 2 * (math.cos(math.pi * phase) + 1) for a, b in (rates, momenta)
        )
        gradients = [weight.grad for weight in self._weights if weight.grad is not None]
        with torch.no_grad():
            adamw(
                *(self._weights, gradients, self._means, self._squares, [], self._counts),
                fused=True,
                amsgrad=False,
                beta1=momentum,
                beta2=0.999,
                lr=rate,
                weight_decay=self._params.weight_decay,
                eps=1e-8,
                maximize=False,
            )
        for weight in self._weights:
            weight.grad = None
        self._done += 1
