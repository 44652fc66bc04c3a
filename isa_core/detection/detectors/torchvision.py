"""Detectors built from torchvision: the two of Adhikari and Huttunen, and that of Le et al."""

import json
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Any, Self

import torch
from safetensors.torch import save_file
from torch import Tensor
from torch.nn import functional as F
from torchvision.models import detection

from exchange.boxes import Boxes
from isa_core.detection.detector import check_finite
from isa_core.detection.detectors.base import LE_SGD, BatchOutput, Network, tensors_in, with_rows
from isa_core.detection.detectors.faster_rcnn import (
    Architecture,
    as_group_norm,
    faster_rcnn,
    le_detector,
)
from isa_core.devices import seeded

COCO_LABELS = detection.FasterRCNN_ResNet50_FPN_Weights.COCO_V1.meta["categories"][1:]
_MIN_SCORE = 0.02
_FASTER_RCNN_KEYS = {"roi_heads.box_head.fc6.weight", "backbone.body.layer1.0.conv3.weight"}


class VisionDetector(Network):
    """Its module's class 0 is the background, which `labels` leaves out."""

    _heads: tuple[str, ...]
    """The submodules that output scores and corners."""

    @staticmethod
    def of(
        state: Mapping[str, Tensor], labels: Sequence[str] | None, device: torch.device
    ) -> "VisionDetector":
        """The weights determine the architecture. Without `labels`, 90 classes are COCO's."""
        network: VisionDetector
        if state.keys() >= _FASTER_RCNN_KEYS:
            count = len(state["roi_heads.box_predictor.cls_score.bias"]) - 1
            kind = FasterRcnn if "backbone.body.bn1.running_mean" in state else LeDetector
            network = kind(Architecture.of(state), _named(labels, count), device)
        elif (scores := state.get("head.classification_head.module_list.0.1.bias")) is not None:
            network = SsdLite(_named(labels, len(scores) // SsdLite.ANCHORS - 1), device)
        else:
            raise ValueError(
                "these are the weights of neither fasterrcnn_resnet50_fpn nor "
                "ssdlite320_mobilenet_v3_large"
            )
        try:
            network.module.load_state_dict(state)
        except RuntimeError as error:  # its first line says nothing
            raise ValueError(str(error).splitlines()[1].strip()[:200]) from error
        return network

    def loss(self, pixels: Tensor, objects: Sequence[Boxes]) -> Tensor:
        targets = [
            {
                "labels": torch.from_numpy(boxes.label + 1).to(self.device),
                "boxes": torch.from_numpy(boxes.xyxy).float().to(self.device),
            }
            for boxes in objects
        ]
        return torch.stack(list(self.module(list(pixels / 255), targets).values())).sum()

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        state = {name: part.cpu().contiguous() for name, part in self.module.state_dict().items()}
        save_file(state, folder / "weights.safetensors", {"labels": json.dumps(self.labels)})

    def _detect(self, pixels: Tensor) -> BatchOutput:
        with ExitStack() as hooks:  # its own thresholds would drop a NaN
            for head in map(self.module.get_submodule, self._heads):
                hook = head.register_forward_hook(lambda _, __, out: check_finite(tensors_in(out)))
                hooks.enter_context(hook)
            every, outputs = self.module(list(pixels / 255)), len(self.labels) + 1
        size = pixels.new_tensor([pixels.shape[3], pixels.shape[2]] * 2)
        scores = (F.one_hot(f["labels"], outputs)[:, 1:] * f["scores"][:, None] for f in every)
        return (found["boxes"] / size for found in every), scores


class FasterRcnn(VisionDetector):
    _build = staticmethod(faster_rcnn)
    _heads = ("rpn.head", "roi_heads.box_predictor")

    def __init__(self, shape: Architecture, labels: Sequence[str], device: torch.device) -> None:
        super().__init__(self._build(len(labels) + 1, shape), labels, device)
        self._shape = shape

    @property
    def capacity(self) -> int:
        return self.module.roi_heads.detections_per_img

    def _blank(self, labels: Sequence[str]) -> Self:
        return type(self)(self._shape, labels, self.device)

    def _widen(self, weights: Tensor, added: int) -> Tensor:
        classes = len(self.labels) + 1
        return _with_classes(weights.unflatten(0, (1, classes, -1)), added).flatten(0, 2)


class LeDetector(FasterRcnn):
    recipe = LE_SGD
    _build = staticmethod(le_detector)

    @classmethod
    def untrained(cls, resnet: Mapping[str, Tensor], device: torch.device) -> "LeDetector":
        """On a pretrained ResNet-50. The rest is random, the same each time, and has no classes."""
        with seeded(0):
            network = cls(Architecture(), [], device)
        network.module.backbone.body.load_state_dict(as_group_norm(resnet))
        return network

    def _detect(self, pixels: Tensor) -> BatchOutput:
        if self.labels:
            return super()._detect(pixels)
        self.module.backbone.body(self.module.transform(list(pixels / 255))[0].tensors)
        return pixels.new_zeros(len(pixels), 0, 4), pixels.new_zeros(len(pixels), 0, 0)


class SsdLite(VisionDetector):
    ANCHORS = 6
    fixed_size = (320, 320)
    decision_threshold = 0.5
    _heads = ("head",)

    def __init__(self, labels: Sequence[str], device: torch.device) -> None:
        module: Any = detection.ssdlite320_mobilenet_v3_large(
            num_classes=len(labels) + 1, weights_backbone=None, score_thresh=_MIN_SCORE
        )
        super().__init__(module, labels, device)

    @property
    def capacity(self) -> int:
        return self.module.detections_per_img

    def _blank(self, labels: Sequence[str]) -> Self:
        return type(self)(labels, self.device)

    def _widen(self, weights: Tensor, added: int) -> Tensor:
        return _with_classes(weights.unflatten(0, (self.ANCHORS, -1)), added).flatten(0, 1)


def _with_classes(weights: Tensor, added: int) -> Tensor:
    """Along dimension 1, after the background and the classes that there are."""
    background, known = weights[:, :1], weights[:, 1:]
    if known.shape[1]:
        return torch.cat([background, with_rows(known, known.shape[1], added, dim=1)], dim=1)
    return torch.cat([background, *[torch.zeros_like(background)] * added], dim=1)


def _named(labels: Sequence[str] | None, count: int) -> Sequence[str]:
    if labels is not None:
        return labels
    return COCO_LABELS if count == len(COCO_LABELS) else [f"class {n + 1}" for n in range(count)]
