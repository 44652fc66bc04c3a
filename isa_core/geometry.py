"""Pure functions on (n, 4) arrays of corners."""

import numpy as np

from exchange.boxes import Array, Boxes

_TINY = 1e-9
_PAIRS_AT_ONCE = 600
_TOUCHING = 0.04
"""Of a box's side."""


def area(xyxy: Array) -> Array:
    return (xyxy[..., 2] - xyxy[..., 0]) * (xyxy[..., 3] - xyxy[..., 1])


def intersection(a: Array, b: Array) -> Array:
    """Shared area, row by row, with broadcasting."""
    across = np.minimum(a[..., 2], b[..., 2]) - np.maximum(a[..., 0], b[..., 0])
    down = np.minimum(a[..., 3], b[..., 3]) - np.maximum(a[..., 1], b[..., 1])
    return np.maximum(across, 0) * np.maximum(down, 0)


def paired_iou(a: Array, b: Array) -> Array:
    """Intersection over union, row by row, with broadcasting."""
    shared = intersection(a, b)
    return shared / np.maximum(area(a) + area(b) - shared, _TINY)


def iou(a: Array, b: Array) -> Array:
    """(n, m) intersection over union of every box of `a` with every box of `b`."""
    return paired_iou(a[:, None], b[None])


def share_inside(a: Array, b: Array) -> Array:
    """(n, m) share of each box of `a` that lies inside each box of `b`."""
    return intersection(a[:, None], b[None]) / np.maximum(area(a), _TINY)[:, None]


def crowding(xyxy: Array) -> Array:
    """(n,) the largest share of each box that lies inside one of the others."""
    return (share_inside(xyxy, xyxy) * (1 - np.eye(len(xyxy)))).max(axis=1, initial=0)


def crowding_by_frame(boxes: Boxes) -> Array:
    """The `crowding` of each frame, for all the frames at once."""
    order = np.argsort(boxes.frame, kind="stable")
    frames, xyxy, shared = boxes.frame[order], boxes.xyxy[order], np.zeros(len(boxes))
    rows, apart = np.arange(len(boxes)), 1
    while len(rows := rows[rows + apart < len(boxes)]):
        rows = rows[frames[rows] == frames[rows + apart]]
        overlap = intersection(xyxy[rows], xyxy[rows + apart])
        for own in (order[rows], order[rows + apart]):
            shared[own] = np.maximum(shared[own], overlap)
        apart += 1
    return shared / np.maximum(area(boxes.xyxy), _TINY)


def at_edge(xyxy: Array, view: Array) -> Array:
    """(n, 4) which sides of each box touch those of the picture, whose corners are `view`."""
    return (xyxy - view) * [1, 1, -1, -1] < _TOUCHING * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)


def to_cxcywh(xyxy: Array) -> Array:
    low, high = xyxy[..., :2], xyxy[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def to_xyxy(cxcywh: Array) -> Array:
    centre, half = cxcywh[..., :2], cxcywh[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def to_state(xyxy: Array) -> Array:
    """Centre, and the logarithms of width and height."""
    state = to_cxcywh(xyxy)
    state[..., 2:] = np.log(state[..., 2:])
    return state


def unit(state: Array) -> Array:
    """(..., 2) the pixels in one box size, across and down."""
    return np.exp((3 * state[..., 2:] + state[..., :1:-1]) / 4)


def suppress(boxes: Boxes, overlap: float, across_classes: bool = False) -> Array:
    """Rows that survive non-maximum suppression, best first."""
    order = np.argsort(-boxes.score, kind="stable")
    kept = []
    while len(order):  # a few rows at a time: one by one is slow, and all at once is large
        xyxy, labels = boxes.xyxy[order], boxes.label[order]
        few = max(1, _PAIRS_AT_ONCE // len(order))
        clash = (iou(xyxy[:few], xyxy) > overlap) & (
            across_classes | (labels[:few, None] == labels)
        )
        gone = np.zeros(len(order), bool)
        for row, own in enumerate(clash):
            if not gone[row]:
                kept.append(order[row])
                gone |= own
        order = order[few:][~gone[few:]]
    return np.array(kept, dtype=np.int64)
