"""Training the head."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from exchange.boxes import Array
from isa_core.devices import seeded, upload
from isa_core.geometry import to_cxcywh
from isa_core.progress import Progress
from isa_core.training.head import Head
from isa_core.training.optimiser import OneCycleAdamW
from isa_core.training.targets import Example, Grids, Sampler

_BATCH = 8
_STEPS_A_REPORT = 10
_BOX_LOSS_WEIGHT = 2.0
_BOXES_MEASURED = 40
_LEAST_TYPICAL_HEAT = 0.3


def train_head(
    start: Head | None,
    examples: Sequence[Example],
    steps: int,
    dropout: float,
    rng: np.random.Generator,
    device: torch.device,
    progress: Progress,
    stage: str,
) -> Head:
    """Goes on from `start`, which is changed in place, or from random weights."""
    head = start or _new_head(examples[0].grids, rng)
    head.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    optimiser = OneCycleAdamW(head.parameters(), steps)
    sampler = Sampler(examples, rng, device)
    losses = []
    for _ in progress.track(range(steps), stage, steps):
        batch, scales = sampler.batch(_BATCH)
        dropped = [upload(_drop_channels(unit, dropout, rng), device) for unit in scales]
        loss = _loss(*head(batch[:3], dropped), *batch[3:])
        loss.backward()
        losses.append(loss.detach())
        if len(losses) == _STEPS_A_REPORT:
            progress.loss(torch.stack(losses).mean().item())
            losses.clear()
        torch.nn.utils.clip_grad_norm_(head.parameters(), 5.0)
        optimiser.step()
    _measure_typical_heat(head.eval(), examples)
    return head


def _new_head(grids: Grids, rng: np.random.Generator) -> Head:
    with seeded(int(rng.integers(2**32))):
        return Head([grid.shape[-1] for grid in grids[:3]], grids.heat.shape[-1])


def _drop_channels(scales: Array, dropout: float, rng: np.random.Generator) -> Array:
    """Cached features cannot be flipped or recoloured, so dropping channels augments them."""
    return scales * (rng.random(scales.shape) >= dropout) / np.float32(1 - dropout)


def _loss(
    logits: Tensor,
    corners: Tensor,
    heat: Tensor,
    heat_weight: Tensor,
    offsets: Tensor,
    box_weight: Tensor,
) -> Tensor:
    """Quality focal loss on the heat, plus generalised IoU on the boxes."""
    entropy = F.binary_cross_entropy_with_logits(logits, heat, reduction="none")
    focal = (entropy * (logits.sigmoid() - heat) ** 2 * heat_weight).sum()
    batch, row, column = torch.nonzero(box_weight[..., 0], as_tuple=True)
    wanted = offsets[batch, row, column] + torch.stack([column, row] * 2, dim=-1) + 0.5
    weights = box_weight[batch, row, column, 0]
    misfit = (weights * (1 - _generalised_iou(corners[batch, row, column], wanted))).sum()
    return 4 * focal / heat.sum().clamp(min=8) + _BOX_LOSS_WEIGHT * misfit / weights.sum().clamp(
        min=1
    )


def _generalised_iou(a: Tensor, b: Tensor) -> Tensor:
    """Here, and not from torchvision, whose import would add seconds to every round."""
    inner = torch.minimum(a[:, 2:], b[:, 2:]) - torch.maximum(a[:, :2], b[:, :2])
    outer = torch.maximum(a[:, 2:], b[:, 2:]) - torch.minimum(a[:, :2], b[:, :2])
    shared, hull = inner.clamp(min=0).prod(1), outer.prod(1)
    union = (a[:, 2:] - a[:, :2]).prod(1) + (b[:, 2:] - b[:, :2]).prod(1) - shared
    return shared / union - (hull - union) / hull


def _measure_typical_heat(head: Head, examples: Sequence[Example]) -> None:
    """A rare class is learnt less firmly, so each class's heat is read against its own norm."""
    seen: list[list[float]] = [[] for _ in head.typical_heat]
    for example in examples:
        objects = example.objects
        if any(len(seen[label]) < _BOXES_MEASURED for label in objects.label):
            heat, _ = head.heat(example.grids[:3], example.scales)
            centres = to_cxcywh(objects.xyxy)[:, :2].astype(int)
            for label, (x, y) in zip(objects.label, centres, strict=True):
                seen[label].append(heat[max(0, y - 1) : y + 2, max(0, x - 1) : x + 2, label].max())
    typical = [max(_LEAST_TYPICAL_HEAT, float(np.median(v))) if v else 0.0 for v in seen]
    head.typical_heat.copy_(torch.tensor(typical))
