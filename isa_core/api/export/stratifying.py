"""Searching for a split that has each class on both sides, in about the wanted share."""

from typing import NamedTuple

import numpy as np

from exchange.boxes import Array
from isa_core.sampling import end_to_end

_CANDIDATES = 32
"""Frames of each class among which the first validation frames are chosen."""
_STARTS = 200
_RUNS = 40
_NODES = 200
_WORTH_A_CHANGE = 0.05


class Frames(NamedTuple):
    counts: Array
    """(frames, 1 + classes) a 1 for the frame itself, and then its boxes of each class."""
    first: Array
    stop: Array
    """(frames,) the range of each frame's neighbours, itself among them."""

    def apart_from(self, val: Array) -> Array:
        """The frames that can be trained on."""
        before = _running(val)
        return before[self.stop] == before[self.first]


def stratify(frames: Frames, share: float, val: Array, train: Array) -> tuple[Array, Array]:
    """Masks of the validation and the training frames: those given, unless they are unsound."""
    totals = frames.counts.sum(axis=0)

    def shares(val: Array, train: Array) -> tuple[Array, Array]:
        return frames.counts[val].sum(axis=0) / totals, frames.counts[train].sum(axis=0) / totals

    in_val, in_train = shares(val, train)
    sized = share / 2 <= in_val[0] <= 2 * share
    if sized and in_val.all() and in_train.min() >= (1 - share) / 2:
        return val, train
    grown = _grow(frames, _seeds(frames), share)
    found = grown, frames.apart_from(grown)
    gain = _cost(in_val, in_train, share) - _cost(*shares(*found), share)
    return found if gain > _WORTH_A_CHANGE else (val, train)


def _cost(val: Array, train: Array, share: float) -> Array:
    """For each side's share of every column, in the last axis. A side that lacks a column
    outweighs any imbalance."""
    off = np.abs(val - share) + np.maximum(0, 1 - share - train) / 2
    weights = _weights(val.shape[-1])
    lacking = (val == 0) @ weights[0] + (train == 0) @ weights[1]
    return 10 * lacking + 2 * off[..., 0] + off.mean(axis=-1)


def _weights(columns: int) -> Array:
    """(2, columns) the harm if validation, or training, lacks it. Having frames at all comes
    first, then each class in training, and then each in validation."""
    weights = np.repeat([[1.0], [columns]], columns, axis=1)
    weights[:, 0] = columns**2
    return weights


def _seeds(frames: Frames) -> Array:
    """A few validation frames that hold every class and leave some of each for training, as far
    as that can be. It is a set splitting problem, solved as an integer program."""
    from scipy import sparse  # slow to import
    from scipy.optimize import Bounds, LinearConstraint, milp

    having = [np.flatnonzero(column) for column in frames.counts.T]
    picked = [rows[end_to_end(min(_CANDIDATES, len(rows)), len(rows))] for rows in having]
    rows = np.unique(np.concatenate(picked))
    first, stop = (np.searchsorted(rows, edge[rows]) for edge in (frames.first, frames.stop))
    sizes = stop - first
    neighbours = np.concatenate(list(map(np.arange, first, stop)))
    near = sparse.csr_array((np.ones(len(neighbours)), neighbours, _running(sizes)))
    holds, columns = sparse.csr_array(frames.counts[rows].T > 0, dtype=float), len(having)
    # The variables: which candidates are in validation, which in training, and what each lacks.
    covered = sparse.hstack([sparse.block_diag([holds, holds]), sparse.eye_array(2 * columns)])
    apart = sparse.hstack(
        [sparse.diags_array(sizes * 1.0), near, sparse.csr_array((len(rows), 2 * columns))]
    )
    # Frames at a clip's edge have the fewest neighbours to lose. Then the later is preferred.
    loss = (frames.stop - frames.first)[rows] + 1 - rows / len(frames.counts)
    harm = _weights(columns)
    harm[0] *= [own[-1] >= frames.stop[own[0]] for own in having]  # or it cannot be split at all
    result = milp(
        np.concatenate([loss / loss.max() / (columns + 1), np.zeros(len(rows)), harm.ravel()]),
        constraints=[LinearConstraint(covered, lb=1), LinearConstraint(apart, ub=sizes)],
        integrality=np.ones(covered.shape[1], int),
        bounds=Bounds(0, 1),
        options={"node_limit": _NODES, "mip_rel_gap": 0.1},
    )
    val = np.zeros(len(frames.counts), bool)
    if result.x is not None:
        val[rows] = result.x[: len(rows)] > 0.5
    return val


def _grow(frames: Frames, val: Array, share: float) -> Array:
    """Adds the run of frames that lowers the cost most, for as long as one does."""
    counts, totals, length = frames.counts, frames.counts.sum(axis=0), len(val)
    val, spread = val.copy(), np.array(end_to_end(min(_STARTS, length), length))
    for _ in range(_RUNS):
        free, train = (_running(counts * side[:, None]) for side in (~val, frames.apart_from(val)))
        lacking = max(1, round(share * length) - val.sum())
        sizes = np.unique(np.geomspace(1, lacking, 8).round().astype(int))
        # A run loses no frames to a gap where it meets a clip's edge or another run.
        edges = np.flatnonzero((np.diff(val, prepend=False)) | (frames.first == np.arange(length)))
        edges = np.append(edges[end_to_end(min(_STARTS, len(edges)), len(edges))], length)
        starts = np.concatenate(
            [np.union1d(spread, edges)[:, None] + 0 * sizes, edges[:, None] - sizes]
        )
        stops = starts + sizes
        inside = (starts >= 0) & (stops <= length)
        starts, stops = starts[inside], stops[inside]
        in_val = totals - free[-1] + free[stops] - free[starts]
        in_train = train[-1] - train[frames.stop[stops - 1]] + train[frames.first[starts]]
        costs = _cost(in_val / totals, in_train / totals, share)
        best = costs.argmin()
        if costs[best] >= _cost(1 - free[-1] / totals, train[-1] / totals, share) - 1e-6:
            break
        val[starts[best] : stops[best]] = True
    return val


def _running(values: Array) -> Array:
    """The sum before each row, and after the last."""
    return np.insert(values.cumsum(axis=0, dtype=np.int32), 0, 0, axis=0)
