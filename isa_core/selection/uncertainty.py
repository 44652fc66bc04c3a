"""How likely each of the model's boxes is to be wrong, judged from the labels alone.

The weights are log odds, rounded from a logistic regression on simulated sessions. They rank
boxes and frames. How many are really wrong is for the random frames to say.
"""

from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import at_edge, crowding_by_frame, paired_iou, to_state
from isa_core.media.clip import Clip
from isa_core.selection.base import SPREAD

DOUBTFUL = 0.2
"""The risk from which a box is shown as doubtful."""

_CAUSES = np.array([SPREAD, "new", "end", "crossing", "bend", "faint"])
_BASE = -4.5
_FARTHEST = 30
"""Frames from a reviewed one, past which a box gets no worse."""
_USUAL_SIDE = 30.0
_WORTH_NAMING = 0.7


class Uncertainty(NamedTuple):
    """For one clip. A reviewed frame has none."""

    risk: Array
    """(boxes,)."""
    errors: Array
    """(frames,) the sum of the risks."""
    difficulty: Array
    """(frames,) that sum, were each frame next to a reviewed one."""
    reason: Array
    """(frames,) the main cause, as a key of `REASONS`."""


def assess(clip: Clip, boxes: Boxes, reviewed: Array) -> Uncertainty:
    """`reviewed` is (frames,) true or false."""
    odds = _track_odds(clip, boxes, reviewed) if clip.tracked else _image_odds(boxes)
    risk = ~reviewed[boxes.frame] / (1 + np.exp(-_BASE - odds.sum(axis=1)))
    odds[:, 0] = _WORTH_NAMING
    blame = np.zeros((len(clip), len(_CAUSES)))
    np.add.at(blame, boxes.frame, risk[:, None] * odds)
    errors = np.bincount(boxes.frame, risk, len(clip))
    return Uncertainty(risk, errors, errors / _remoteness(reviewed), _CAUSES[blame.argmax(axis=1)])


def _remoteness(marked: Array) -> Array:
    """(frames,) the factor on the odds, for the distance to the nearest marked frame."""
    at, far = np.arange(len(marked)), len(marked) + _FARTHEST
    before = np.maximum.accumulate(np.where(marked, at, -far))
    after = np.minimum.accumulate(np.where(marked, at, far)[::-1])[::-1]
    return np.sqrt(np.minimum(at - before, after - at).clip(1, _FARTHEST))


def _image_odds(boxes: Boxes) -> Array:
    odds = np.zeros((len(boxes), len(_CAUSES)))
    odds[:, -1] = 2 + 15 * (1 - boxes.score)
    return odds


def _track_odds(clip: Clip, boxes: Boxes, reviewed: Array) -> Array:
    """(boxes, causes)."""
    odds = np.zeros((len(boxes), len(_CAUSES)))
    far, new, end, crossing, bend, faint = odds.T
    smallness = np.log(_USUAL_SIDE / (boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1))
    far += np.log(_remoteness(reviewed))[boxes.frame]
    far += 1.2 * smallness.clip(-1, 1)
    faint += 1.5 * (1 - boxes.score)
    end += 1.2 * at_edge(boxes.xyxy, np.array([0, 0, *clip.frames[0][:2]])).any(axis=1)
    crossing += crowding_by_frame(boxes)
    for rows in boxes.rows_by_track():
        frames, xyxy = boxes.frame[rows], boxes.xyxy[rows]
        for last in (frames[0], frames[-1]):
            if 0 < last < len(clip) - 1 and not reviewed[last]:
                end[rows] += np.exp(-np.abs(frames - last) / 3)
        if len(rows) > 1:
            growth = np.abs(np.gradient(to_state(xyxy)[:, 2:], axis=0)).sum(axis=1)
            bend[rows] += 7 * growth.clip(max=0.2)
        known = reviewed[frames]
        if known.any():
            held = (frames >= frames[known][0]) & (frames <= frames[known][-1])
            line = np.column_stack([np.interp(frames, frames[known], c) for c in xyxy[known].T])
            bend[rows] += 2 * held * (1 - paired_iou(line, xyxy))
            end[rows] += 1.2 * ~held
        else:
            new[rows] += 2.5 if reviewed.any() else 1.2
    return odds
