"""One-to-one matching."""

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou


def assign(gain: Array) -> tuple[Array, Array]:
    """Rows and columns of the pairing with the largest total. Only positive gains pair."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and `--help` needs none

    rows, columns = linear_sum_assignment(np.maximum(gain, 0), maximize=True)
    kept = gain[rows, columns] > 0
    return rows[kept], columns[kept]


def match(a: Boxes, b: Boxes, min_iou: float, same_class: bool = True) -> tuple[Array, Array]:
    """Rows of `a` and `b`: as many pairs at `min_iou` or more as can be, then the tightest."""
    overlap = iou(a.xyxy, b.xyxy)
    allowed = overlap >= min_iou
    if same_class:
        allowed &= a.label[:, None] == b.label[None]
    return assign(allowed * (overlap + min(len(a), len(b))))


def others(count: int, rows: Array) -> Array:
    """The row numbers below `count` that are not in `rows`."""
    left = np.ones(count, bool)
    left[rows] = False
    return np.flatnonzero(left)
