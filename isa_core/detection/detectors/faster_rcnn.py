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

_GROUPS = 32
_BINS = 7
_OBJECT_PRIOR = 0.01
_EPSILON = 1e-5
_STRIDES = (4, 8, 16, 32)
_CANONICAL_SIDE, _CANONICAL_LEVEL = 224, 2  # such a box is pooled at stride 16 (Lin et al., 2017)


class Architecture(NamedTuple):
    """The defaults are ResNet-50's."""

    blocks: tuple[int, ...] = (3, 4, 6, 3)
    width: int = 64
    pyramid: int = 256
    hidden: int = 1024

    @classmethod
    def of(cls, state: Mapping[str, Tensor]) -> "Architecture":
        ends = [name for name in state if name.endswith(".conv3.weight")]
        hidden, inputs = state["roi_heads.box_head.fc6.weight"].shape
        return cls(
            tuple(sum(f".layer{stage}." in name for name in ends) for stage in range(1, 5)),
            len(state["backbone.body.layer1.0.conv1.weight"]),
            inputs // _BINS**2,
            hidden,
        )


def faster_rcnn(classes: int, shape: Architecture) -> FasterRCNN:
    """As torchvision's `fasterrcnn_resnet50_fpn`. `classes` counts the background."""
    return _assemble(classes, shape, FrozenBatchNorm2d, None)


def le_detector(classes: int, shape: Architecture) -> FasterRCNN:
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
    """Over every anchor, where torchvision samples 256. A label of -1 is ignored."""
    label, target = torch.cat(labels), torch.cat(wanted)
    valid, objects = label >= 0, label > 0
    focal = sigmoid_focal_loss(objectness.flatten()[valid], label[valid], reduction="sum")
    smooth_l1 = F.smooth_l1_loss(deltas[objects], target[objects], beta=1 / 9, reduction="sum")
    count = objects.sum().clamp(min=1)
    return focal / count, smooth_l1 / count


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
        offset = mean.mean(1, keepdim=True) - mean
        pooled = (variance + offset**2).mean(1, keepdim=True)
        scale = state[f"{norm}.weight"].view(_GROUPS, -1) / (variance + _EPSILON).sqrt()
        state[f"{norm}.weight"] = (scale * (pooled + _EPSILON).sqrt()).flatten()
        state[f"{norm}.bias"] = state[f"{norm}.bias"] + (scale * offset).flatten()
    return state


class _NoResize(GeneralizedRCNNTransform):
    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def _assemble(classes: int, shape: Architecture, norm: Any, pyramid_norm: Any) -> FasterRCNN:
    resnet = ResNet(Bottleneck, list(shape.blocks), width_per_group=shape.width, norm_layer=norm)
    stages = {f"layer{stage + 1}": str(stage) for stage in range(4)}
    channels = [256 << stage for stage in range(4)]
    model = FasterRCNN(
        BackboneWithFPN(resnet, stages, channels, shape.pyramid, norm_layer=pyramid_norm),
        box_head=TwoMLPHead(shape.pyramid * _BINS**2, shape.hidden),
        box_predictor=FastRCNNPredictor(shape.hidden, classes),
    )
    stock = model.transform
    model.transform = _NoResize(stock.min_size, stock.max_size, stock.image_mean, stock.image_std)
    return model


def precise_pool(features: Tensor, image: Tensor, xyxy: Tensor, bins: int) -> Tensor:
    """(n, channels, bins, bins) from (batch, channels, rows, columns) features, which are zero
    outside. `image` is each box's index in the batch; cell `i` spans `i` to `i + 1`.

    Precise RoI Pooling (Jiang et al., 2018) is the exact mean of the bilinearly interpolated map in
    each bin. The integral of that map is a quadratic B-spline through its running sums, so any bin
    is four lookups of 3x3 cells. It is differentiable in the features and in the corners.
    """
    _, channels, rows, columns = features.shape
    # A bin is a small difference of large sums. MPS has no float64.
    exact = torch.float32 if features.device.type == "mps" else torch.float64
    sums = F.pad(features.to(exact).cumsum(2).cumsum(3), (1, 0, 1, 0))
    steps = torch.linspace(0, 1, bins + 1, dtype=exact, device=features.device)
    low, size = xyxy[:, :2].to(exact), (xyxy[:, 2:] - xyxy[:, :2]).to(exact)
    edges = low[..., None] + size[..., None] * steps
    (x, across), (y, down) = _spline(edges[:, 0], columns), _spline(edges[:, 1], rows)
    row = image[:, None, None] * (rows + 1) + y
    cells = row[:, :, None, :, None] * (columns + 1) + x[:, None, :, None, :]
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]
    corners = F.embedding_bag(
        cells.reshape(-1, 9),
        sums.permute(0, 2, 3, 1).reshape(-1, channels),
        per_sample_weights=weights.reshape(-1, 9),
        mode="sum",
    ).view(len(xyxy), bins + 1, bins + 1, channels)
    area = (size.prod(1) / bins**2).clamp(min=1e-6)
    means = corners.diff(dim=1).diff(dim=2) / area[:, None, None, None]
    return means.permute(0, 3, 1, 2).to(features.dtype)


def _spline(edges: Tensor, cells: int) -> tuple[Tensor, Tensor]:
    """(..., 3) indices into the padded running sums, and their weights."""
    whole = (edges - 0.5).floor()
    part = edges - 0.5 - whole
    before, after = (1 - part) ** 2 / 2, part**2 / 2
    indices = whole.long()[..., None] + torch.arange(3, device=edges.device)
    return indices.clamp(0, cells), torch.stack([before, 1 - before - after, after], dim=-1)


class PyramidPooling(nn.Module):
    """In place of torchvision's `MultiScaleRoIAlign`: each box from the level that suits it."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self._bins = bins

    def forward(self, pyramid: dict[str, Tensor], boxes: list[Tensor], _sizes: object) -> Tensor:
        xyxy, levels = torch.cat(boxes), list(pyramid.values())
        image = torch.cat([xyxy.new_full([len(b)], n).long() for n, b in enumerate(boxes)])
        side = (xyxy[:, 2:] - xyxy[:, :2]).prod(1).sqrt()
        level = (_CANONICAL_LEVEL + (side / _CANONICAL_SIDE).log2()).floor().clamp(0, 3)
        pooled = levels[0].new_zeros(len(xyxy), levels[0].shape[1], self._bins, self._bins)
        for number, stride in enumerate(_STRIDES):
            if (own := level == number).any():
                box = xyxy[own] / stride
                pooled[own] = precise_pool(levels[number], image[own], box, self._bins)
        return pooled
