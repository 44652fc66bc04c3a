"""Box geometry: pure functions, mostly on (n, 4) arrays of corners."""

from collections.abc import Iterator

import numpy as np

from exchange.boxes import Array, Boxes

_EPS = 1e-9
_PAIRS_AT_ONCE = 600
_CROWD = 300
"""Boxes. Up to so many, comparing each with all is quicker than searching for the near ones."""
_BLOCK = 64
_NEAREST = 16
_EDGE_MARGIN = 0.04
"""Box sides from the image's edge, within which a box touches it."""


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
    return shared / np.maximum(area(a) + area(b) - shared, _EPS)


def iou(a: Array, b: Array) -> Array:
    """(n, m) intersection over union of every box of `a` with every box of `b`."""
    return paired_iou(a[:, None], b[None])


def share_inside(a: Array, b: Array) -> Array:
    """(n, m) share of each box of `a` that lies inside each box of `b`."""
    return intersection(a[:, None], b[None]) / np.maximum(area(a), _EPS)[:, None]


def neighbourhoods(a: Array, b: Array) -> Iterator[tuple[Array, Array]]:
    """Rows of `a` in blocks, each with rows of `b`: at least all that overlap one of the block."""
    if min(len(a), len(b)) <= _BLOCK or max(len(a), len(b)) <= _CROWD:
        yield np.arange(len(a)), np.arange(len(b))
        return
    parts = int(np.ceil((len(a) / _BLOCK) ** 0.5))
    for strip in np.array_split(np.argsort(a[:, 0]), parts):
        for rows in np.array_split(strip[np.argsort(a[strip, 1])], parts):
            hull = np.r_[a[rows, :2].min(axis=0), a[rows, 2:].max(axis=0)]
            yield rows, np.flatnonzero(intersection(hull, b) > 0)


def nearest(points: Array, others: Array) -> Array:
    """For (n, 2) points, rows of the (m, 2) `others` that are worth comparing with each: in a
    crowd (n, k) the nearest, and otherwise (1, m) all of them."""
    if len(others) <= _CROWD:
        return np.arange(len(others))[None]
    from scipy.spatial import KDTree  # slow to import, and `--help` needs none

    return np.asarray(KDTree(others).query(points, _NEAREST)[1])


def largest_iou(a: Array, b: Array, labels: tuple[Array, Array] | None = None) -> Array:
    """(n,) of each box of `a` with any of `b`. With the `labels` of both, any of its class."""
    largest = np.zeros(len(a))
    for rows, near in neighbourhoods(a, b):
        same_class = labels is None or labels[0][rows, None] == labels[1][near]
        largest[rows] = (iou(a[rows], b[near]) * same_class).max(axis=1, initial=0)
    return largest


def occlusion(xyxy: Array) -> Array:
    """(n,) the largest share of each box that lies inside one of the others."""
    largest = np.zeros(len(xyxy))
    for rows, near in neighbourhoods(xyxy, xyxy):
        shares = share_inside(xyxy[rows], xyxy[near]) * (rows[:, None] != near)
        largest[rows] = shares.max(axis=1, initial=0)
    return largest


def occlusion_by_frame(boxes: Boxes) -> Array:
    """The `occlusion` of each frame, for all the frames at once."""
    order = np.lexsort((boxes.xyxy[:, 0], boxes.frame))
    frames, xyxy, shared = boxes.frame[order], boxes.xyxy[order], np.zeros(len(boxes))
    rows, apart = np.arange(len(boxes)), 1
    while len(rows := rows[rows + apart < len(boxes)]):
        same_frame = frames[rows] == frames[rows + apart]
        rows = rows[same_frame & (xyxy[rows + apart, 0] < xyxy[rows, 2])]
        overlap = intersection(xyxy[rows], xyxy[rows + apart])
        for own in (order[rows], order[rows + apart]):
            shared[own] = np.maximum(shared[own], overlap)
        apart += 1
    return shared / np.maximum(area(boxes.xyxy), _EPS)


def at_edge(xyxy: Array, bounds: Array) -> Array:
    """(n, 4) which sides of each box touch those of the image, whose corners are `bounds`."""
    return (xyxy - bounds) * [1, 1, -1, -1] < _EDGE_MARGIN * np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)


def to_cxcywh(xyxy: Array) -> Array:
    low, high = xyxy[..., :2], xyxy[..., 2:]
    return np.concatenate([(low + high) / 2, high - low], axis=-1)


def to_xyxy(cxcywh: Array) -> Array:
    centre, half = cxcywh[..., :2], cxcywh[..., 2:] / 2
    return np.concatenate([centre - half, centre + half], axis=-1)


def to_state(xyxy: Array) -> Array:
    """The state of the motion models: the centre, and the logarithms of width and height."""
    state = to_cxcywh(xyxy)
    state[..., 2:] = np.log(state[..., 2:])
    return state


def box_size(state: Array) -> Array:
    """(..., 2) the unit of distances, in x and y: each side, blended with the other."""
    return np.exp((3 * state[..., 2:] + state[..., :1:-1]) / 4)


def nms(boxes: Boxes, max_iou: float, across_classes: bool = False) -> Array:
    """Rows that survive non-maximum suppression, best first."""
    return np.fromiter(survivors(boxes, max_iou, across_classes), np.int64)


def survivors(boxes: Boxes, max_iou: float, across_classes: bool = False) -> Iterator[int]:
    """`nms`, for a caller that needs only the best."""
    order = np.argsort(-boxes.score, kind="stable")
    if len(order) > _CROWD:
        yield from _sweep_nms(boxes, order, max_iou, across_classes)
        return
    while len(order):  # a few rows at a time: one by one is slow, and all at once is large
        xyxy, labels = boxes.xyxy[order], boxes.label[order]
        few = max(1, _PAIRS_AT_ONCE // len(order))
        same_class = across_classes | (labels[:few, None] == labels)
        duplicate = (iou(xyxy[:few], xyxy) > max_iou) & same_class
        removed = np.zeros(len(order), bool)
        for row, own in enumerate(duplicate):
            if not removed[row]:
                yield order[row]
                removed |= own
        order = order[few:][~removed[few:]]


def _sweep_nms(boxes: Boxes, order: Array, max_iou: float, across_classes: bool) -> Iterator[int]:
    """Two duplicates are together under 1 / `max_iou` times as wide as either."""
    by_left = np.argsort(boxes.xyxy[:, 0])
    xyxy, labels = boxes.xyxy[by_left], boxes.label[by_left] * (not across_classes)
    left, right = xyxy[:, 0], xyxy[:, 2]
    starts = np.searchsorted(left, right - (right - left) / max(max_iou, _EPS))
    stops = np.searchsorted(left, right)
    removed = np.zeros(len(boxes), bool)
    for at in np.argsort(by_left)[order].tolist():
        if not removed[at]:
            yield by_left[at]
            near = slice(starts[at], stops[at])
            same_class = labels[near] == labels[at]
            removed[near] |= (paired_iou(xyxy[at], xyxy[near]) > max_iou) & same_class
