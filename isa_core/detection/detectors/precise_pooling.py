"""Precise RoI Pooling (Jiang et al., 2018): the exact mean of the interpolated map in each bin.

Interpolating bilinearly sums a hat function for each cell. Its integral from minus infinity is a
quadratic B-spline through the map's running sums, so any bin is four lookups of 3x3 cells. It is
differentiable in the features and in the corners.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_USUAL_SIDE, _USUAL_LEVEL = 224, 2
"""A box of this side is pooled at stride 16 (Lin et al., 2017)."""
_STRIDES = (4, 8, 16, 32)


def precise_pool(features: Tensor, image: Tensor, xyxy: Tensor, bins: int) -> Tensor:
    """(n, channels, bins, bins) from (batch, channels, rows, columns) features, which are zero
    outside. `image` is each box's place in the batch; cell `i` spans `i` to `i + 1`."""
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
    """(..., 3) places in the padded running sums, and their weights."""
    whole = (edges - 0.5).floor()
    part = edges - 0.5 - whole
    before, after = (1 - part) ** 2 / 2, part**2 / 2
    places = whole.long()[..., None] + torch.arange(3, device=edges.device)
    return places.clamp(0, cells), torch.stack([before, 1 - before - after, after], dim=-1)


class PyramidPooling(nn.Module):
    """In place of torchvision's `MultiScaleRoIAlign`: each box from the level that suits it."""

    def __init__(self, bins: int) -> None:
        super().__init__()
        self._bins = bins

    def forward(self, pyramid: dict[str, Tensor], boxes: list[Tensor], _sizes: object) -> Tensor:
        xyxy, levels = torch.cat(boxes), list(pyramid.values())
        image = torch.cat([xyxy.new_full([len(b)], n).long() for n, b in enumerate(boxes)])
        side = (xyxy[:, 2:] - xyxy[:, :2]).prod(1).sqrt()
        level = (_USUAL_LEVEL + (side / _USUAL_SIDE).log2()).floor().clamp(0, len(_STRIDES) - 1)
        pooled = levels[0].new_zeros(len(xyxy), levels[0].shape[1], self._bins, self._bins)
        for number, stride in enumerate(_STRIDES):
            if (own := level == number).any():
                box = xyxy[own] / stride
                pooled[own] = precise_pool(levels[number], image[own], box, self._bins)
        return pooled
