"""Which objects of two neighbouring reviewed frames are the same."""

import numpy as np

from exchange.boxes import Array
from isa_core.geometry import to_state, unit
from isa_core.matching import assign
from isa_core.propagation.goals import Goals
from isa_core.propagation.paths import Paths, Stretch, best_paths
from isa_core.tracking.appearance import Sightings, unlikeness

_LASTING = 18.0
"""Log odds that an object lasts, against it vanishing while another appears."""
_LOOKS_WEIGHT = 5.0
_MOMENTUM = 0.8
_HINTED = 30.0
"""Log odds for two boxes that a person gave one track id."""
_RIVALS = 5
"""Paths are searched from each object to this many of the other frame's."""


def pair(
    first: Sightings, velocity: Array, between: Stretch, last: Sightings, goals: Goals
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


def _cost(first: Sightings, expected: Array, reach: float, last: Sightings) -> Array:
    """(first, last) from the two frames alone. `expected` is each object's move in pixels, and
    `reach` a typical move in box sizes."""
    a, b = to_state(first.boxes.xyxy)[:, None], to_state(last.boxes.xyxy)[None]
    surprise = ((b - a)[..., :2] - expected[:, None]) / unit((a + b) / 2)
    shift = (surprise**2).sum(axis=-1) / (0.5 + reach) ** 2
    growth = ((b - a)[..., 2:] ** 2).sum(axis=-1) / (0.3 + 0.05 * reach) ** 2
    cost = 3 * np.log1p(shift) + 2 * np.log1p(growth)
    cost += _LOOKS_WEIGHT * unlikeness(first.looks, last.looks).clip(max=1)
    return np.where(first.boxes.label[:, None] == last.boxes.label, cost, np.inf)


def _rank(cost: Array, axis: int) -> Array:
    return cost.argsort(axis=axis, kind="stable").argsort(axis=axis)


def _running_best(paths: Paths) -> Array:
    """(paths, frames + 1) the best score of each path if it had to stop within so many frames."""
    return np.maximum.accumulate(np.pad(paths.gains, [(0, 0), (1, 0)]).cumsum(axis=1), axis=1)
