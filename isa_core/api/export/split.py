"""Splitting the frames into a training and a validation set, with no leakage between them.

The split goes by clips where it can. If that leaves a class out of one side, it is stratified.
"""

from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import Clip, FrameKey
from isa_core.sampling import centred, end_to_end

Side = Literal["train", "val"]

_GAP = 30
"""Frames left out where a clip is cut: about a second, or a tenth of a short clip."""
_MIN_FRAMES_TO_CUT = 10
_SIZE_TOLERANCE = 0.25
"""How far whole clips may miss the wanted size of the validation set, as a share of it."""
_GOLDEN = (5**0.5 - 1) / 2
_CANDIDATES = 32
"""Frames of each class among which the first validation frames are chosen."""
_MAX_STARTS = 200
_MAX_RUNS = 40
_MILP_NODE_LIMIT = 200
_MIN_GAIN = 0.05
"""How much lower a stratified split's cost must be for it to replace the split by footage."""


class _FrameTable(NamedTuple):
    counts: Array
    """(frames, 1 + classes) a 1 for the frame itself, and then its boxes of each class."""
    first: Array
    stop: Array
    """(frames,) the range of each frame's neighbours, itself among them."""

    def apart_from(self, val: Array) -> Array:
        """The frames that can be trained on."""
        before = _cumulative(val)
        return before[self.stop] == before[self.first]


def split(
    clips: Sequence[Clip], share: float, labels: Mapping[FrameKey, Array] | None = None
) -> dict[FrameKey, Side]:
    """`labels` has the class of each object on the frames to split. Frames in a gap get no side.

    The split by footage alone stays the same as the labels change, so it is preferred.
    """
    plain = _by_footage(clips, share)
    if labels is None:
        return plain
    keys, frames = _frame_table(clips, labels)
    val, train = (np.array([plain.get(key) == side for key in keys]) for side in ("val", "train"))
    val, train = _stratify(frames, share, val, train)
    sides = zip(keys, val, train, strict=True)
    return {key: "val" if is_val else "train" for key, is_val, used in sides if is_val or used}


def _frame_table(
    clips: Sequence[Clip], labels: Mapping[FrameKey, Array]
) -> tuple[list[FrameKey], _FrameTable]:
    """Clips in order, and then unrelated images so that any run of them is evenly spread."""
    keys = sorted(key for key in labels if clips[key.clip].tracked)
    images = sorted(key for key in labels if not clips[key.clip].tracked)
    keys += [images[n] for n in np.argsort(np.arange(len(images)) * _GOLDEN % 1)]
    clip, position = np.array(keys).T
    gap = np.array(list(map(_gap, clips)))[clip]
    # On one line, with the clips and the images further apart than any gap.
    apart = 2 * _GAP + max(map(len, clips))
    place = np.where(gap > 0, clip * apart + position, len(clips) * apart + np.arange(len(keys)))
    rows = np.repeat(np.arange(len(keys)), [len(labels[key]) for key in keys])
    classes, columns = np.unique(np.concatenate([labels[k] for k in keys]), return_inverse=True)
    counts = np.zeros((len(keys), 1 + len(classes)), np.int32)
    counts[:, 0] = 1
    np.add.at(counts, (rows, 1 + columns), 1)
    near = np.searchsorted(place, place - gap), np.searchsorted(place, place + gap, "right")
    return keys, _FrameTable(counts, *near)


def _gap(clip: Clip) -> int:
    """Frames that are no further apart than this are never on different sides."""
    if not clip.tracked:
        return 0
    return len(clip) if len(clip) < _MIN_FRAMES_TO_CUT else min(_GAP, len(clip) // 10)


def _by_footage(clips: Sequence[Clip], share: float) -> dict[FrameKey, Side]:
    """Whole clips if they add up to about the `share`, and otherwise the end of each clip."""
    videos = [clip for clip in clips if clip.tracked and len(clip)]
    wanted = share * sum(map(len, videos))
    whole = _whole_clips(videos, wanted)
    size = sum(len(clips[number]) for number in whole)
    enough = abs(size - wanted) <= _SIZE_TOLERANCE * wanted and len(whole) < len(videos)
    if not enough:
        short = [clip for clip in videos if len(clip) < _MIN_FRAMES_TO_CUT]
        whole = _whole_clips(short, share * sum(map(len, short)))
    sides: dict[FrameKey, Side] = {}
    for clip in filter(len, clips):
        frames, gap = range(len(clip)), range(0)
        count = round(share * len(clip))
        val: Sequence[int] | set[int]
        if not clip.tracked:
            val = set(centred(count, len(clip)))
        elif enough or len(clip) < _MIN_FRAMES_TO_CUT:
            val = frames if clip.number in whole else ()
        else:
            width = _gap(clip)
            val = frames[-min(max(count, 1), len(clip) - width - 1) :]
            gap = range(val[0] - width, val[0])
        for position in frames:
            if position not in gap:
                sides[FrameKey(clip.number, position)] = "val" if position in val else "train"
    return sides


def _whole_clips(clips: Sequence[Clip], wanted: float) -> set[int]:
    """Spread over the list, since neighbouring clips are often alike."""
    chosen, seen, taken, total = set(), 0, 0, sum(map(len, clips))
    for clip in clips:
        seen += len(clip)
        if taken + len(clip) / 2 <= wanted * seen / total:
            chosen.add(clip.number)
            taken += len(clip)
    return chosen


def _stratify(frames: _FrameTable, share: float, val: Array, train: Array) -> tuple[Array, Array]:
    """Masks of the validation and the training frames: those given, unless they are unbalanced."""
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
    return found if gain > _MIN_GAIN else (val, train)


def _cost(val: Array, train: Array, share: float) -> Array:
    """For each side's share of every column, in the last axis. A side that lacks a column
    outweighs any imbalance."""
    off = np.abs(val - share) + np.maximum(0, 1 - share - train) / 2
    weights = _weights(val.shape[-1])
    lacking = (val == 0) @ weights[0] + (train == 0) @ weights[1]
    return 10 * lacking + 2 * off[..., 0] + off.mean(axis=-1)


def _weights(columns: int) -> Array:
    """(2, columns) the penalty if validation, or training, lacks it. Having frames at all comes
    first, then each class in training, and then each in validation."""
    weights = np.repeat([[1.0], [columns]], columns, axis=1)
    weights[:, 0] = columns**2
    return weights


def _seeds(frames: _FrameTable) -> Array:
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
    near = sparse.csr_array((np.ones(len(neighbours)), neighbours, _cumulative(sizes)))
    holds, columns = sparse.csr_array(frames.counts[rows].T > 0, dtype=float), len(having)
    # The variables: which candidates are in validation, which in training, and what each lacks.
    covered = sparse.hstack([sparse.block_diag([holds, holds]), sparse.eye_array(2 * columns)])
    apart = sparse.hstack(
        [sparse.diags_array(sizes * 1.0), near, sparse.csr_array((len(rows), 2 * columns))]
    )
    # Frames at a clip's edge have the fewest neighbours to lose. Then the later is preferred.
    loss = (frames.stop - frames.first)[rows] + 1 - rows / len(frames.counts)
    penalty = _weights(columns)
    penalty[0] *= [own[-1] >= frames.stop[own[0]] for own in having]  # or it cannot be split at all
    result = milp(
        np.concatenate([loss / loss.max() / (columns + 1), np.zeros(len(rows)), penalty.ravel()]),
        constraints=[LinearConstraint(covered, lb=1), LinearConstraint(apart, ub=sizes)],
        integrality=np.ones(covered.shape[1], int),
        bounds=Bounds(0, 1),
        options={"node_limit": _MILP_NODE_LIMIT, "mip_rel_gap": 0.1},
    )
    val = np.zeros(len(frames.counts), bool)
    if result.x is not None:
        val[rows] = result.x[: len(rows)] > 0.5
    return val


def _grow(frames: _FrameTable, val: Array, share: float) -> Array:
    """Adds the run of frames that lowers the cost most, for as long as one does."""
    counts, totals, length = frames.counts, frames.counts.sum(axis=0), len(val)
    val, spread = val.copy(), np.array(end_to_end(min(_MAX_STARTS, length), length))
    for _ in range(_MAX_RUNS):
        free, train = (
            _cumulative(counts * side[:, None]) for side in (~val, frames.apart_from(val))
        )
        lacking = max(1, round(share * length) - val.sum())
        sizes = np.unique(np.geomspace(1, lacking, 8).round().astype(int))
        # A run loses no frames to a gap where it meets a clip's edge or another run.
        edges = np.flatnonzero((np.diff(val, prepend=False)) | (frames.first == np.arange(length)))
        edges = np.append(edges[end_to_end(min(_MAX_STARTS, len(edges)), len(edges))], length)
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


def _cumulative(values: Array) -> Array:
    """The sum before each row, and after the last."""
    return np.insert(values.cumsum(axis=0, dtype=np.int32), 0, 0, axis=0)
