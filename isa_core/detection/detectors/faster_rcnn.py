"""Faster R-CNN on a ResNet with a feature pyramid: torchvision's, and that of Le et al."""

import math
from collections.abc import Mapping
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torchvision.models.detection import FasterRCNN
from torchvision.models.detection.backbone_utils import BackboneWithFPN
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.models.detection.transform import GeneralizedRCNNTransform
from torchvision.models.resnet import Bottleneck, ResNet
from torchvision.ops import FrozenBatchNorm2d, sigmoid_focal_loss

from isa_core.detection.detectors.precise_pooling import PyramidPooling

_GROUPS = 32
_BINS = 7
_OBJECT_PRIOR = 0.01
_EPSILON = 1e-5


class Shape(NamedTuple):
    """The defaults are ResNet-50's."""

    blocks: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    pyramid: int = 256
    hidden: int = 1024

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> "Shape":
        ends = [name for name in state if name.endswith(".conv3.weight")]
        hidden, inputs = state["roi_heads.box_head.fc6.weight"].shape
        return cls(
            tuple(sum(f".layer{stage}." in name for name in ends) for stage in range(1, 5)),
            len(state["backbone.body.layer1.0.conv1.weight"]),
            inputs // _BINS**2,
            hidden,
        )


def faster_rcnn(classes: int, shape: Shape) -> FasterRCNN:
    """As torchvision's `fasterrcnn_resnet50_fpn`. `classes` counts the background."""
    return _assemble(classes, shape, FrozenBatchNorm2d, None)


def le_detector(classes: int, shape: Shape) -> FasterRCNN:
    """With group normalisation, Precise RoI Pooling, and focal loss on the proposals."""
    group_norm = partial(nn.GroupNorm, _GROUPS)
    model = _assemble(classes, shape, group_norm, group_norm)
    model.roi_heads.box_roi_pool = PyramidPooling(_BINS)
    model.rpn.compute_loss = focal_proposal_loss
    nn.init.constant_(model.rpn.head.cls_logits.bias, -math.log(1 / _OBJECT_PRIOR - 1))
    return model


def focal_proposal_loss(
    objectness: Tensor, deltas: Tensor, labels: list[Tensor], wanted: list[Tensor]
) -> tuple[Tensor, Tensor]:
    """Over every anchor, where torchvision samples 256. A label of -1 is neither kind."""
    label, goal = torch.cat(labels), torch.cat(wanted)
    judged, objects = label >= 0, label > 0
    focal = sigmoid_focal_loss(objectness.flatten()[judged], label[judged], reduction="sum")
    misfit = F.smooth_l1_loss(deltas[objects], goal[objects], beta=1 / 9, reduction="sum")
    count = objects.sum().clamp(min=1)
    return focal / count, misfit / count


def as_group_norm(resnet: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """A batch-normalised ResNet's weights, for one with group normalisation.

    Each norm's scale and shift are set so that it does what it did before, on any image whose
    groups have the statistics of the training set.
    """
    state = {name: value for name, value in resnet.items() if not name.startswith("fc.")}
    for norm in [name.removesuffix(".running_mean") for name in state if "running_mean" in name]:
        mean, variance = (
            state.pop(f"{norm}.running_{s}").view(_GROUPS, -1) for s in ("mean", "var")
        )
        state.pop(f"{norm}.num_batches_tracked", None)
        apart = mean.mean(1, keepdim=True) - mean
        pooled = (variance + apart**2).mean(1, keepdim=True)
        scale = state[f"{norm}.weight"].view(_GROUPS, -1) / (variance + _EPSILON).sqrt()
        state[f"{norm}.weight"] = (scale * (pooled + _EPSILON).sqrt()).flatten()
        state[f"{norm}.bias"] = state[f"{norm}.bias"] + (scale * apart).flatten()
    return state


class _AtOwnSize(GeneralizedRCNNTransform):
    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def _assemble(classes: int, shape: Shape, norm: Any, pyramid_norm: Any) -> FasterRCNN:
    resnet = ResNet(Bottleneck, list(shape.blocks), width_per_group=shape.width, norm_layer=norm)
    stages = {f"layer{stage + 1}": str(stage) for stage in range(4)}
    channels = [256 << stage for stage in range(4)]
    model = FasterRCNN(
        BackboneWithFPN(resnet, stages, channels, shape.pyramid, norm_layer=pyramid_norm),
        box_head=TwoMLPHead(shape.pyramid * _BINS**2, shape.hidden),
        box_predictor=FastRCNNPredictor(shape.hidden, classes),
    )
    usual = model.transform
    model.transform = _AtOwnSize(usual.min_size, usual.max_size, usual.image_mean, usual.image_std)
    return model
