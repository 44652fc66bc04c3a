"""Compressing a backbone's features for the cache: whitened PCA, then int8 quantisation."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from exchange.boxes import Array
from isa_core.detection.detector import CHANNELS, STRIDES


def fit_projection(samples: Iterable[list[Tensor]]) -> dict[str, Array]:
    """From the feature maps of a few frames: a mean and a basis for each stride."""
    sums: dict[int, list[Tensor]] = {}
    for maps in samples:
        for stride, features in zip(STRIDES, maps, strict=True):
            cells = features.flatten(1).cpu().double()
            parts = [torch.tensor(cells.shape[1]), cells.sum(1), cells @ cells.T]
            if stride in sums:
                parts = [old + new for old, new in zip(sums[stride], parts, strict=True)]
            sums[stride] = parts
    projection = {}
    for stride, kept in zip(STRIDES, CHANNELS, strict=True):
        count, total, products = sums[stride]
        mean = total / count
        variances, axes = torch.linalg.eigh(products / count - torch.outer(mean, mean))
        variances, axes = variances.flip(0)[:kept], axes.flip(1)[:, :kept]
        # The floor keeps directions that hold only rounding noise from being amplified.
        basis = axes / (variances.clamp(min=0) + 1e-4 * variances[0] + 1e-12).sqrt()
        projection[f"mean{stride}"] = mean.float().numpy()
        projection[f"basis{stride}"] = np.ascontiguousarray(basis.float().numpy())
    return projection


class Projector:
    def __init__(self, projection: dict[str, Array], device: torch.device) -> None:
        self._bases = [torch.from_numpy(projection[f"basis{s}"]).to(device) for s in STRIDES]
        self._origins = [
            torch.from_numpy(projection[f"mean{stride}"]).to(device) @ basis
            for stride, basis in zip(STRIDES, self._bases, strict=True)
        ]

    def __call__(self, maps: list[Tensor]) -> list[Tensor]:
        """To (images, rows, columns, kept channels) for each stride."""
        maps = [grid.float() if grid.dtype is torch.half else grid for grid in maps]  # overflows
        parts = zip(maps, self._bases, self._origins, strict=True)
        return [(grid.permute(0, 2, 3, 1) @ b.to(grid.dtype)).float() - o for grid, b, o in parts]


def quantise(grids: Tensor, min_step: float = 0) -> tuple[Array, Array]:
    """The maps as int8, and their (images, channels) scales. With a `min_step`, in standard
    deviations of each channel, they have fewer levels and compress better."""
    scales = grids.abs().amax(dim=(1, 2)).clamp(min=1e-6) / torch.iinfo(torch.int8).max
    if min_step:
        scales = scales.maximum(min_step * grids.std(dim=(1, 2)))
    steps = (grids / scales[:, None, None]).round().to(torch.int8)
    return steps.contiguous().cpu().numpy(), scales.cpu().numpy()
