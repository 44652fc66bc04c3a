"""Track ids for the boxes on reviewed frames, also before the engine has tracked them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.matching import match

_SAME_OBJECT_IOU = 0.3


def identify(
    own: Boxes, model: Boxes, files: Mapping[int, str], new_tracks: Iterator[int]
) -> Boxes:
    """`own` boxes with the ids of the `model`'s on the same frames. Both are in frame order.

    `files` names the imported file of each frame whose own ids take precedence over the model's.
    Any other box continues the one that it overlaps on the frame before, or starts a track.
    """
    frames = [rows[~own.ignore[rows]] for rows in own.rows_by_frame()]
    tracks = np.full(len(own), NO_TRACK)
    model_frames = model.on_frames(np.unique(own.frame).tolist()).values()
    for rows, here in zip(frames, model_frames, strict=True):
        found, columns = match(own[rows], here, _SAME_OBJECT_IOU)
        tracks[rows[found]] = here.track[columns]
    tracks = _with_stated(own, tracks, _stated_tracks(own, files), new_tracks)
    loose, follows = tracks == NO_TRACK, np.arange(len(own))
    before = np.zeros(0, int)
    for rows in (rows[loose[rows]] for rows in frames):
        if len(rows) and len(before) and own.frame[rows[0]] == own.frame[before[0]] + 1:
            found, columns = match(own[rows], own[before], _SAME_OBJECT_IOU)
            follows[rows[found]] = before[columns]
        before = rows
    for row in np.flatnonzero(loose):
        tracks[row] = next(new_tracks) if follows[row] == row else tracks[follows[row]]
    return own.but(track=tracks)


def _stated_tracks(own: Boxes, files: Mapping[int, str]) -> list[list[int]]:
    """The rows of each id that a file gives on several frames, and once on each."""
    found: dict[tuple[str, int, int], dict[int, list[int]]] = defaultdict(lambda: defaultdict(list))
    stated = np.isin(own.frame, list(files)) & (own.track != NO_TRACK) & ~own.ignore
    columns = np.arange(len(own)), own.frame, own.track, own.label
    for row, frame, track, label in np.column_stack(columns)[stated].tolist():
        found[files[frame], track, label][frame].append(row)
    single = ([rows[0] for rows in frames.values() if len(rows) == 1] for frames in found.values())
    return [rows for rows in single if len(rows) > 1]


def _with_stated(
    own: Boxes, matched: Array, stated: list[list[int]], new_tracks: Iterator[int]
) -> Array:
    """Each stated track takes the id that most of its boxes have `matched`, if that is free."""
    tracks, taken, places = matched.copy(), {NO_TRACK}, set[tuple[int, int]]()
    for rows in stated:
        votes = Counter(track for track in matched[rows].tolist() if track not in taken)
        track = votes.most_common(1)[0][0] if votes else next(new_tracks)
        tracks[rows] = track
        taken.add(track)
        places.update((frame, track) for frame in own.frame[rows].tolist())
    others = np.isin(tracks, list(taken - {NO_TRACK}))
    others[[row for rows in stated for row in rows]] = False
    for row in np.flatnonzero(others):
        if (own.frame[row], tracks[row]) in places:  # an id is never twice on one frame
            tracks[row] = NO_TRACK
    return tracks
