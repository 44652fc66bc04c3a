"""Sampling a frame's cached maps inside boxes."""

import numpy as np

from exchange.boxes import Array
from isa_core.detection.cache import FrameFeatures


def roi_align(frame: FrameFeatures, grid: Array, xyxy: Array, rows: int, columns: int) -> Array:
    """(n, rows, columns, channels) bilinear samples of one of its maps inside each box."""
    cells = xyxy * frame.cells_per_pixel(grid) - 0.5
    top, bottom, down = _taps(cells[:, 1], cells[:, 3], rows, grid.shape[0])
    left, right, across = _taps(cells[:, 0], cells[:, 2], columns, grid.shape[1])
    down, across = down[:, :, None, None], across[:, None, :, None]

    def line(y: Array) -> Array:
        return grid[y, left[:, None]] * (1 - across) + grid[y, right[:, None]] * across

    return line(top[:, :, None]) * (1 - down) + line(bottom[:, :, None]) * down


def _taps(start: Array, stop: Array, count: int, size: int) -> tuple[Array, Array, Array]:
    """For `count` points across each span: the cells on both sides, and the second's weight."""
    steps = (np.arange(count) + 0.5) / count
    points = (start[:, None] + steps * (stop - start)[:, None]).clip(0, size - 1)
    low = points.astype(np.int64)
    return low, np.minimum(low + 1, size - 1), (points - low).astype(np.float32)
