"""Score calibration for unrelated images, fitted to holdout predictions.

A proposal saves one edit if it is a true positive (TP) and costs one if it is not, so the best
threshold is the score at which P(TP) = 0.5.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, neighbourhoods
from isa_core.metrics import ignored_share
from isa_core.training.params import DEFAULTS, CalibrationParams


class Calibration(NamedTuple):
    """Of one class."""

    threshold: float
    edits_saved: float
    """TP - FP at the threshold, with older images counting less."""


def fit_calibration(
    predicted: Sequence[Boxes],
    reviewed: Sequence[Boxes],
    default: float,
    doubts: Array,
    params: CalibrationParams = DEFAULTS.calibration,
) -> list[Calibration]:
    """One per class, from images oldest first. With few boxes, thresholds stay near `default`,
    raised by (classes,) `doubts` in log odds."""
    matched = [_match(*image, params) for image in zip(predicted, reviewed, strict=True)]
    boxes = Boxes.concat(own.but(frame=number) for number, (own, _) in enumerate(matched))
    tp = np.concatenate([np.zeros(0), *(own for _, own in matched)])
    rows = (boxes.label == label for label in range(len(doubts)))
    classes = zip(rows, expit(logit(default) + doubts), strict=True)
    return [_fit(boxes[own], tp[own], len(reviewed), prior, params) for own, prior in classes]


def _match(boxes: Boxes, truth: Boxes, params: CalibrationParams) -> tuple[Boxes, Array]:
    """Greedy matching by score: the boxes that are not ignored, and 1 for each TP among them."""
    objects = truth.objects
    candidates: dict[int, tuple[Array, Array]] = {}
    for rows, near in neighbourhoods(boxes.xyxy, objects.xyxy):
        overlaps = iou(boxes.xyxy[rows], objects.xyxy[near])
        overlaps *= boxes.label[rows, None] == objects.label[near]
        candidates |= {row: (near, own) for row, own in zip(rows.tolist(), overlaps, strict=True)}
    tp, unmatched = np.zeros(len(boxes)), np.ones(len(objects))
    for row in np.argsort(-boxes.score, kind="stable").tolist():
        near, overlap = candidates[row]
        if (overlap := overlap * unmatched[near]).max(initial=0) >= params.match_iou:
            tp[row], unmatched[near[overlap.argmax()]] = 1, 0
    kept = (tp > 0) | (ignored_share(boxes, truth) <= 0.5)
    return boxes[kept], tp[kept]


def _fit(
    boxes: Boxes, tp: Array, images: int, default: float, params: CalibrationParams
) -> Calibration:
    """Logistic regression with a Gaussian prior, by damped Newton steps."""
    weight = 0.5 ** ((images - 1 - boxes.frame) / params.half_life)
    margin = (logit(boxes.score) - logit(default)).clip(-5, 5)
    prior, precision = np.array(params.prior), np.diag(params.prior_precision)
    design, line = np.column_stack([np.ones(len(boxes)), margin]), prior
    for _ in range(20):
        p = expit(design @ line)
        gradient = design.T @ (weight * (tp - p)) - precision @ (line - prior)
        hessian = design.T * (weight * p * (1 - p)) @ design + precision
        step = np.linalg.solve(hessian, gradient)
        line = line + step / max(1, np.abs(step).max())
    slope = max(params.min_slope, line[1])
    threshold = float(np.clip(expit(logit(default) - line[0] / slope), *params.threshold_range))
    edits_saved = (weight * (2 * tp - 1))[boxes.score >= threshold].sum()
    return Calibration(threshold, edits_saved)
