"""From a track's detected and reviewed boxes to one steady box in each of its frames."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import at_edge, crowding_by_frame, to_state, to_xyxy, unit
from isa_core.tracking.appearance import flow_at
from isa_core.tracking.trajectory import Evidence, most_likely

# Standard deviations in box sizes, for the centre across and down, then the width and height.
_SHARE = np.array([[0.65], [0.65], [1], [1]])
"""A centre is the mean of two edges, so it errs less than their distance."""
_LEAST_JITTER = 0.06
_BIAS = 0.08
_DRAWN = 0.015
_ACCEPTED = 0.1
_ACCELERATION = np.array([[0.01], [0.01], [0.004], [0.004]])
_MOMENTUM = np.array([[0.99], [0.99], [0.95], [0.95]])
_FLOW = 0.04
_FLOW_FAST = 2.0
"""Times the squared speed: flow loses an object that moves by much of its size."""
_HIDDEN = 5.0
"""How much the variance of a detection grows when another object covers it."""


class _Surroundings(NamedTuple):
    """For each frame of a track."""

    view: Array
    """(frames, 4) the image's corners."""
    flow: Array
    """(frames, 2) pixels that the object has come since the frame before."""
    covered: Array
    """(frames,) the share of it that lies in another object's box."""


def split_tracks(boxes: Boxes) -> list[Boxes]:
    """One entry for each track, in frame order."""
    return [boxes[rows] for rows in boxes.rows_by_track()]


def smooth(boxes: Boxes, is_key: Array, scan_of: Callable[[int], FrameFeatures]) -> Boxes:
    """Every track, from its first frame to its last. A box may reach out of the image.

    `is_key` marks the reviewed frames. There, a score under 1 is a box that was only accepted.
    """
    tracks = split_tracks(boxes)
    lines = [straight(track) for track in tracks]
    found = _survey(Boxes.concat(lines), scan_of)
    smoothed, start = [], 0
    for track, line in zip(tracks, lines, strict=True):
        around = _Surroundings(*(part[start : start + len(line)] for part in found))
        start += len(line)
        if len(line) > 2:
            state = most_likely(_evidence(track, is_key[track.frame], around)).T
            line = line.but(xyxy=to_xyxy(np.hstack([state[:, :2], np.exp(state[:, 2:])])))
        smoothed.append(line)
    return Boxes.concat(smoothed)


def straight(track: Boxes) -> Boxes:
    """With straight lines across its gaps, at half its usual score."""
    frames = np.arange(track.frame[0], track.frame[-1] + 1)
    score = np.full(len(frames), 0.5 * track.score.mean())
    score[track.frame - frames[0]] = track.score
    xyxy = _between(track.frame - frames[0], track.xyxy).T
    return Boxes.of(xyxy, track.label[0], score, track.track[0], frames)


def _between(at: Array, rows: Array) -> Array:
    """(columns, frames) from rows at some frames."""
    return np.stack([np.interp(np.arange(at[-1] + 1), at, column) for column in rows.T])


def _survey(boxes: Boxes, scan_of: Callable[[int], FrameFeatures]) -> _Surroundings:
    """For each row. Every frame is read once."""
    found = _Surroundings(
        np.zeros((len(boxes), 4)), np.zeros((len(boxes), 2)), crowding_by_frame(boxes)
    )
    for rows in boxes.rows_by_frame():
        scan, xyxy = scan_of(int(boxes.frame[rows[0]])), boxes.xyxy[rows]
        found.view[rows], found.flow[rows] = scan.view, flow_at(scan, xyxy)
    return found


def _evidence(track: Boxes, reviewed: Array, around: _Surroundings) -> Evidence:
    at = track.frame - track.frame[0]
    state = to_state(_uncut(track.xyxy, at, around.view[at]))
    measured = _between(at, state)
    ones = np.ones_like(measured[2:])
    sides = np.vstack([np.exp(measured[2:]), ones]) * _SHARE
    size = np.vstack([unit(measured.T).T, ones])

    # Sides change slowly, so their jitter is the detector's, however wildly the object moves.
    changes = np.abs(np.diff(state[~reviewed, 2:], axis=0))
    jitter = np.hypot(np.median(changes, axis=0) if len(changes) else [0, 0], _LEAST_JITTER)
    detected, person = np.zeros((2, len(sides.T)))
    detected[at] = ~reviewed * track.score**2 / (1 + _HIDDEN * around.covered[at])
    person[at] = reviewed / np.where(track.score < 1, _ACCEPTED, _DRAWN) ** 2

    flow, steps = around.flow.T, np.gradient(measured[:2], axis=1)
    speed = np.linalg.norm(np.maximum(abs(flow), abs(steps)) / size[:2], axis=0)
    flow_noise = size[:2] * np.hypot(_FLOW, _FLOW_FAST * speed**2)
    return Evidence(
        measured,
        detected / (np.tile(jitter, 2)[:, None] * sides) ** 2,
        person / sides**2,
        _BIAS * sides,
        np.vstack([flow, 0 * ones]),
        np.vstack([flow_noise, ones]),  # it says little of size
        _ACCELERATION * size,
        _MOMENTUM,
    )


def _uncut(xyxy: Array, at: Array, view: Array) -> Array:
    """Where the image's edge cuts a box, it gets back the size that it has elsewhere. An object
    that leaves then keeps its speed and size, instead of slowing down and shrinking."""
    sides, whole = xyxy[:, 2:] - xyxy[:, :2], xyxy.copy()
    low, high = np.hsplit(at_edge(xyxy, view), 2)
    for axis in range(2):
        inside = low[:, axis] == high[:, axis]
        if inside.any():
            lost = (np.interp(at, at[inside], sides[inside, axis]) - sides[:, axis]).clip(0)
            whole[:, axis] -= lost * low[:, axis]
            whole[:, axis + 2] += lost * high[:, axis]
    return whole
