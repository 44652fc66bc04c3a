"""Associating the objects of two key frames, steered by the track ids that people gave them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import to_cxcywh, to_state, unit
from isa_core.matching import assign
from isa_core.tracking.appearance import Detections, appearance_distance
from isa_core.tracking.beam_search import KeyFrameInterval, Paths, best_paths


class Goals(NamedTuple):
    """For the objects of one reviewed frame, on their way to the next."""

    same: Array
    """(first, last) true where a person said that the two are one object."""
    move: Array
    """(first, 2) pixels on the straight way to where a person saw it later, or NaN."""


class Hints:
    """Reviewed boxes with one track number are one object, in a person's view.

    A person sees only one round, and other rounds' frames lie between its frames. So a hint is
    carried along the track until it reaches the box that it names.
    """

    def __init__(self, reviewed: Mapping[int, Boxes]) -> None:
        self._reviewed = reviewed
        self._next: dict[tuple[int, int], tuple[int, int]] = {}
        """From a box's frame and row to those of the next box with its number."""
        self._pending: dict[int, list[tuple[int, int]]] = defaultdict(list)
        latest: dict[int, tuple[int, int]] = {}
        for frame in sorted(reviewed):
            for row, number in enumerate(reviewed[frame].objects.track.tolist()):
                if number in latest:
                    self._next[latest[number]] = frame, row
                if number != NO_TRACK:
                    latest[number] = frame, row

    def goals(self, first: Boxes, start: int, stop: int, arrivals: int) -> Goals:
        """Call it for each interval in order. `first` has the engine's own track ids."""
        goals = Goals(np.zeros((len(first), arrivals), bool), np.full((len(first), 2), np.nan))
        for row, track in enumerate(first.track.tolist()):
            if (start, row) in self._next:
                self._pending[track].append(self._next[start, row])
            ahead = [goal for goal in self._pending.get(track, ()) if goal[0] >= stop]
            if ahead:
                self._pending[track] = ahead
                frame, column = min(ahead)
                ends = np.stack([first.xyxy[row], self._reviewed[frame].objects.xyxy[column]])
                way = np.diff(to_cxcywh(ends)[:, :2], axis=0)[0]
                goals.move[row] = way * (stop - start) / (frame - start)
                if frame == stop:
                    goals.same[row, column] = True
        return goals


_LASTING = 18.0
"""Log odds that an object lasts, against it vanishing while another appears."""
_LOOKS_WEIGHT = 5.0
_MOMENTUM = 0.8
_HINTED = 30.0
"""Log odds for two boxes that a person gave one track id."""
_RIVALS = 5
"""Paths are searched from each object to this many of the other frame's."""


def pair(
    first: Detections, velocity: Array, between: KeyFrameInterval, last: Detections, goals: Goals
) -> tuple[Array, Array, Paths]:
    """Rows of `first`, rows of `last`, and the path that joins each pair.

    `velocity` is (first, 2) in pixels a frame, as the objects arrived. Two boxes can be one
    object if a path between them does about as well as two separate paths, one that leaves
    the first box and one that later arrives at the second.
    """
    steps = len(between.frames) + 1
    expected = np.where(np.isnan(goals.move), _MOMENTUM * velocity * steps, goals.move)
    cost = _cost(first, expected, between.pace * steps, last) - _HINTED * goals.same
    likely = (_rank(cost, 0) < _RIVALS) | (_rank(cost, 1) < _RIVALS)
    rows, columns = np.nonzero(likely & np.isfinite(cost))
    paths = best_paths(first[rows], between, last[columns])
    if not len(rows):
        return rows, columns, paths
    leaving = _running_best(best_paths(first, between))
    arriving = _running_best(best_paths(last, between.backwards()))[:, ::-1]
    apart = (leaving[rows] + arriving[columns]).max(axis=1)
    # Neighbouring frames repeat each other's evidence, so it grows with the root of their number.
    odds = _LASTING - cost[rows, columns] + (paths.totals - apart) / steps**0.5
    gain, tried = np.zeros(cost.shape), np.zeros(cost.shape, int)
    gain[rows, columns] = (odds > 0) * (odds + 0.5 * paths.totals / steps**0.5)
    tried[rows, columns] = np.arange(len(rows))
    rows, columns = assign(gain)
    return rows, columns, Paths(*(part[tried[rows, columns]] for part in paths))


def _cost(first: Detections, expected: Array, reach: float, last: Detections) -> Array:
    """(first, last) from the two frames alone. `expected` is each object's move in pixels, and
    `reach` a typical move in box sizes."""
    a, b = to_state(first.boxes.xyxy)[:, None], to_state(last.boxes.xyxy)[None]
    surprise = ((b - a)[..., :2] - expected[:, None]) / unit((a + b) / 2)
    shift = (surprise**2).sum(axis=-1) / (0.5 + reach) ** 2
    growth = ((b - a)[..., 2:] ** 2).sum(axis=-1) / (0.3 + 0.05 * reach) ** 2
    cost = 3 * np.log1p(shift) + 2 * np.log1p(growth)
    cost += _LOOKS_WEIGHT * appearance_distance(first.embeddings, last.embeddings).clip(max=1)
    return np.where(first.boxes.label[:, None] == last.boxes.label, cost, np.inf)


def _rank(cost: Array, axis: int) -> Array:
    return cost.argsort(axis=axis, kind="stable").argsort(axis=axis)


def _running_best(paths: Paths) -> Array:
    """(paths, frames + 1) the best score of each path if it had to stop within so many frames."""
    return np.maximum.accumulate(np.pad(paths.gains, [(0, 0), (1, 0)]).cumsum(axis=1), axis=1)
