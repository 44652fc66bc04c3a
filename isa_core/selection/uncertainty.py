"""The probability that each of the model's boxes is wrong, estimated from the labels alone.

It serves to rank boxes and frames. The true error rate is measured on the random frames.
"""

from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import at_edge, occlusion_by_frame, paired_iou, to_state
from isa_core.media.clip import Clip
from isa_core.selection.base import SPREAD
from isa_core.selection.params import DEFAULTS, UncertaintyWeights

UNCERTAIN_RISK = 0.2
"""The risk from which a box is shown as doubtful."""

_CAUSES = np.array([SPREAD, "new", "end", "crossing", "bend", "faint"])


class Uncertainty(NamedTuple):
    """For one clip. A reviewed frame has none."""

    risk: Array
    """(boxes,) the probability of being wrong."""
    errors: Array
    """(frames,) the sum of the risks."""
    difficulty: Array
    """(frames,) that sum, if each frame were next to a reviewed one."""
    reason: Array
    """(frames,) the main cause, as a key of `REASONS`."""


def assess(
    clip: Clip, boxes: Boxes, reviewed: Array, weights: UncertaintyWeights = DEFAULTS.uncertainty
) -> Uncertainty:
    """`reviewed` is a (frames,) mask."""
    remoteness = np.sqrt(_distance(reviewed, weights.max_distance))
    logits = np.zeros((len(boxes), len(_CAUSES)))
    if clip.tracked:
        logits[:, 0] = np.log(remoteness)[boxes.frame]
        _add_track_terms(logits, clip, boxes, reviewed, weights)
    else:
        logits[:, -1] = weights.image + weights.image_low_score * (1 - boxes.score)
    risk = ~reviewed[boxes.frame] / (1 + np.exp(-weights.intercept - logits.sum(axis=1)))
    logits[:, 0] = weights.min_reason
    by_cause = np.zeros((len(clip), len(_CAUSES)))
    np.add.at(by_cause, boxes.frame, risk[:, None] * logits)
    errors = np.bincount(boxes.frame, risk, len(clip))
    return Uncertainty(risk, errors, errors / remoteness, _CAUSES[by_cause.argmax(axis=1)])


def _distance(marked: Array, limit: int) -> Array:
    """(frames,) the distance to the nearest marked frame, from 1 to `limit`."""
    at, far = np.arange(len(marked)), len(marked) + limit
    before = np.maximum.accumulate(np.where(marked, at, -far))
    after = np.minimum.accumulate(np.where(marked, at, far)[::-1])[::-1]
    return np.minimum(at - before, after - at).clip(1, limit)


def _add_track_terms(
    logits: Array, clip: Clip, boxes: Boxes, reviewed: Array, weights: UncertaintyWeights
) -> None:
    """`logits` is (boxes, causes)."""
    general, new, end, crossing, bend, faint = logits.T
    smallness = np.log(weights.usual_side / (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1))
    general += weights.smallness * smallness.clip(-1, 1)
    faint += weights.low_score * (1 - boxes.score)
    end += weights.at_edge * at_edge(boxes.xyxy, np.array([0, 0, *clip.frames[0][:2]])).any(axis=1)
    crossing += occlusion_by_frame(boxes)
    for rows in boxes.rows_by_track():
        frames, xyxy = boxes.frame[rows], boxes.xyxy[rows]
        for last in (frames[0], frames[-1]):
            if 0 < last < len(clip) - 1 and not reviewed[last]:
                end[rows] += np.exp(-np.abs(frames - last) / weights.end_frames)
        if len(rows) > 1:
            growth = np.abs(np.gradient(to_state(xyxy)[:, 2:], axis=0)).sum(axis=1)
            bend[rows] += weights.size_change * growth.clip(max=weights.max_size_change)
        known = reviewed[frames]
        if known.any():
            between = (frames >= frames[known][0]) & (frames <= frames[known][-1])
            line = np.column_stack([np.interp(frames, frames[known], c) for c in xyxy[known].T])
            bend[rows] += weights.off_line * between * (1 - paired_iou(line, xyxy))
            end[rows] += weights.extrapolated * ~between
        else:
            new[rows] += weights.unconfirmed if reviewed.any() else weights.unreviewed_clip
