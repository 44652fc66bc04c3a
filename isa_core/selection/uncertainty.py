"""The probability that each of the model's boxes is wrong, estimated from the labels alone.

It is a logistic regression. The error model scales it to the errors that people find.
"""

from collections import defaultdict
from dataclasses import asdict
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import at_edge, box_size, occlusion_by_frame, paired_iou, to_state
from isa_core.media.clip import Clip
from isa_core.selection.params import DEFAULTS, UncertaintyWeights

UNCERTAIN_RISK = 0.2
"""The risk from which a box is shown as doubtful."""

_CAUSES = {
    "spread": (),
    "new": ("unconfirmed",),
    "end": ("at_edge", "near_end", "extrapolated"),
    "crossing": ("overlap",),
    "bend": ("size_change", "speed", "off_line"),
    "faint": ("low_score", "image_low_score"),
}
_MIN_REASON = 0.7  # log odds, from which a cause is given as the reason for a frame
_USUAL_SIDE = 30  # pixels
_MAX_DISTANCE = 30  # frames
_END_FRAMES = 3
_MAX_SIZE_CHANGE, _MAX_SPEED = 0.2, 0.5
_USUAL_REVIEWS, _MAX_REVIEWS = 20, 200


class Uncertainty(NamedTuple):
    """For one clip. A reviewed frame has none."""

    risk: Array
    """(boxes,) the probability of being wrong."""
    difficulty: Array
    """(boxes,) the same, if each were next to a reviewed frame."""
    errors: Array
    """(frames,) the sum of the risks."""
    reason: Array
    """(frames,) the main cause, as a key of `REASONS`."""


def assess(
    clip: Clip,
    boxes: Boxes,
    reviewed: Array,
    reviews: int,
    weights: UncertaintyWeights = DEFAULTS.uncertainty,
) -> Uncertainty:
    """`reviewed` is a (frames,) mask, and `reviews` counts those of the whole session."""
    terms, weight = risk_terms(clip, boxes, reviewed, reviews), asdict(weights)
    logits = {name: weight[name] * values for name, values in terms.items()}
    risk = ~reviewed[boxes.frame] / (1 + np.exp(-sum(logits.values())))
    causes = (
        sum(logits.get(n, 0) for n in own) if own else _MIN_REASON for own in _CAUSES.values()
    )
    by_cause = [np.bincount(boxes.frame, risk * own, len(clip)) for own in causes]
    reason = np.array(list(_CAUSES))[np.argmax(by_cause, axis=0)]
    difficulty = risk * np.exp(-logits.get("distance", 0))
    return Uncertainty(risk, difficulty, np.bincount(boxes.frame, risk, len(clip)), reason)


def risk_terms(clip: Clip, boxes: Boxes, reviewed: Array, reviews: int) -> dict[str, Array]:
    """(boxes,) for each of the `UncertaintyWeights` that applies."""
    terms: dict[str, Array] = defaultdict(lambda: np.zeros(len(boxes)))
    if not (clip.tracked and len(clip)):
        terms["image"] += 1
        terms["image_low_score"] += 1 - boxes.score
        terms["image_few_reviews"] += np.log(_USUAL_REVIEWS / np.clip(reviews, 1, _MAX_REVIEWS))
        return terms
    terms["intercept"] += 1
    terms["distance"] += np.log(_distance(reviewed))[boxes.frame]
    shorter = (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1)
    terms["smallness"] += np.log(_USUAL_SIDE / shorter).clip(-1, 1)
    terms["low_score"] += 1 - boxes.score
    terms["at_edge"] += at_edge(boxes.xyxy, np.array([0, 0, *clip.frames[0][:2]])).any(axis=1)
    terms["overlap"] += occlusion_by_frame(boxes)
    for rows in boxes.rows_by_track():
        for name, values in _track_terms(boxes.frame[rows], boxes.xyxy[rows], reviewed).items():
            terms[name][rows] = values
    return terms


def _track_terms(frames: Array, xyxy: Array, reviewed: Array) -> dict[str, Array | float]:
    ends = [at for at in (frames[0], frames[-1]) if 0 < at < len(reviewed) - 1 and not reviewed[at]]
    terms: dict[str, Array | float] = {
        "near_end": sum(np.exp(-np.abs(frames - at) / _END_FRAMES) for at in ends)
    }
    if len(frames) > 1:
        change = np.gradient(state := to_state(xyxy), axis=0)
        terms["size_change"] = np.abs(change[:, 2:]).sum(axis=1).clip(max=_MAX_SIZE_CHANGE)
        terms["speed"] = np.hypot(*(change[:, :2] / box_size(state)).T).clip(max=_MAX_SPEED)
    if not (known := reviewed[frames]).any():
        return terms | {"unconfirmed": 1.0}
    between = (frames >= frames[known][0]) & (frames <= frames[known][-1])
    line = np.column_stack([np.interp(frames, frames[known], c) for c in xyxy[known].T])
    return terms | {"off_line": between * (1 - paired_iou(line, xyxy)), "extrapolated": ~between}


def _distance(marked: Array) -> Array:
    """(frames,) to the nearest marked frame, from 1 up."""
    at, far = np.arange(len(marked)), len(marked) + _MAX_DISTANCE
    before = np.maximum.accumulate(np.where(marked, at, -far))
    after = np.minimum.accumulate(np.where(marked, at, far)[::-1])[::-1]
    return np.minimum(at - before, after - at).clip(1, _MAX_DISTANCE)
