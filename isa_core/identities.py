"""Track ids: making tracks agree with what people said, and keeping ids as labels change."""

from collections.abc import Iterable, Iterator

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import to_cxcywh
from isa_core.matching import best_edges

HINT_GROUPS = 2**24
"""A hint for the tracker is a statement's number times this, plus the number of a group in it."""


def bind(boxes: Boxes, rows: Array, groups: Array, new_ids: Iterator[int]) -> Array:
    """(n,) the tracks, changed as little as it takes for the `rows` of each of the `groups` to be
    in one track, and those of different groups in different ones. A group has one row on a frame.

    Two tracks exchange their later parts where they are nearest. A track that has to be split gets
    one of the `new_ids` for its later part.
    """
    order = np.argsort(boxes.frame[rows], kind="stable")
    rows, groups = rows[order], groups[order]
    in_group, in_track = _predecessors(groups), _predecessors(boxes.track[rows])
    if not (wrong := in_group != in_track).any():
        return boxes.track
    tracks = _Tracks(boxes)
    latest: dict[int, int] = {}  # by group, its row so far
    owner: dict[int, int] = {}  # by track, its latest row with a group
    # Rows in the middle of a run that is right as it is have no effect.
    ends = np.ones(len(rows), bool)
    ends[in_group[~wrong & (in_group >= 0)]] = False
    needed = wrong | ends | (in_group < 0)
    for row, group in zip(rows[needed].tolist(), groups[needed].tolist(), strict=True):
        track, before = int(tracks.ids[row]), latest.get(group)
        if before is None and track in owner:
            tracks.split(owner[track], row, next(new_ids))
        elif before is not None and tracks.ids[before] != track:
            tracks.join(before, row, owner.get(track, before))
        latest[group] = owner[int(tracks.ids[row])] = row
    return tracks.ids


def inherited(
    tracks: Array, voters: Array, votes: Array, weights: Array, new_ids: Iterator[int]
) -> Array:
    """(n,) ids for the `tracks`. Each of the `voters` is one of them that has boxes of an earlier
    id, its vote. An id goes to one track at most, and the other tracks get `new_ids`."""
    distinct, firsts, places = np.unique(tracks, return_index=True, return_inverse=True)
    ids = np.full(len(distinct), NO_TRACK)
    if len(voters):
        pairs, cells = _distinct_pairs(voters, votes)
        won = best_edges(pairs[0], pairs[1], np.ceil(np.bincount(cells, weights)))
        ids[np.searchsorted(distinct, pairs[0, won])] = pairs[1, won]
    for place in sorted(
        np.flatnonzero((ids == NO_TRACK) & (distinct != NO_TRACK)), key=firsts.__getitem__
    ):
        ids[place] = next(new_ids)
    return ids[places]


def restored(after: Array, before: Array, new_ids: Iterator[int]) -> Array:
    """(n,) the ids `after` some `bind`s, of which one may have undone another. A track that has
    the very boxes that it had `before` gets that id back."""
    if np.array_equal(after, before):
        return before
    (new, old), _ = _distinct_pairs(*(ids[before != NO_TRACK] for ids in (after, before)))
    is_whole = is_unique(new) & is_unique(old)
    kept = is_whole | (new == old)
    return inherited(after, new[kept], old[kept], 1 + 2 * is_whole[kept], new_ids)


def is_unique(values: Array) -> Array:
    _, places, counts = np.unique(values, return_inverse=True, return_counts=True)
    return counts[places] == 1


def combined(columns: Iterable[Array]) -> Array:
    """(n,) a number from 0 for each distinct combination of the columns' values."""
    codes = np.zeros(1, np.int64)
    for column in columns:
        distinct, places = np.unique(column, return_inverse=True)
        codes = np.unique(codes * len(distinct) + places, return_inverse=True)[1]
    return codes


def _distinct_pairs(a: Array, b: Array) -> tuple[Array, Array]:
    """(2, pairs), and (n,) which of them each is."""
    cells = combined([a, b])
    firsts = np.unique(cells, return_index=True)[1]
    return np.stack([a[firsts], b[firsts]]), cells


def _predecessors(values: Array) -> Array:
    """(n,) the place of the last equal value before each, or -1."""
    order, found = np.argsort(values, kind="stable"), np.full(len(values), -1)
    same = values[order[1:]] == values[order[:-1]]
    found[order[1:][same]] = order[:-1][same]
    return found


class _Tracks:
    """Tracks that can be cut and joined in the time that it takes to go over their own rows."""

    def __init__(self, boxes: Boxes) -> None:
        self.ids, self._frames = boxes.track.copy(), boxes.frame
        self._centres = to_cxcywh(boxes.xyxy)[:, :2]
        self._rows = {int(boxes.track[rows[0]]): rows for rows in boxes.rows_by_track()}

    def split(self, first: int, last: int, new_id: int) -> None:
        """Between two rows of a track: at its longest gap or jump, and at `last` if it has none."""
        rows, frames = self._rows[track := int(self.ids[last])], self._frames
        rows = rows[(frames[rows] >= frames[first]) & (frames[rows] <= frames[last])]
        jumps = np.hypot(*np.diff(self._centres[rows], axis=0).T)
        gaps = np.diff(frames[rows]) + (jumps > 4 * np.median(jumps) + 2) * jumps / (1 + jumps)
        self._rows[new_id] = rows[:0]
        self._exchange(track, new_id, frames[rows[len(gaps) - gaps[::-1].argmax()]])

    def join(self, first: int, last: int, kept: int) -> None:
        """Moves the row `last` into the track of `first`, and leaves the row `kept` where it is."""
        a, b, frames = int(self.ids[first]), int(self.ids[last]), self._frames
        between = np.arange(max(frames[first], frames[kept]) + 1, frames[last] + 1)
        if frames[self._rows[a][-1]] < frames[self._rows[b][0]]:
            cut = between[0]
        else:
            cut = between[np.hypot(*(self._path(a, between) - self._path(b, between))).argmin()]
        self._exchange(a, b, cut)

    def _path(self, track: int, frames: Array) -> Array:
        rows = self._rows[track]
        return np.stack([np.interp(frames, self._frames[rows], c) for c in self._centres[rows].T])

    def _exchange(self, a: int, b: int, frame: int) -> None:
        (head_a, tail_a), (head_b, tail_b) = (
            np.split(rows, [np.searchsorted(self._frames[rows], frame)])
            for rows in (self._rows[a], self._rows[b])
        )
        self._rows[a], self._rows[b] = np.append(head_a, tail_b), np.append(head_b, tail_a)
        self.ids[tail_b], self.ids[tail_a] = a, b
