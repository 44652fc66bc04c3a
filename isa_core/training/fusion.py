"""Fusing the detector's boxes with the model's. The model alone gives worse labels."""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, largest_iou, nms
from isa_core.matching import assign, unmatched_rows
from isa_core.metrics import Counts, count_errors, truth_for
from isa_core.training.params import DEFAULTS, FusionParams


def fuse(
    detected: Boxes, predicted: Boxes, weight: Array, params: FusionParams = DEFAULTS.fusion
) -> Boxes:
    """score = w * detector + (1 - w) * model, with w the detector's `weight` for the class.

    The corners of a pair are averaged by those two terms. An unpaired box has only its own.
    """
    detected = detected[nms(detected, params.detector_nms_iou)]
    overlap = iou(detected.xyxy, predicted.xyxy)
    same = (overlap >= params.pair_iou) & (detected.label[:, None] == predicted.label)
    detected = detected.but(score=detected.score * weight[detected.label])
    predicted = predicted.but(score=predicted.score * (1 - weight[predicted.label]))
    rows, columns = assign(same * overlap * np.sqrt(np.outer(detected.score, predicted.score)))
    a, b = detected[rows], predicted[columns]
    share = (a.score / (a.score + b.score))[:, None]
    paired = a.but(xyxy=share * a.xyxy + (1 - share) * b.xyxy, score=a.score + b.score)
    unpaired = [
        detected[unmatched_rows(len(detected), rows)],
        predicted[unmatched_rows(len(predicted), columns)],
    ]
    fused = Boxes.concat([paired, *unpaired])
    fused = fused[fused.score >= params.min_score]
    return fused[nms(fused, params.nms_iou)]


def supplemented(boxes: Boxes, more: Boxes, params: FusionParams = DEFAULTS.fusion) -> Boxes:
    """All the `boxes`, and those of `more` that match none of them."""
    return Boxes.concat([boxes, more[largest_iou(more.xyxy, boxes.xyxy) < params.match_iou]])


def f1_by_class(
    detected: Sequence[Boxes],
    truth: Sequence[Boxes],
    classes: int,
    threshold: float,
    params: FusionParams = DEFAULTS.fusion,
) -> Array:
    """(classes,) the F1 of the detections that score at least `threshold`."""
    counts = (_count(detected, truth_for(truth, c), c, threshold, params) for c in range(classes))
    return np.array([own.f1 for own in counts], float)


def weight_from_f1(f1: Array, params: FusionParams = DEFAULTS.fusion) -> Array:
    """The detector's weight in the ensemble: w = 0.5 * F1^2, by default."""
    return params.max_detector_weight * f1**2


def calibrate(
    fused: Sequence[Boxes],
    reviewed: Sequence[Boxes],
    classes: int,
    default: float,
    params: FusionParams = DEFAULTS.fusion,
) -> Array:
    """(classes,) the median of the thresholds that minimise FP + FN on the reviewed frames."""
    thresholds, grid = np.full(classes, default), np.arange(*params.threshold_grid)
    for label in range(classes):
        truth = truth_for(reviewed, label)
        if any(len(boxes.objects) for boxes in truth):
            errors = np.array([_count(fused, truth, label, t, params).errors for t in grid])
            thresholds[label] = np.median(grid[errors == errors.min()])
    return thresholds


def rescale(boxes: Boxes, thresholds: Array, common: float) -> Boxes:
    """Maps scores piecewise linearly, so that each class's threshold becomes `common`."""
    own, score = thresholds[boxes.label], boxes.score
    above = common + (1 - common) * (score - own) / (1 - own)
    return boxes.but(score=np.where(score < own, score * common / own, above))


def _count(
    found: Sequence[Boxes], truth: list[Boxes], label: int, least: float, params: FusionParams
) -> Counts:
    kept = [boxes[(boxes.label == label) & (boxes.score >= least)] for boxes in found]
    return count_errors(kept, truth, params.match_iou)
