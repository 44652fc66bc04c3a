"""One-to-one matching of boxes, by linear assignment."""

from collections.abc import Callable

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import paired_iou

_DENSE_PAIRS = 10_000
"""Up to so many pairs of boxes, trying them all is quicker than searching for the near ones."""

Gain = Callable[[Array, Array], Array]
"""The gain of pairing these rows with these columns, with broadcasting."""


def assign(gain: Array) -> tuple[Array, Array]:
    """Rows and columns of the pairing with the largest total. Only positive gains pair."""
    from scipy.optimize import linear_sum_assignment  # slow to import, and `--help` needs none

    rows, columns = linear_sum_assignment(np.maximum(gain, 0), maximize=True)
    kept = gain[rows, columns] > 0
    return rows[kept], columns[kept]


def assign_near(a: Array, b: Array, reach: Array | float, gain: Gain) -> tuple[Array, Array]:
    """`assign` for two sets of corners, in near linear time.

    Only boxes whose top left corners are within `reach` pixels may have a positive gain. `reach`
    is one number, or (n, 2): in x and y for each box of `a`.
    """
    if len(a) * len(b) <= _DENSE_PAIRS:
        return assign(gain(np.arange(len(a))[:, None], np.arange(len(b))))
    rows, columns = _near(a[:, :2], b[:, :2], np.broadcast_to(reach, (len(a), 2)))
    gains = gain(rows, columns)
    rows, columns, gains = rows[gains > 0], columns[gains > 0], gains[gains > 0]
    kept = (np.bincount(rows)[rows] == 1) & (np.bincount(columns)[columns] == 1)
    if len(contested := np.flatnonzero(~kept)):
        kept[contested] = best_edges(rows[contested], columns[contested], gains[contested])
    return rows[kept], columns[kept]


def match(a: Boxes, b: Boxes, min_iou: float, same_class: bool = True) -> tuple[Array, Array]:
    """Rows of `a` and `b`: as many pairs at `min_iou` or more as can be, with the best IoU."""

    def gain(rows: Array, columns: Array) -> Array:
        overlap = paired_iou(a.xyxy[rows], b.xyxy[columns])
        allowed = overlap >= min_iou
        if same_class:
            allowed &= a.label[rows] == b.label[columns]
        return allowed * (overlap + min(len(a), len(b)))

    # Together, two such boxes are at most 1 / min_iou times as wide and as high as either.
    reach = (a.xyxy[:, 2:] - a.xyxy[:, :2]) / min_iou if min_iou > 0 else np.inf
    return assign_near(a.xyxy, b.xyxy, reach, gain)


def match_frames(
    a: Boxes, b: Boxes, min_iou: float, same_class: bool = True
) -> tuple[Array, Array]:
    """`match` on every frame at once."""
    return match(*side_by_side(a, b), min_iou, same_class)


def side_by_side(a: Boxes, b: Boxes) -> tuple[Boxes, Boxes]:
    """With each frame's boxes moved far from those of the others, to match all frames at once."""
    extent = max(np.abs(boxes.xyxy).max(initial=1) for boxes in (a, b))
    pitch = np.array([1, 0, 1, 0]) * np.ceil(8 * extent)
    return a.moved(a.frame[:, None] * pitch), b.moved(b.frame[:, None] * pitch)


def unmatched_rows(count: int, rows: Array) -> Array:
    """The row numbers below `count` that are not in `rows`."""
    return np.delete(np.arange(count), rows)


def _near(a: Array, b: Array, reach: Array) -> tuple[Array, Array]:
    """The pairs of points within `reach`, by row: a sweep along the axis that leaves fewer."""
    sweeps = []
    for axis in (0, 1):
        order = np.argsort(b[:, axis], kind="stable")
        starts = np.searchsorted(b[order, axis], a[:, axis] - reach[:, axis], "left")
        stops = np.searchsorted(b[order, axis], a[:, axis] + reach[:, axis], "right")
        sweeps.append((stops - starts, starts, order, 1 - axis))
    counts, starts, order, across = min(sweeps, key=lambda sweep: sweep[0].sum())
    rows = np.repeat(np.arange(len(a)), counts)
    columns = order[np.arange(len(rows)) + (starts + counts - counts.cumsum())[rows]]
    near = np.abs(a[rows, across] - b[columns, across]) <= reach[rows, across]
    return rows[near], columns[near]


def best_edges(rows: Array, columns: Array, gains: Array) -> Array:
    """Which edges of a bipartite graph are in the pairing with the largest total gain."""
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    rows, columns = (np.unique(side, return_inverse=True)[1] for side in (rows, columns))
    # The solver pairs every row, so each gets a column of its own that stands for no partner.
    # It takes a weight of 0 for no edge, hence the 1.
    own = np.arange(rows.max() + 1)
    weights = np.append(gains, np.zeros(len(own))) + 1
    places = np.append(rows, own), np.append(columns, columns.max() + 1 + own)
    _, partners = min_weight_full_bipartite_matching(csr_array((weights, places)), maximize=True)
    return partners[rows] == columns
