"""Detecting in overlapping tiles, and merging the results.

Large frames are tiled as `Resolution` lays out. Crowded ones are quartered recursively, because
DETR has 100 queries and a frame may hold 2,000 objects.
"""

import math
from collections.abc import Callable, Sequence
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from exchange.boxes import Array
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.detection.detector import DECISION_THRESHOLD, STRIDES, RawDetections
from isa_core.detection.resolution import TILING, TilingParams
from isa_core.geometry import iou, share_inside

Windows = list[list[slice]]
"""Ranges along x and along y. Tiles are listed column by column."""

MAX_CANDIDATES = 2 * MAX_BOXES_PER_FRAME  # a full frame has false positives too

_CELL = STRIDES[-1]


def highest_scoring(scores: Array, count: int, min_score: float) -> Array:
    """Rows, best first: the top `count`, and any more that reach `min_score`."""
    return np.argsort(-scores, kind="stable")[: max(count, np.count_nonzero(scores >= min_score))]


def top_detections(found: RawDetections, count: int, params: TilingParams) -> RawDetections:
    """The top `count` and any further confident ones, in their original order."""
    scores = found.scores
    rows = np.sort(highest_scoring(scores, count, params.crowd_score)[: max(count, MAX_CANDIDATES)])
    rows = rows[scores[rows] >= params.min_score]
    return RawDetections(found.xyxy[rows], found.probabilities[rows])


def quarters(
    image: Array, objects: int, capacity: int, params: TilingParams = TILING
) -> Windows | None:
    """Overlapping parts of an image with too many `objects` for a detector of that `capacity`.

    DETR begins to miss objects once half of its queries are taken (Carion et al., 2020).
    """
    if objects < params.crowded * capacity or max(image.shape[:2]) < params.min_halved_side:
        return None
    windows = []
    for length in image.shape[1::-1]:
        middle = _CELL * (length // 2 // _CELL)
        margin = _CELL * math.ceil(params.quarter_margin * length / _CELL)
        halves = [slice(0, middle + margin), slice(middle - margin, length)]
        windows.append(halves if length >= params.min_halved_side else [slice(0, length)])
    return windows


def refine_crowd(
    found: RawDetections,
    image: Array,
    detect: Callable[[Array], list[RawDetections]],
    capacity: int,
    params: TilingParams = TILING,
) -> RawDetections:
    """`found` itself, or for a crowded image, merged with the detections in its quarters."""
    confident = int(np.count_nonzero(found.scores >= DECISION_THRESHOLD))
    if not (windows := quarters(image, confident, capacity, params)):
        return found
    crops = (np.ascontiguousarray(image[y, x]) for x, y in product(*windows))
    parts = [refine_crowd(detect(crop[None])[0], crop, detect, capacity, params) for crop in crops]
    *kept, whole = (top_detections(part, capacity, params) for part in (*parts, found))
    return join_boxes(kept, windows, whole, params)


def join_maps(tiles: Sequence[Tensor], windows: Windows, stride: int) -> Tensor:
    """From (rows, columns, channels) of each tile. Neighbours meet halfway in their overlap."""
    across, down = ([_cells(w, own, stride) for w, own in _ownership(axis)] for axis in windows)
    pieces = iter(tiles)
    return torch.cat([torch.cat([next(pieces)[y, x] for y in down]) for x in across], dim=1)


def join_boxes(
    tiles: Sequence[RawDetections], windows: Windows, whole: RawDetections, params: TilingParams
) -> RawDetections:
    """An object comes from the tile that owns its centre. If that tile truncates it, it comes from
    the detections in the `whole` frame, or as the fragment if those lack it."""
    size = np.tile([axis[-1].stop for axis in windows], 2)
    uncut, pieces = list[RawDetections](), list[RawDetections]()
    for found, ((x, own_x), (y, own_y)) in zip(
        tiles, product(*map(_ownership, windows)), strict=True
    ):
        tile = np.array([x.start, y.start, x.stop, y.stop])
        xyxy = np.tile(tile[:2], 2) + found.xyxy * np.tile(tile[2:] - tile[:2], 2)
        centre = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        own = (centre >= [own_x.start, own_y.start]) & (centre < [own_x.stop, own_y.stop])
        inner = (tile > 0) & (tile < size)
        cut = (inner & ((xyxy - tile) * [1, 1, -1, -1] < params.edge)).any(axis=1)
        for kind, rows in ((uncut, own.all(axis=1) & ~cut), (pieces, own.all(axis=1) & cut)):
            kind.append(RawDetections(xyxy[rows] / size, found.probabilities[rows]))
    joined = _concat(uncut)
    for more, overlap, least in (
        (whole, iou, params.duplicate_iou),
        (_concat(pieces), share_inside, params.fragment_inside),
    ):
        stronger = params.max_score_ratio * joined.scores > more.scores[:, None]
        new = ~((overlap(more.xyxy, joined.xyxy) > least) & stronger).any(axis=1)
        joined = _concat([joined, RawDetections(more.xyxy[new], more.probabilities[new])])
    return joined


def _concat(parts: Sequence[RawDetections]) -> RawDetections:
    return RawDetections(*map(np.concatenate, zip(*parts, strict=True)))


def _ownership(axis: list[slice]) -> list[tuple[slice, slice]]:
    """Each window, with the part of the image that it owns."""
    seams = [(a.stop + b.start) // (2 * _CELL) * _CELL for a, b in pairwise(axis)]
    owned = (slice(*ends) for ends in pairwise([0, *seams, axis[-1].stop]))
    return list(zip(axis, owned, strict=True))


def _cells(window: slice, own: slice, stride: int) -> slice:
    return slice((own.start - window.start) // stride, (own.stop - window.start) // stride)
