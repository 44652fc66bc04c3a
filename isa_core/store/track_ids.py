"""The ids of the session's tracks, which last from one labelling to the next.

The model's boxes have stored ids. A track that only people's boxes make up, or that people have
split off, has a provisional id until the engine next stores labels.
"""

from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.identities import bind, inherited, restored
from isa_core.matching import match_frames
from isa_core.store.track_hints import Identities

UNNUMBERED = 2**40
"""From here up, tracks are told apart until they get their ids."""
_NEAR_IOU, _SAME_IOU = 0.3, 0.5
_MAX_CHOSEN_ID = 10**6
_MAX_VOTERS = 100_000


def identify(own: Boxes, model: Boxes, new_tracks: Iterator[int]) -> Boxes:
    """`own` boxes with the ids of the `model`'s on the same frames. Both are in frame order. Any
    other box continues the one that it overlaps on the frame before, or starts a track."""
    tracks, objects = np.full(len(own), NO_TRACK), np.flatnonzero(~own.ignore)
    rows, columns = match_frames(own[objects], model, _NEAR_IOU)
    tracks[objects[rows]] = model.track[columns]
    loose, follows = objects[tracks[objects] == NO_TRACK], np.arange(len(own))
    rows, columns = match_frames(own[loose], own[loose].but(frame=own.frame[loose] + 1), _NEAR_IOU)
    follows[loose[rows]] = loose[columns]
    for row in loose.tolist():
        tracks[row] = next(new_tracks) if follows[row] == row else tracks[follows[row]]
    return own.but(track=tracks)


def as_stated(boxes: Boxes, stated: Sequence[Identities], new_tracks: Iterator[int]) -> Boxes:
    """One clip's boxes, in frame order, with the tracks that people have said they are in."""
    before = boxes.track
    for one in stated:
        rows, columns = find(boxes, one.boxes)
        tracks = bind(boxes, rows, one.groups[columns], new_tracks)
        boxes = boxes if tracks is boxes.track else boxes.but(track=tracks)
    return boxes.but(track=restored(boxes.track, before, new_tracks)) if stated else boxes


def numbered(labels: list[Boxes], stated: Sequence[Identities], highest: int) -> list[Boxes]:
    """Each clip's boxes, with ids for the `UNNUMBERED` tracks: the one that a person gave it if
    that was never used, and otherwise the next after the `highest`."""
    ids: dict[int, int] = {}
    for one in stated:
        if (boxes := labels[one.clip]).track.max(initial=0) >= UNNUMBERED:
            rows, columns = find(boxes, one.boxes)
            pairs = zip(boxes.track[rows].tolist(), one.boxes.track[columns].tolist(), strict=True)
            taken = set(ids.values())
            for track, chosen in dict.fromkeys(pairs):
                if (
                    track >= UNNUMBERED
                    and highest < chosen <= _MAX_CHOSEN_ID
                    and chosen not in taken
                ):
                    taken.add(ids.setdefault(track, chosen))
    unused, result = count(max([highest, *ids.values()]) + 1), []
    for boxes in labels:
        tracks, is_new = boxes.track.copy(), boxes.track >= UNNUMBERED
        ids |= {t: next(unused) for t in dict.fromkeys(tracks[is_new].tolist()) if t not in ids}
        tracks[is_new] = list(map(ids.__getitem__, tracks[is_new].tolist()))
        result.append(boxes.but(track=tracks) if is_new.any() else boxes)
    return result


def carried_over(new: Boxes, old: Boxes, favoured: Boxes, new_ids: Iterator[int]) -> Array:
    """(n,) ids for one clip's `new` tracks: each that of the `old` track with which it shares most
    boxes. A track with any of the `favoured` boxes gets their id."""
    if not (new.track != NO_TRACK).any():
        return new.track
    stride = 1 + len(new) // _MAX_VOTERS
    sample = new[np.sort(np.concatenate([rows[::stride] for rows in new.rows_by_track()]))]
    parts = []
    for boxes, earlier, weight in ((sample, old, 1), (new, favoured, len(new))):
        rows, columns = find(boxes, earlier[earlier.track != NO_TRACK])
        votes = earlier.track[earlier.track != NO_TRACK][columns]
        parts.append(np.stack([boxes.track[rows], votes, np.full(len(rows), weight)]))
    voters, votes, weights = np.hstack(parts)
    return inherited(new.track, voters, votes, weights, new_ids)


def find(boxes: Boxes, wanted: Boxes) -> tuple[Array, Array]:
    """Rows of the tracked `boxes` and of `wanted` that are one object on one frame."""
    near = np.flatnonzero(np.isin(boxes.frame, wanted.frame) & (boxes.track != NO_TRACK))
    rows, columns = match_frames(boxes[near], wanted, _SAME_IOU, same_class=False)
    return near[rows], columns
