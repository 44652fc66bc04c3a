"""Undoing swaps of identity where two objects meet.

While they overlap, each box shows some of both, so looks mislead just where they are needed. The
frames before and after the meeting, where each object is in the clear, tell who went where.
"""

from collections import defaultdict
from collections.abc import Callable, Iterator, Set

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import crowding, iou, neighbourhoods, to_state, unit
from isa_core.tracking.appearance import COLOURS, embed_boxes
from isa_core.tracking.smoothing import split_tracks, straight

_MEETING = 0.1
"""IoU."""
_CLEAR = 0.15
"""The share of a box that may lie in another, for its looks to count."""
_PAUSE = 3
"""Frames apart, after which it is another meeting."""
_LOOKED_AT = 20
_PACED = 6
"""Boxes on each side of a meeting that give an object's looks, and its velocity."""
_CONVINCED = 0.15
"""How far below 0 the `_continuity` must be."""


def fix_id_switches(
    boxes: Boxes, scan_of: Callable[[int], FrameFeatures], fixed: Set[int]
) -> Boxes:
    """The same boxes, with some tracks' tails exchanged. `fixed` tracks stay as they are."""
    if not len(boxes):
        return boxes
    boxes = boxes[np.argsort(boxes.frame, kind="stable")]
    lines = Boxes.concat(map(straight, split_tracks(boxes)))
    whole = lines.by_frame(boxes.frame[-1] + 1)
    embeddings, clear = [], []
    for rows in boxes.rows_by_frame():
        seen, every = boxes[rows], whole[boxes.frame[rows[0]]]
        embeddings.append(embed_boxes(scan_of(int(seen.frame[0])), seen).embeddings)
        clear.append(crowding(every.xyxy)[np.searchsorted(every.track, seen.track)] < _CLEAR)
    every_look, is_clear = np.concatenate(embeddings), np.concatenate(clear)

    # A key of `tails` is a track as it was given. Its value is the track that it is now part of.
    members = {int(boxes.track[rows[0]]): rows for rows in boxes.rows_by_track()}
    tails = {track: track for track in members}
    for closest, first, last, *pair in sorted(_meetings(whole)):
        if fixed & set(pair):
            continue
        a, b = (tails[track] for track in pair)
        sides = [
            side
            for rows in (members[a], members[b])
            for side in (rows[boxes.frame[rows] < first][::-1], rows[boxes.frame[rows] > last])
        ]
        if _continuity(boxes, every_look, is_clear, sides) < -_CONVINCED:
            at_a, at_b = (np.searchsorted(boxes.frame[members[t]], closest) for t in (a, b))
            members[a], members[b] = (
                np.concatenate([members[a][:at_a], members[b][at_b:]]),
                np.concatenate([members[b][:at_b], members[a][at_a:]]),
            )
            tails[pair[0]], tails[pair[1]] = b, a
    return Boxes.concat(boxes[rows].but(track=track) for track, rows in members.items())


def _meetings(frames: list[Boxes]) -> Iterator[tuple[int, int, int, int, int]]:
    """The frame of the largest overlap, the first and the last frame, and the two tracks."""
    overlaps: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for frame, boxes in enumerate(frames):
        for rows, near in neighbourhoods(boxes.xyxy, boxes.xyxy):
            own, others = boxes[rows], boxes[near]
            rivals = (own.label[:, None] == others.label) & (rows[:, None] < near)
            overlap = iou(own.xyxy, others.xyxy) * rivals
            for a, b in zip(*np.nonzero(overlap > _MEETING), strict=True):
                overlaps[int(own.track[a]), int(others.track[b])][frame] = overlap[a, b]
    for pair, by_frame in overlaps.items():
        met = np.array(list(by_frame))
        for run in np.split(met, np.flatnonzero(np.diff(met) > _PAUSE) + 1):
            yield max(run.tolist(), key=by_frame.__getitem__), run[0], run[-1], *pair


def _continuity(boxes: Boxes, embeddings: Array, clear: Array, sides: list[Array]) -> float:
    """Above 0 if two tracks differ after a meeting as they did before it, and below if they have
    changed places. `sides` are the rows of one before and after it, then the other's, nearest
    first."""
    shown = [rows[clear[rows]][:_LOOKED_AT] for rows in sides]
    if min(map(len, shown)) < 2:
        return 0.0
    means = np.stack([embeddings[rows].mean(axis=0, dtype=np.float32) for rows in shown])
    velocities = np.stack([_velocity(boxes[rows[:_PACED]]) for rows in sides])
    return (
        _agreement(means[:, :-COLOURS], 0.1)
        + 0.5 * _agreement(means[:, -COLOURS:], 0.2)
        + 0.5 * _agreement(velocities, 0.01)
    )


def _velocity(boxes: Boxes) -> Array:
    """In box sizes a frame."""
    state = to_state(boxes.xyxy)
    return (state[-1, :2] - state[0, :2]) / unit(state[0]) / (boxes.frame[-1] - boxes.frame[0])


def _agreement(four: Array, noise: float) -> float:
    """The cosine between the two objects' differences before and after. It fades to 0 where
    their squares are as small as `noise`."""
    before, after = four[:2] - four[2:]
    return float(before @ after / np.sqrt((before @ before + noise) * (after @ after + noise)))
