"""What all the detectors share: each is a torch module that can be run, trained and saved."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from itertools import chain
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
from torch import Tensor, nn

from exchange.boxes import Array, Boxes
from isa_core.detection.detector import (
    DECISION_THRESHOLD,
    DetectorOutput,
    RawDetections,
    check_finite,
)
from isa_core.detection.detectors.hooks import FeatureHooks
from isa_core.detection.detectors.recipes import ADAMW, Recipe
from isa_core.devices import upload

BatchOutput = tuple[Iterable[Tensor], Iterable[Tensor]]

_PROBE_SIDE = 448
"""A multiple of every usual patch and window."""


class Network(ABC):
    """A `Detector` that `--train full` can fine-tune."""

    recipe: Recipe = ADAMW
    fixed_size: tuple[int, int] | None = None
    """The width and height that it squeezes every image to."""
    decision_threshold = DECISION_THRESHOLD
    """The score at which, by its own convention, a box is as likely right as wrong."""

    def __init__(self, module: Any, labels: Sequence[str], device: torch.device) -> None:
        self.module = module.eval().to(device, memory_format=torch.channels_last)
        self.labels, self.device = list(labels), device
        self._hooks: FeatureHooks | None = None

    def digest(self) -> bytes:
        summary = hashlib.sha256()
        for weights in self.module.parameters():
            summary.update(weights.detach().cpu().contiguous().numpy())
        return summary.digest()

    @torch.inference_mode()
    def forward(self, images: Array) -> DetectorOutput:
        self._hooks = self._hooks or self._find_hooks()
        with self._hooks.recording(*images.shape[1:3]) as features:
            found = self.detect(images)
        check_finite(features)
        return DetectorOutput(found, features)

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
                state[name] = self._widen(name, state[name], len(labels) - len(self.labels))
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
        """Most of its work, which half precision does not harm."""
        return self.backbone

    @property
    @abstractmethod
    def capacity(self) -> int:
        """The most boxes that it puts out for one image."""

    @abstractmethod
    def loss(self, pixels: Tensor, objects: Sequence[Boxes]) -> Tensor:
        """For a batch. The boxes are in its pixels, and their labels are places in `labels`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """As safetensors, in a folder that `--model` takes."""

    @abstractmethod
    def _detect(self, pixels: Tensor) -> BatchOutput:
        """For each image: (n, 4) corners as shares, and (n, labels) scores."""

    @abstractmethod
    def _blank(self, labels: Sequence[str]) -> Self:
        """The same architecture with these outputs, and any weights."""

    @abstractmethod
    def _widen(self, name: str, weights: Tensor, added: int) -> Tensor:
        """A parameter that has rows for each class, with rows for `added` more."""

    def _find_hooks(self) -> FeatureHooks:
        width, height = self.fixed_size or (_PROBE_SIDE, _PROBE_SIDE)
        probe = self.pixels(np.zeros((1, height, width, 3), np.uint8))
        return FeatureHooks.find(self.backbone, lambda: self._detect(probe), height, width)


def with_rows(weights: Tensor, before: int, added: int, dim: int = 0) -> Tensor:
    """With `added` rows after the first `before`, which each start as the mean of those: a class
    that is about as unlikely as any other."""
    head, tail = weights.split([before, weights.shape[dim] - before], dim)
    return torch.cat([head, *[head.mean(dim, keepdim=True)] * added, tail], dim)
