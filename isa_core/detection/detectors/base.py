"""What all the detectors share: each is a torch module that can be run, trained and saved."""

import hashlib
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from isa_core.detection.detector import (
    DECISION_THRESHOLD,
    STRIDES,
    DetectorOutput,
    RawDetections,
    Size,
    check_finite,
)
from isa_core.devices import upload

BatchOutput = tuple[Iterable[Tensor], Iterable[Tensor]]

_PROBE_SIDE = 448  # a multiple of every usual patch and window
_MIN_STRIDE, _MAX_STRIDE = 4, 64  # of a usable feature map
_WARM_UP = 0.05  # fraction of the steps
_LE_EPOCHS, _LE_DROPS = 25, (8, 11, 16)


@dataclass(frozen=True)
class Recipe:
    """How a whole detector is fine-tuned."""

    optimiser: Callable[..., torch.optim.Optimizer]
    rate: float
    backbone_share: float  # of the rate
    schedule: Callable[[float], float]  # from the fraction of the steps done to a factor
    max_grad_norm: float
    epochs: float = 0  # at least
    min_share: float = 0.25  # of the steps, in a partial training


def _warm_cosine(done: float) -> float:
    return min(1.0, done / _WARM_UP) * (1 + math.cos(math.pi * done)) / 2


def _step_decay(done: float) -> float:
    return 0.1 ** sum(done * _LE_EPOCHS >= drop for drop in _LE_DROPS)


ADAMW = Recipe(partial(torch.optim.AdamW, weight_decay=1e-4), 5e-5, 0.1, _warm_cosine, 0.1)
"""DETR's own settings at half its rate, which suits the few frames of a round."""

LE_SGD = Recipe(
    partial(torch.optim.SGD, momentum=0.9, weight_decay=1e-4),
    rate=0.002,
    backbone_share=1,
    schedule=_step_decay,
    max_grad_norm=35,
    epochs=_LE_EPOCHS / 2,
)
"""Le et al. fine-tune on half a schedule of 25 epochs, whose rate falls tenfold three times."""


class FeatureHook(NamedTuple):
    module: nn.Module
    number: int
    """Of the map, among those in the module's output."""


class Network(ABC):
    """A `Detector` that `--train full` can fine-tune."""

    recipe: Recipe = ADAMW
    fixed_size: Size | None = None
    decision_threshold = DECISION_THRESHOLD
    """The score at which, by its own convention, a box has a precision of about 50%."""

    def __init__(self, module: Any, labels: Sequence[str], device: torch.device) -> None:
        self.module = module.eval().to(device, memory_format=torch.channels_last)
        self.labels, self.device = list(labels), device
        self._hooks: list[FeatureHook] | None = None

    def digest(self) -> bytes:
        digest = hashlib.sha256()
        for weights in self.module.parameters():
            digest.update(weights.detach().cpu().contiguous().numpy())
        return digest.digest()

    @torch.inference_mode()
    def forward(self, images: Array) -> DetectorOutput:
        self._hooks = self._hooks or self._find_hooks()
        with _recording(self._hooks, *images.shape[1:3]) as features:
            found = self.detect(images)
        check_finite(features)
        return DetectorOutput(found, features)

    @torch.inference_mode()
    def features(self, images: Array) -> list[Tensor]:
        """The network runs only until it has put out the last of them."""
        self._hooks, (height, width) = self._hooks or self._find_hooks(), images.shape[1:3]
        with (
            _recording(self._hooks, height, width, stop=True) as features,
            suppress(_Recorded),
        ):
            self._detect(self.pixels(images))
        check_finite(features)
        return features

    @torch.inference_mode()
    def detect(self, images: Array) -> list[RawDetections]:
        """The boxes and probabilities of `forward`."""
        corners, scores = self._detect(self.pixels(images))
        scale = [0, self.decision_threshold, 1], [0, DECISION_THRESHOLD, 1]
        found = [
            RawDetections(xyxy.cpu().numpy(), np.interp(own.cpu().numpy(), *scale))
            for xyxy, own in zip(corners, scores, strict=True)
        ]
        check_finite(chain.from_iterable(found))
        return found

    def pixels(self, images: Array) -> Tensor:
        """(batch, 3, height, width) from 0 to 255, on its device."""
        # Permuting without a copy leaves the pixels channels-last, like the weights.
        return upload(images, self.device).permute(0, 3, 1, 2).float()

    def with_labels(self, labels: Sequence[str]) -> Self:
        """Its outputs under these names. Those it has keep their weights, and the rest are new."""
        grown = self._blank(labels)
        state, shapes = self.module.state_dict(), grown.module.state_dict()
        for name, wanted in shapes.items():
            if state[name].shape != wanted.shape:
                state[name] = self._widen(state[name], len(labels) - len(self.labels))
        grown.module.load_state_dict(state)
        return grown

    def begin_training(self) -> None:
        """Batch statistics stay as they are: a round has few frames, and they are alike."""
        if not any(weights.requires_grad for weights in self.backbone.parameters()):
            self.backbone.requires_grad_()  # transformers freezes some of them whole
        for module in self.module.train().modules():
            if isinstance(module, nn.BatchNorm2d):
                module.eval()

    @property
    def backbone(self) -> nn.Module:
        modules = dict(self.module.named_modules())
        return next(module for name, module in modules.items() if name.endswith("backbone"))

    @property
    def heavy_part(self) -> nn.Module:
        """The module that has most of the computation, and can run in half precision."""
        return self.backbone

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The most boxes that it puts out for one image."""

    @abstractmethod
    def loss(self, pixels: Tensor, objects: Sequence[Boxes]) -> Tensor:
        """For a batch. The boxes are in its pixels, and their labels are indices into `labels`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """As safetensors, in a folder that `--model` takes."""

    @abstractmethod
    def _detect(self, pixels: Tensor) -> BatchOutput:
        """For each image: (n, 4) corners as fractions, and (n, labels) scores."""

    @abstractmethod
    def _blank(self, labels: Sequence[str]) -> Self:
        """The same architecture with these outputs, and any weights."""

    @abstractmethod
    def _widen(self, weights: Tensor, added: int) -> Tensor:
        """A parameter that has rows for each class, with rows for `added` more."""

    def _find_hooks(self) -> list[FeatureHook]:
        """For each of `STRIDES`, the outermost module with a map at the nearest stride."""
        width, height = self.fixed_size or (_PROBE_SIDE, _PROBE_SIDE)
        found: dict[int, tuple[tuple[bool, int], FeatureHook]] = {}

        def note(depth: int, module: nn.Module, _inputs: Any, output: Any) -> None:
            rank = not isinstance(output, Tensor), depth
            for number, grid in enumerate(_maps(output)):
                stride = round(height / grid.shape[2])
                is_map = len(grid) == 1 and stride == round(width / grid.shape[3])
                is_best = stride not in found or rank <= found[stride][0]
                if is_map and is_best and _MIN_STRIDE <= stride <= _MAX_STRIDE:
                    found[stride] = rank, FeatureHook(module, number)

        with ExitStack() as handles:
            for name, module in self.backbone.named_modules(prefix="backbone"):
                if "position" not in name:
                    hook = partial(note, name.count("."))
                    handles.enter_context(module.register_forward_hook(hook))
            self._detect(self.pixels(np.zeros((1, height, width, 3), np.uint8)))
        if not found:
            raise ValueError("its backbone outputs no feature maps")
        # In a tie the coarser map wins, as it comes from deeper layers.
        nearest = (min(found, key=lambda s: (abs(math.log2(s / own)), -s)) for own in STRIDES)
        return [found[stride][1] for stride in nearest]


def with_rows(weights: Tensor, before: int, added: int, dim: int = 0) -> Tensor:
    """With `added` rows after the first `before`, which each start as the mean of those: a class
    that is about as unlikely as any other."""
    head, tail = weights.split([before, weights.shape[dim] - before], dim)
    return torch.cat([head, *[head.mean(dim, keepdim=True)] * added, tail], dim)


class _Recorded(Exception):
    """Ends a forward pass early."""


@contextmanager
def _recording(
    hooks: list[FeatureHook], height: int, width: int, stop: bool = False
) -> Iterator[list[Tensor]]:
    """On exit, the list is filled with the maps of the forward pass, resized to `STRIDES`."""
    maps: dict[int, Tensor] = {}

    def keep(stride: int, number: int, _module: nn.Module, _inputs: Any, output: Any) -> None:
        maps[stride] = list(_maps(output))[number]
        if stop and len(maps) == len(STRIDES):
            raise _Recorded

    features: list[Tensor] = []
    with ExitStack() as handles:
        for stride, (module, number) in zip(STRIDES, hooks, strict=True):
            handles.enter_context(module.register_forward_hook(partial(keep, stride, number)))
        yield features
    features += [_resampled(maps[s], (height // s, width // s)) for s in STRIDES]


def tensors_in(output: Any) -> Iterator[Tensor]:
    if isinstance(output, Tensor):
        yield output
    elif isinstance(output, Mapping | tuple | list):
        for part in output.values() if isinstance(output, Mapping) else output:
            yield from tensors_in(part)


def _maps(output: Any) -> Iterator[Tensor]:
    return (part for part in tensors_in(output) if part.ndim == 4 and part.is_floating_point())


def _resampled(grid: Tensor, size: tuple[int, int]) -> Tensor:
    return grid if grid.shape[2:] == size else F.interpolate(grid, size, mode="bilinear")
