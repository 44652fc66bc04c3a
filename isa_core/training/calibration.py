"""For unrelated images: the trust and thresholds that would have saved the most edits so far.

A proposal saves one edit if it is right and costs one if it is false, so it pays from even odds.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, neighbourhoods, share_inside
from isa_core.media.clip import FrameKey
from isa_core.training.fusion import fuse

_TOLERANCE = 0.5
_HALF_LIFE = 100
"""Pictures, after which a trial counts half as much."""
_PRIOR = np.array([0.0, 1.5])
_PRIOR_WEIGHT = np.diag([2.0, 5.0])
_FLATTEST = 0.25
_THRESHOLDS = (0.15, 0.995)
_APART = np.abs(np.arange(-30, 31))
_NEAR = np.exp(-_APART / 4) * (_APART > 0)
"""The weight of an image's neighbours in its folder."""


class HoldoutImage(NamedTuple):
    key: FrameKey
    detected: Boxes
    predicted: Boxes
    truth: Boxes


class Calibration(NamedTuple):
    """Of one class: the log odds of being right are a line in the logit of a box's score."""

    threshold: float
    slope: float
    saved: float
    """The edits that it would have saved."""
    surprise: Array
    """(trials,) right boxes, less those expected."""
    spread: Array
    """(trials,) the variance of that."""


def fit_calibration(
    holdout: Sequence[HoldoutImage], detector_weight: Array, sure: float
) -> list[Calibration]:
    """For each class. With little to go on, a threshold stays near `sure`."""
    marked = [_mark(fuse(t.detected, t.predicted, detector_weight), t.truth) for t in holdout]
    boxes = Boxes.concat(own.but(frame=number) for number, (own, _) in enumerate(marked))
    right = np.concatenate([np.zeros(0), *(outcomes for _, outcomes in marked)])
    rows = (boxes.label == label for label in range(len(detector_weight)))
    return [_fit(boxes[own], right[own], len(holdout), sure) for own in rows]


def logit_bias(odds: Calibration, keys: Sequence[FrameKey], clip: int, length: int) -> Array:
    """(length,) what to add to the logits of the scores in each image of a folder.

    Images with neighbouring names were often taken or labelled alike. Where the reviewed ones
    had more right boxes than expected, the others propose more freely. That counts only as far as
    it has foretold the trials themselves.
    """
    own = np.array([key.clip == clip for key in keys], bool)
    places = np.array([key.position for key in keys], int)[own]
    surprise, spread = odds.surprise[own], odds.spread[own]

    def around(values: Array) -> Array:
        return np.convolve(np.bincount(places, values, length), _NEAR)[len(_NEAR) // 2 :][:length]

    shift = around(surprise) / (around(spread) + 1)
    earned = shift[places] @ surprise / (shift[places] ** 2 @ spread + 2)
    return earned.clip(0, 1) * shift / odds.slope


def _mark(boxes: Boxes, truth: Boxes) -> tuple[Boxes, Array]:
    """The boxes that count, and 1 for each that is right when the surer ones choose first."""
    objects = truth.objects
    choices: dict[int, tuple[Array, Array]] = {}
    for rows, near in neighbourhoods(boxes.xyxy, objects.xyxy):
        overlaps = iou(boxes.xyxy[rows], objects.xyxy[near])
        overlaps *= boxes.label[rows, None] == objects.label[near]
        choices |= {row: (near, own) for row, own in zip(rows.tolist(), overlaps, strict=True)}
    right, unclaimed = np.zeros(len(boxes)), np.ones(len(objects))
    for row in np.argsort(-boxes.score, kind="stable").tolist():
        near, overlap = choices[row]
        if (overlap := overlap * unclaimed[near]).max(initial=0) >= _TOLERANCE:
            right[row], unclaimed[near[overlap.argmax()]] = 1, 0
    free = share_inside(boxes.xyxy, truth.xyxy[truth.ignore]).max(axis=1, initial=0) > 0.5
    counts = (right > 0) | ~free
    return boxes[counts], right[counts]


def _fit(boxes: Boxes, right: Array, holdout: int, sure: float) -> Calibration:
    """Logistic regression, by damped Newton steps."""
    weight = 0.5 ** ((holdout - 1 - boxes.frame) / _HALF_LIFE)
    margin = (logit(boxes.score) - logit(sure)).clip(-5, 5)
    terms, line = np.column_stack([np.ones(len(boxes)), margin]), _PRIOR
    for _ in range(20):
        chance = expit(terms @ line)
        pull = terms.T @ (weight * (right - chance)) - _PRIOR_WEIGHT @ (line - _PRIOR)
        bend = terms.T * (weight * chance * (1 - chance)) @ terms + _PRIOR_WEIGHT
        step = np.linalg.solve(bend, pull)
        line = line + step / max(1, np.abs(step).max())
    chance, slope = expit(terms @ line), max(_FLATTEST, line[1])
    threshold = float(np.clip(expit(logit(sure) - line[0] / slope), *_THRESHOLDS))
    saved = (weight * (2 * right - 1))[boxes.score >= threshold].sum()
    sums = (np.bincount(boxes.frame, v, holdout) for v in (right - chance, chance * (1 - chance)))
    return Calibration(threshold, slope, saved, *sums)
