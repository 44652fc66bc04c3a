"""Taking the jitter out of a track, and filling its gaps."""

import numpy as np
from scipy.linalg import solveh_banded

from exchange.boxes import Array, Boxes
from isa_core.geometry import paired_iou, to_state, to_xyxy

_CENTRE_STIFFNESS = 10.0
_SIZE_STIFFNESS = 300.0
_MIN_AGREEMENT = 0.65
_SURE = 0.85
_GAP_TENSION = 0.05


def split_tracks(boxes: Boxes) -> list[Boxes]:
    """One entry for each track, in frame order."""
    order = np.lexsort((boxes.frame, boxes.track))
    starts = np.flatnonzero(np.diff(boxes.track[order])) + 1
    return [boxes[rows] for rows in np.split(order, starts) if len(rows)]


def smooth(track: Boxes, weights: Array) -> Boxes:
    """A box for every frame from the track's first to its last, by penalised least squares.

    Stiffness that suits a walker would blur a shaking camera or a bounce. So wherever the curve
    strays from a sure box, it is made more supple there and fitted again.
    """
    at = track.frame - track.frame[0]
    frames = np.arange(at[-1] + 1)
    if len(frames) < 3:
        return track
    seen = to_state(track.xyxy)
    supple = np.ones(len(frames))
    for _ in range(4):
        centre = _fit(at, seen[:, :2], weights, _CENTRE_STIFFNESS * supple)
        placed = to_xyxy(np.hstack([centre[at], np.exp(seen[:, 2:])]))
        strays = (paired_iou(placed, track.xyxy) < _MIN_AGREEMENT) & (track.score >= _SURE)
        if not strays.any():
            break
        near = np.convolve(np.bincount(at[strays], minlength=len(frames)), np.ones(3), "same")
        supple[near > 0] /= 20
    size = _fit(at, seen[:, 2:], weights, np.full(len(frames), _SIZE_STIFFNESS))
    size = size.clip(seen[:, 2:].min(axis=0), seen[:, 2:].max(axis=0))
    score = np.full(len(frames), 0.5 * track.score.mean())
    score[at] = track.score
    xyxy = to_xyxy(np.hstack([centre, np.exp(size)]))
    return Boxes.of(xyxy, track.label[0], score, track.track[0], frames + track.frame[0])


def _fit(at: Array, values: Array, weights: Array, stiffness: Array) -> Array:
    """Minimises the weighted misfit plus squared acceleration, in time linear in the length.

    Across a gap, a light tension keeps the curve near the straight line.
    """
    count, bend = len(stiffness), stiffness[1:-1]
    bands = np.zeros((3, count))  # the diagonal and the two below it
    bands[0, at] = weights
    bands[0] += np.convolve(bend, [1, 4, 1])
    bands[1, :-1] = np.convolve(bend, [-2, -2])
    bands[2, :-2] = bend
    gaps = np.diff(at)
    tension = np.repeat(np.where(gaps > 1, stiffness[at[:-1]] * _GAP_TENSION, 0), gaps)
    line = np.stack([np.interp(np.arange(count), at, column) for column in values.T], axis=1)
    bands[0] += np.convolve(tension, [1, 1])
    bands[1, :-1] -= tension
    pulls = np.zeros((count, 2))
    pulls[at] = values * weights[:, None]
    slope = np.diff(line, axis=0) * tension[:, None]
    pulls[1:] += slope
    pulls[:-1] -= slope
    return solveh_banded(bands, pulls, lower=True)
