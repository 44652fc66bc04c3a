"""Average precision, as COCO defines it."""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, share_inside

IOU_LEVELS = np.linspace(0.5, 0.95, 10)
_RECALL_LEVELS = np.linspace(0, 1, 101)
_MAX_PER_FRAME = 100


def average_precision(labels: Sequence[Boxes], truth: Sequence[Boxes]) -> Array | None:
    """For one class's boxes, frame by frame: AP at each of `IOU_LEVELS`. None without truth."""
    true_boxes = sum(len(boxes.objects) for boxes in truth)
    if not true_boxes:
        return None
    ranked = [b[np.argsort(-b.score, kind="stable")[:_MAX_PER_FRAME]] for b in labels]
    outcomes = np.hstack([_outcomes(ours, true) for ours, true in zip(ranked, truth, strict=True)])
    outcomes = outcomes[:, np.argsort(-Boxes.concat(ranked).score, kind="stable")]
    averages = []
    for level in outcomes:
        right = np.cumsum(level[level != 0] > 0)
        precision = right / np.arange(1, len(right) + 1)
        best_from_here = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        averages.append(best_from_here[np.searchsorted(right / true_boxes, _RECALL_LEVELS)].mean())
    return np.array(averages)


def _outcomes(ranked: Boxes, truth: Boxes) -> Array:
    """(levels, labels) 1 right, -1 false, 0 in a crowd. Surer labels choose their match first."""
    in_crowd = share_inside(ranked.xyxy, truth.xyxy[truth.ignore]).max(axis=1, initial=0)
    outcomes = np.where(in_crowd >= IOU_LEVELS[:, None], 0, -1)
    overlaps = iou(ranked.xyxy, truth.objects.xyxy[::-1])  # COCO gives a tie to the later box
    free = np.ones((len(IOU_LEVELS), overlaps.shape[1]), bool)
    for row, overlap in enumerate(overlaps if overlaps.size else []):
        open_ = overlap * free
        found = np.flatnonzero(open_.max(axis=1) >= IOU_LEVELS)
        free[found, open_.argmax(axis=1)[found]] = False
        outcomes[found, row] = 1
    return outcomes
