"""Beam search for the best path of an object through the detections of the following frames.

A path's score is a log-likelihood ratio: each detection on it is evidence for the object, less
the costs of its position and appearance. A frame may be skipped.
"""

from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import box_size, nearest, to_state
from isa_core.tracking.appearance import Detections, appearance_distance
from isa_core.tracking.params import DEFAULTS, BeamSearchParams

SKIPPED = -1


class KeyFrameInterval(NamedTuple):
    """The frames between two key frames."""

    frames: Sequence[Detections]
    speed: float
    """The `typical_speed` of objects."""
    direction: int = 1
    """-1 if the frames run backwards in time."""

    def backwards(self) -> "KeyFrameInterval":
        return KeyFrameInterval(self.frames[::-1], self.speed, -self.direction)


class Paths(NamedTuple):
    rows: Array
    """(paths, frames) the detection taken in each frame, or `SKIPPED`."""
    gains: Array
    """(paths, frames) what each frame added to the score."""
    totals: Array


def typical_speed(
    frames: Sequence[Detections], min_score: float, params: BeamSearchParams
) -> float:
    """The median distance from a box to the nearest in the next frame, in box sizes."""
    states = [to_state(found.boxes.xyxy[found.boxes.score >= min_score]) for found in frames]
    distances = []
    for a, b in pairwise(states):
        if len(a) and len(b):
            shifts = b[nearest(a[:, :2], b[:, :2]), :2] - a[:, None, :2]
            distances.extend(np.linalg.norm(shifts / box_size(a)[:, None], axis=2).min(axis=1))
    return min(params.max_speed, float(np.median(distances or [params.default_speed])))


def best_paths(
    starts: Detections,
    interval: KeyFrameInterval,
    ends: Detections | None = None,
    params: BeamSearchParams = DEFAULTS.beam_search,
) -> Paths:
    """One path for each of `starts`, all searched at once.

    With `ends`, each path has its row of them as a goal, one frame after the last, and drifts
    towards it. Without, it keeps its own velocity and stops where its score is highest.
    """
    frames, speed, direction = interval
    count, length, width = len(starts), len(frames), params.width
    if not count:
        return Paths(np.zeros((0, length), int), np.zeros((0, length)), np.zeros(0))
    every, keys = np.arange(count)[:, None], [starts] if ends is None else [starts, ends]
    goal = None if ends is None else to_state(ends.boxes.xyxy)[:, None]
    # Each hypothesis has the state of its last detection, and the age of that in frames.
    state = np.repeat(to_state(starts.boxes.xyxy)[:, None], width, axis=1)
    velocity, age = np.zeros_like(state), np.ones((count, width))
    score, best = np.full((count, width), -np.inf), np.zeros(count)
    score[:, 0] = 0
    history: list[tuple[Array, Array, Array]] = []
    for step, found in enumerate(frames):
        if goal is not None:
            velocity = (goal - state) / (age + length - step)[..., None]
        measured = to_state(found.boxes.xyxy)
        near = nearest((state + velocity * age[..., None])[:, 0, :2], measured[:, :2])
        boxes, flow = measured[near][:, None], direction * found.flow[near][:, None]
        cost = _motion_cost(state, velocity, age, boxes, speed, params)
        if params.use_flow:
            cost += _flow_cost(state, age, boxes, flow, speed, params)
        extended = score[..., None] - cost + _gain(keys, found, near, params)[:, None]
        skipping = score - (params.skip_cost if goal is None else 0)
        # The choices are: each hypothesis skips, or each detection extends its best hypothesis.
        scores = np.hstack([skipping, extended.max(axis=1)])
        parents = np.hstack([np.tile(np.arange(width), (count, 1)), extended.argmax(axis=1)])
        chosen = np.argsort(-scores, axis=1, kind="stable")[:, :width]
        rows = np.hstack([np.full((len(near), width), SKIPPED), near])
        parent, row = parents[every, chosen], rows[every % len(near), chosen]
        score, age = scores[every, chosen], age[every, parent]
        state, velocity = state[every, parent], velocity[every, parent]
        hit = row != SKIPPED
        moved = (measured[row[hit]] - state[hit]) / age[hit, None]
        velocity[hit, :2] += params.velocity_rate * (moved - velocity[hit])[:, :2]
        state[hit], age = measured[row[hit]], np.where(hit, 1, age + 1)
        history.append((parent, row, score))
        best = np.maximum(best, score[:, 0])
        if goal is None and (score[:, 0] < best - params.stop_margin).all():
            break
    if goal is None:
        tops = np.stack([np.zeros(count), *(scores[:, 0] for _, _, scores in history)])
        return Paths(*_backtrack(history, length, tops.argmax(axis=0), np.zeros(count, int)), best)
    score = score - _motion_cost(state, velocity, age, goal[:, None], speed, params)[..., 0]
    rows, gains = _backtrack(history, length, np.full(count, length), score.argmax(axis=1))
    rows[score.max(axis=1) < 0] = SKIPPED  # the straight line scores 0, and may have left the beam
    return Paths(rows, gains, score.max(axis=1).clip(0))


def path_boxes(paths: Paths, interval: KeyFrameInterval, ids: Array) -> Boxes:
    """The paths' detections, with `frame` counted forwards from the interval's start. One that
    two paths claim goes to the path that gains more from it."""
    boxes, indices = [], range(len(interval.frames))[:: interval.direction]
    for step, found in enumerate(interval.frames):
        claims = np.argsort(-paths.gains[:, step], kind="stable")
        claims = claims[paths.rows[claims, step] != SKIPPED]
        rows, winners = np.unique(paths.rows[claims, step], return_index=True)
        boxes.append(found.boxes[rows].but(frame=indices[step], track=ids[claims[winners]]))
    return Boxes.concat(boxes)


def _motion_cost(
    state: Array, velocity: Array, age: Array, boxes: Array, speed: float, params: BeamSearchParams
) -> Array:
    """(paths, beam, detections) the negative log-likelihood of each step."""
    error = boxes - (state + velocity * age[..., None])[:, :, None]
    walk = (params.walk_std[0] + params.walk_std[1] * speed) ** 2 * age[..., None]
    variance, dof = params.position_std**2 + walk, params.noise_dof
    shift = ((error[..., :2] / box_size(state)[:, :, None]) ** 2).sum(axis=-1) / variance
    growth = (error[..., 2:] ** 2).sum(axis=-1) / (params.size_std**2 + params.size_walk * walk)
    return (dof + 4) / 2 * np.log1p((shift + growth) / dof) + np.log(age[..., None]) / 2


def _flow_cost(
    state: Array, age: Array, boxes: Array, flow: Array, speed: float, params: BeamSearchParams
) -> Array:
    """(paths, beam, detections) the cost of a step that disagrees with the optical flow."""
    step = (boxes[..., :2] - state[:, :, None, :2]) / age[..., None, None]
    error = (((step - flow) / box_size(state)[:, :, None]) ** 2).sum(axis=-1)
    floor, jitter, relative = params.flow_std
    return np.log1p(error / (floor**2 + (jitter / age[..., None]) ** 2 + (relative * speed) ** 2))


def _gain(keys: list[Detections], seen: Detections, near: Array, params: BeamSearchParams) -> Array:
    """(paths, detections) the evidence from the score, appearance and class of those `near`."""
    distances = [appearance_distance(key.embeddings, seen.embeddings, near) for key in keys]
    distance = (distances[0] + distances[-1]) / 2  # to the start, and to the goal if there is one
    gain = params.detection_gain + params.score_weight * np.log(seen.boxes.score)[near]
    gain = gain - params.appearance_weight * distance.clip(max=params.max_appearance_distance)
    return np.where(keys[0].boxes.label[:, None] == seen.boxes.label[near], gain, -np.inf)


def _backtrack(
    history: list[tuple[Array, Array, Array]], length: int, stop: Array, beam: Array
) -> tuple[Array, Array]:
    """The rows and gains of hypothesis `beam` of each path, which took `stop` frames."""
    rows, running = np.full((len(stop), length), SKIPPED), np.zeros((len(stop), length + 1))
    for step, (parent, row, score) in reversed(list(enumerate(history))):
        on = np.flatnonzero(step < stop)
        rows[on, step], running[on, step + 1] = row[on, beam[on]], score[on, beam[on]]
        beam[on] = parent[on, beam[on]]
    return rows, np.diff(running, axis=1) * (np.arange(length) < stop[:, None])
