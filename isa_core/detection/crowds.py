"""More objects than a detector has boxes for: DETR has 100 queries, and a frame may hold 2,000."""

import math
from collections.abc import Callable
from itertools import product

import numpy as np

from exchange.boxes import Array
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.detection.detector import DECISION_THRESHOLD, STRIDES, RawDetections
from isa_core.detection.tiling import Windows, join_boxes

MOST_CANDIDATES = 2 * MAX_BOXES_PER_FRAME
"""On a frame. A full one has false boxes too, among the true ones."""

_CELL = STRIDES[-1]
_SHORTEST_HALVED = 4 * _CELL
_MARGIN = 1 / 16
"""Of a side, that each half reaches into the other."""
_MIN_SCORE, _CROWD_SCORE = 0.05, 0.5


def highest_scoring(scores: Array, usual: int, least: float) -> Array:
    """Rows, best first: the `usual` number of them, and any more that score at `least` so much."""
    return np.argsort(-scores, kind="stable")[: max(usual, np.count_nonzero(scores >= least))]


def likeliest(found: RawDetections, usual: int) -> RawDetections:
    """Those worth keeping, in their order."""
    scores = found.probabilities.max(axis=1, initial=0)
    rows = np.sort(highest_scoring(scores, usual, _CROWD_SCORE)[: max(usual, MOST_CANDIDATES)])
    rows = rows[scores[rows] >= _MIN_SCORE]
    return RawDetections(found.xyxy[rows], found.probabilities[rows])


def quarters(image: Array, objects: int, capacity: int) -> Windows | None:
    """Overlapping parts of an image with too many `objects` for a detector of that `capacity`.

    DETR begins to miss objects once half of its queries are taken (Carion et al., 2020).
    """
    if 2 * objects < capacity or max(image.shape[:2]) < _SHORTEST_HALVED:
        return None
    windows = []
    for length in image.shape[1::-1]:
        middle = _CELL * (length // 2 // _CELL)
        margin = _CELL * math.ceil(_MARGIN * length / _CELL)
        halves = [slice(0, middle + margin), slice(middle - margin, length)]
        windows.append(halves if length >= _SHORTEST_HALVED else [slice(0, length)])
    return windows


def completed(
    found: RawDetections,
    image: Array,
    detect: Callable[[Array], list[RawDetections]],
    capacity: int,
) -> RawDetections:
    """What was `found` in an image, and if that is a crowd, in each quarter of it, and so on."""
    sure = int(np.count_nonzero(found.probabilities.max(axis=1, initial=0) >= DECISION_THRESHOLD))
    if not (windows := quarters(image, sure, capacity)):
        return found
    crops = (np.ascontiguousarray(image[y, x]) for x, y in product(*windows))
    parts = [completed(detect(crop[None])[0], crop, detect, capacity) for crop in crops]
    *kept, whole = (likeliest(part, capacity) for part in (*parts, found))
    return join_boxes(kept, windows, whole)
