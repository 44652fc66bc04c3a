"""Whitened PCA, which cuts a backbone's channels down to a size worth caching."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor

from exchange.boxes import Array
from isa_core.detection.detector import STRIDES

CHANNELS = (96, 160, 96)
"""Kept at each of `STRIDES`."""

_LARGEST = 1e3  # whitened values are stored as float16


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
        # The floor keeps directions that hold only rounding noise from being blown up.
        basis = axes / (variances.clamp(min=0) + 1e-4 * variances[0] + 1e-12).sqrt()
        projection[f"mean{stride}"] = mean.float().numpy()
        projection[f"basis{stride}"] = np.ascontiguousarray(basis.float().numpy())
    return projection


def project(maps: list[Tensor], projection: dict[str, Array]) -> list[Array]:
    """(height, width, kept channels) float16 for each stride."""
    projected = []
    for stride, features in zip(STRIDES, maps, strict=True):
        mean, basis = (
            torch.from_numpy(projection[f"{part}{stride}"]).to(features.device)
            for part in ("mean", "basis")
        )
        whitened = (features.permute(1, 2, 0) - mean) @ basis
        projected.append(whitened.clamp(-_LARGEST, _LARGEST).half().contiguous().cpu().numpy())
    return projected
