"""The head rescores the pretrained detector. Replacing it outright gives worse labels."""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import iou, largest_iou, nms
from isa_core.matching import assign, others
from isa_core.metrics import count_errors, truth_for

_SAME_OBJECT = 0.4
_DUPLICATE = 0.6
_MIN_SCORE = 0.1
_TOLERANCE = 0.5
_THRESHOLDS = np.arange(0.4, 0.91, 0.05)


def fuse(detected: Boxes, predicted: Boxes, detector_weight: Array) -> Boxes:
    """Averages scores and corners, with the detector's weight for each class."""
    detected = detected[nms(detected, 0.7)]
    overlap = iou(detected.xyxy, predicted.xyxy)
    same = (overlap >= _SAME_OBJECT) & (detected.label[:, None] == predicted.label)
    detected = detected.but(score=detected.score * detector_weight[detected.label])
    predicted = predicted.but(score=predicted.score * (1 - detector_weight[predicted.label]))
    rows, columns = assign(same * overlap * np.sqrt(np.outer(detected.score, predicted.score)))
    a, b = detected[rows], predicted[columns]
    share = (a.score / (a.score + b.score))[:, None]
    both = a.but(xyxy=share * a.xyxy + (1 - share) * b.xyxy, score=a.score + b.score)
    alone = [detected[others(len(detected), rows)], predicted[others(len(predicted), columns)]]
    fused = Boxes.concat([both, *alone])
    fused = fused[fused.score >= _MIN_SCORE]
    return fused[nms(fused, _DUPLICATE)]


def join(fused: Boxes, suggested: Boxes, sure: float) -> Boxes:
    """Imported proposals, as sure boxes that take the place of the engine's own for an object."""
    return supplemented(suggested.objects.but(score=(1 + sure) / 2, track=NO_TRACK), fused)


def supplemented(boxes: Boxes, more: Boxes) -> Boxes:
    """All the `boxes`, and those of `more` that are of other objects."""
    return Boxes.concat([boxes, more[largest_iou(more.xyxy, boxes.xyxy) < _TOLERANCE]])


def agreement(
    detected: Sequence[Boxes], right: Sequence[Boxes], classes: int, threshold: float
) -> Array:
    """(classes,) the F1 of the detections from `threshold` up."""
    f1 = np.zeros(classes)
    for label in range(classes):
        sure = [boxes[(boxes.label == label) & (boxes.score >= threshold)] for boxes in detected]
        f1[label] = count_errors(sure, truth_for(right, label), _TOLERANCE).f1
    return f1


def weight_from_f1(f1: Array) -> Array:
    """Half the say for a detector that matches the reviewed frames, and less as it errs."""
    return 0.5 * f1**2


def calibrate(
    fused: Sequence[Boxes], reviewed: Sequence[Boxes], classes: int, default: float
) -> Array:
    """(classes,) the thresholds that would have left the fewest errors on the reviewed frames."""
    thresholds = np.full(classes, default)
    for label in range(classes):
        truths = truth_for(reviewed, label)
        if not any(len(truth.objects) for truth in truths):
            continue
        errors = np.array(
            [
                count_errors(
                    [b[(b.label == label) & (b.score >= t)] for b in fused], truths, _TOLERANCE
                ).errors
                for t in _THRESHOLDS
            ]
        )
        thresholds[label] = np.median(_THRESHOLDS[errors == errors.min()])
    return thresholds


def rescale(boxes: Boxes, thresholds: Array, common: float) -> Boxes:
    """Stretches the scores so that every class's own threshold lands on `common`."""
    own, score = thresholds[boxes.label], boxes.score
    above = common + (1 - common) * (score - own) / (1 - own)
    return boxes.but(score=np.where(score < own, score * common / own, above))
