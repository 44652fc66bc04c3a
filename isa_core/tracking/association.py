"""Associating the objects of two key frames, guided by the track ids that people gave them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import box_size, to_cxcywh, to_state
from isa_core.matching import assign
from isa_core.tracking.appearance import Detections, appearance_distance
from isa_core.tracking.beam_search import KeyFrameInterval, Paths, best_paths
from isa_core.tracking.params import AssociationParams, TrackingParams


class Prior(NamedTuple):
    same: Array
    """(first, last) true where a person said that the two are one object."""
    displacement: Array
    """(first, 2) pixels that each object is expected to move over the interval."""


class TrackHints:
    """Reviewed boxes with the same track id are one object, according to a person.

    A person sees only one round, and other rounds' frames lie between its frames. So a hint is
    carried along the track until it reaches the box that it names.
    """

    def __init__(self, reviewed: Mapping[int, Boxes]) -> None:
        self._reviewed = reviewed
        self._next: dict[tuple[int, int], tuple[int, int]] = {}
        """From a box's frame and row to those of the next box with its id."""
        self._pending: dict[int, list[tuple[int, int]]] = defaultdict(list)
        latest: dict[int, tuple[int, int]] = {}
        for frame in sorted(reviewed):
            for row, number in enumerate(reviewed[frame].track.tolist()):
                if number in latest:
                    self._next[latest[number]] = frame, row
                if number != NO_TRACK:
                    latest[number] = frame, row

    def prior(self, first: Boxes, start: int, stop: int, expected: Array, arrivals: int) -> Prior:
        """Call it for each interval in order. `first` has the engine's own track ids. A hinted
        object's `expected` displacement becomes that of the straight line to its next box."""
        prior = Prior(np.zeros((len(first), arrivals), bool), expected.copy())
        for row, track in enumerate(first.track.tolist()):
            if (start, row) in self._next:
                self._pending[track].append(self._next[start, row])
            if ahead := [goal for goal in self._pending.get(track, ()) if goal[0] >= stop]:
                self._pending[track] = ahead
                frame, column = min(ahead)
                target = self._reviewed[frame].xyxy[column]
                shift = (to_cxcywh(target) - to_cxcywh(first.xyxy[row]))[:2]
                prior.displacement[row] = shift * (stop - start) / (frame - start)
                if frame == stop:
                    prior.same[row, column] = True
        return prior


def associate(
    first: Detections,
    interval: KeyFrameInterval,
    last: Detections,
    prior: Prior,
    params: TrackingParams,
) -> tuple[Array, Array, Paths]:
    """Rows of `first`, rows of `last`, and the path that joins each pair.

    Two boxes can be one object if a path between them scores about as well as two separate paths:
    one that leaves the first box, and one that later arrives at the second.
    """
    steps, weights, search = len(interval.frames) + 1, params.association, params.beam_search
    cost = _cost(first, last, prior, interval.speed * steps, weights)
    rank = np.minimum(*(cost.argsort(axis, kind="stable").argsort(axis) for axis in (0, 1)))
    rows, columns = np.nonzero((rank < weights.candidates) & np.isfinite(cost))
    paths = best_paths(first[rows], interval, last[columns], search)
    if not len(rows):
        return rows, columns, paths
    leaving = _running_best(best_paths(first, interval, params=search))
    arriving = _running_best(best_paths(last, interval.backwards(), params=search))[:, ::-1]
    separate = (leaving[rows] + arriving[columns]).max(axis=1)
    # Neighbouring frames are correlated, so their evidence grows with the root of their number.
    odds = weights.survival_gain - cost[rows, columns] + (paths.totals - separate) / steps**0.5
    gain, path_of = np.zeros(cost.shape), np.zeros(cost.shape, int)
    gain[rows, columns] = (odds > 0) * (odds + weights.path_weight * paths.totals / steps**0.5)
    path_of[rows, columns] = np.arange(len(rows))
    rows, columns = assign(gain)
    return rows, columns, Paths(*(part[path_of[rows, columns]] for part in paths))


def _cost(
    first: Detections, last: Detections, prior: Prior, typical: float, params: AssociationParams
) -> Array:
    """(first, last) from the key frames alone. `typical` is a displacement in box sizes."""
    a, b = to_state(first.boxes.xyxy)[:, None], to_state(last.boxes.xyxy)[None]
    error = ((b - a)[..., :2] - prior.displacement[:, None]) / box_size((a + b) / 2)
    shift = (error**2).sum(axis=-1) / (params.shift_std + typical) ** 2
    growth_std = params.growth_std[0] + params.growth_std[1] * typical
    growth = ((b - a)[..., 2:] ** 2).sum(axis=-1) / growth_std**2
    distance = appearance_distance(first.embeddings, last.embeddings).clip(max=1)
    cost = params.shift_weight * np.log1p(shift) + params.growth_weight * np.log1p(growth)
    cost = cost + params.appearance_weight * distance - params.hint_gain * prior.same
    return np.where(first.boxes.label[:, None] == last.boxes.label, cost, np.inf)


def _running_best(paths: Paths) -> Array:
    """(paths, frames + 1) the best score of each path if it had to stop within so many frames."""
    return np.maximum.accumulate(np.pad(paths.gains, [(0, 0), (1, 0)]).cumsum(axis=1), axis=1)
