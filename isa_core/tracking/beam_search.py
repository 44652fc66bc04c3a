"""The best path of an object through the detections of the frames that follow it.

A path's score is a log-likelihood ratio: each detection on it counts for the object being
there, less what its position and looks cost. A frame may be skipped.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array
from isa_core.geometry import nearest, to_state, unit
from isa_core.tracking.appearance import Detections, appearance_distance

SKIPPED = -1

_BEAM = 6
_DETECTION_GAIN = 6.0
_SCORE_WEIGHT = 2.0
_LOOKS_WEIGHT = 4.0
_MOST_UNLIKE = 0.7
"""An object that turns or is half hidden can look like any other, and no worse."""
_SKIP_COST = 1.0
"""For each frame without a detection, where nothing proves that the object lasts."""
_POSITION_NOISE = 0.12
"""In box sizes."""
_SIZE_NOISE = 0.2
"""Of the logarithm of a side."""
_TAIL = 4.0
"""Degrees of freedom of the Student-t noise, whose heavy tail lets objects jump."""
_HOPELESS = 25.0


class KeyFrameInterval(NamedTuple):
    """The frames that paths run through."""

    frames: Sequence[Detections]
    pace: float
    direction: int = 1
    """-1 where they run backwards in time."""

    def backwards(self) -> "KeyFrameInterval":
        return KeyFrameInterval(self.frames[::-1], self.pace, -self.direction)


class Paths(NamedTuple):
    rows: Array
    """(paths, frames) the detection taken in each frame, or `SKIPPED`."""
    gains: Array
    """(paths, frames) what each frame added to the score."""
    totals: Array
    """(paths,)."""


def pace(frames: Sequence[Detections], sure: float) -> float:
    """How far things typically move between these frames, in box sizes."""
    states = [to_state(seen.boxes.xyxy[seen.boxes.score >= sure]) for seen in frames]
    moves = []
    for a, b in pairwise(states):
        if len(a) and len(b):
            ways = b[nearest(a[:, :2], b[:, :2]), :2] - a[:, None, :2]
            moves.append(np.linalg.norm(ways / unit(a)[:, None], axis=2).min(axis=1))
    return min(2.0, float(np.median(np.concatenate(moves)))) if moves else 0.1


def best_paths(
    starts: Detections, stretch: KeyFrameInterval, ends: Detections | None = None
) -> Paths:
    """Beam search, for all `starts` at once.

    With `ends`, each path is pinned to its row of them, one frame after the last, and drifts
    towards it. Without, it keeps its own velocity and stops where its score is highest.
    """
    frames, speed, direction = stretch
    count, length = len(starts), len(frames)
    if not count:
        return Paths(np.zeros((0, length), int), np.zeros((0, length)), np.zeros(0))
    every = np.arange(count)[:, None]
    goal = None if ends is None else to_state(ends.boxes.xyxy)[:, None]
    seen_at = np.repeat(to_state(starts.boxes.xyxy)[:, None], _BEAM, axis=1)
    velocity, age = np.zeros_like(seen_at), np.ones((count, _BEAM))
    score = np.full((count, _BEAM), -np.inf)
    score[:, 0] = 0
    history: list[tuple[Array, Array, Array]] = []
    best = np.zeros(count)
    for step, seen in enumerate(frames):
        if goal is not None:
            velocity = (goal - seen_at) / (age + length - step)[..., None]
        found = to_state(seen.boxes.xyxy)
        near = nearest((seen_at + velocity * age[..., None])[:, 0, :2], found[:, :2])
        boxes, flow = found[near][:, None], direction * seen.flow[near][:, None]
        misfit = _misfit(seen_at, velocity, age, boxes, speed)
        misfit += _against_flow(seen_at, age, boxes, flow, speed)
        through = score[..., None] - misfit + _evidence(starts, ends, seen, near)[:, None]
        skipping = score - (_SKIP_COST if goal is None else 0)
        # The choices are: each hypothesis skips, or each detection extends its best hypothesis.
        scores = np.hstack([skipping, through.max(axis=1)])
        parents = np.hstack([np.tile(np.arange(_BEAM), (count, 1)), through.argmax(axis=1)])
        chosen = np.argsort(-scores, axis=1, kind="stable")[:, :_BEAM]
        rows = np.hstack([np.full((len(near), _BEAM), SKIPPED), near])
        parent, row = parents[every, chosen], rows[every % len(near), chosen]
        score, age = scores[every, chosen], age[every, parent]
        seen_at, velocity = seen_at[every, parent], velocity[every, parent]
        hit = row != SKIPPED
        moved = (found[row[hit]] - seen_at[hit]) / age[hit, None]
        velocity[hit, :2] += 0.4 * (moved - velocity[hit])[:, :2]
        seen_at[hit], age = found[row[hit]], np.where(hit, 1, age + 1)
        history.append((parent, row, score))
        best = np.maximum(best, score[:, 0])
        if goal is None and (score[:, 0] < best - _HOPELESS).all():
            break
    if goal is None:
        tops = np.stack([np.zeros(count), *(scores[:, 0] for _, _, scores in history)])
        return _trace(history, length, tops.argmax(axis=0), np.zeros(count, int), best)
    score = score - _misfit(seen_at, velocity, age, goal[:, None], speed)[..., 0]
    paths = _trace(history, length, np.full(count, length), score.argmax(axis=1), score.max(axis=1))
    paths.rows[paths.totals < 0] = SKIPPED  # the straight line scores 0, and may have left the beam
    return paths._replace(totals=paths.totals.clip(0))


def _misfit(seen_at: Array, velocity: Array, age: Array, found: Array, speed: float) -> Array:
    """(paths, beam, detections) the cost of each step, from (paths, beam) hypotheses."""
    error = found - (seen_at + velocity * age[..., None])[:, :, None]
    wander = (0.04 + 0.6 * speed) ** 2 * age[..., None]
    spread = _POSITION_NOISE**2 + wander
    shift = ((error[..., :2] / unit(seen_at)[:, :, None]) ** 2).sum(axis=-1) / spread
    growth = (error[..., 2:] ** 2).sum(axis=-1) / (_SIZE_NOISE**2 + 0.1 * wander)
    return (_TAIL + 4) / 2 * np.log1p((shift + growth) / _TAIL) + np.log(age[..., None]) / 2


def _against_flow(seen_at: Array, age: Array, found: Array, flow: Array, speed: float) -> Array:
    """(paths, beam, detections) the cost of reaching a detection that moves another way."""
    way = (found[..., :2] - seen_at[:, :, None, :2]) / age[..., None, None]
    error = (((way - flow) / unit(seen_at)[:, :, None]) ** 2).sum(axis=-1)
    return np.log1p(error / (0.05**2 + (0.2 / age[..., None]) ** 2 + (0.3 * speed) ** 2))


def _evidence(starts: Detections, ends: Detections | None, seen: Detections, near: Array) -> Array:
    """(paths, detections) what a `near` detection is worth before its position counts."""
    unlike = appearance_distance(starts.embeddings, seen.embeddings, near)
    if ends is not None:
        unlike = (unlike + appearance_distance(ends.embeddings, seen.embeddings, near)) / 2
    worth = _DETECTION_GAIN + _SCORE_WEIGHT * np.log(seen.boxes.score)[near]
    worth = worth - _LOOKS_WEIGHT * unlike.clip(max=_MOST_UNLIKE)
    return np.where(starts.boxes.label[:, None] == seen.boxes.label[near], worth, -np.inf)


def _trace(
    history: list[tuple[Array, Array, Array]], length: int, stop: Array, beam: Array, totals: Array
) -> Paths:
    """Walks back from hypothesis `beam` of each path, which took `stop` frames."""
    rows, running = np.full((len(stop), length), SKIPPED), np.zeros((len(stop), length + 1))
    for step, (parent, row, score) in reversed(list(enumerate(history))):
        on = np.flatnonzero(step < stop)
        rows[on, step], running[on, step + 1] = row[on, beam[on]], score[on, beam[on]]
        beam[on] = parent[on, beam[on]]
    gains = np.diff(running, axis=1) * (np.arange(length) < stop[:, None])
    return Paths(rows, gains, totals)
