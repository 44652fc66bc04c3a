"""Sampling a frame's cached maps inside boxes."""

import numpy as np

from exchange.boxes import Array
from isa_core.detection.cache import FrameFeatures


def roi_align(frame: FrameFeatures, grid: Array, xyxy: Array, rows: int, columns: int) -> Array:
    """(n, rows, columns, channels) bilinear samples of one of its maps inside each box."""
    cells = xyxy * frame.cells_per_pixel(grid) - 0.5
    ys, down = _taps(cells[:, 1], cells[:, 3], rows, grid.shape[0])
    xs, across = _taps(cells[:, 0], cells[:, 2], columns, grid.shape[1])
    corners = grid[ys[:, :, None, :, None], xs[:, None, :, None, :]].astype(np.float32)
    weights = down[:, :, None, :, None] * across[:, None, :, None, :]
    points = len(xyxy), rows, columns
    return (weights.reshape(*points, 1, 4) @ corners.reshape(*points, 4, grid.shape[2]))[..., 0, :]


def _taps(start: Array, stop: Array, count: int, size: int) -> tuple[Array, Array]:
    """(n, count, 2) for points across each span: the cells on both sides, and their weights."""
    steps = (np.arange(count) + 0.5) / count
    points = (start[:, None] + steps * (stop - start)[:, None]).clip(0, size - 1)[..., None]
    cells = points.astype(np.int64) + np.arange(2)
    return np.minimum(cells, size - 1), (1 - np.abs(points - cells)).astype(np.float32)
