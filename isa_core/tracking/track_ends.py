"""Tracks whose detections run right up to a reviewed frame that does not have them."""

from collections import defaultdict
from collections.abc import Callable

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import at_edge
from isa_core.matching import match

_NEAR = 2
"""Frames."""
_SAME_OBJECT = 0.2
"""IoU, across the reviewed frame."""


def near_a_key(is_key: Array) -> Array:
    """(frames,) where an object that a person left out should have been seen by them."""
    return np.convolve(is_key, np.ones(2 * _NEAR + 1))[_NEAR:-_NEAR] > 0


def join_overlooked(boxes: Boxes, is_key: Array, scan_of: Callable[[int], FrameFeatures]) -> Boxes:
    """An object that people boxed before and after a reviewed frame, and that is detected up to
    it from both sides, was overlooked there. It stays one track, and that frame stays as it is.

    Not so at the image's edge, where one object may leave as another comes in.
    """
    keys = np.flatnonzero(is_key)
    ends: dict[int, list[int]] = defaultdict(list)
    starts: dict[int, list[int]] = defaultdict(list)
    for rows in boxes.rows_by_track():
        first, last = boxes.frame[rows[[0, -1]]]
        before, after = np.searchsorted(keys, [first, last + 1])
        if before and not is_key[first] and first - keys[before - 1] <= _NEAR:
            starts[before - 1].append(rows[0])
        if after < len(keys) and not is_key[last] and keys[after] - last <= _NEAR:
            ends[after].append(rows[-1])
    tracks = np.arange(boxes.track.max(initial=0) + 1)
    for key in sorted(ends.keys() & starts.keys()):
        ending, starting = boxes[ends[key]], boxes[starts[key]]
        leaving = at_edge(ending.xyxy, scan_of(int(ending.frame[0])).view).any(axis=1)
        ending = ending[np.flatnonzero(~leaving)]
        rows, columns = match(ending, starting, _SAME_OBJECT)
        tracks[starting.track[columns]] = tracks[ending.track[rows]]
    return boxes.but(track=tracks[boxes.track])


def end_halfway(boxes: Boxes, is_key: Array) -> Boxes:
    """Such detections cannot tell where the object began or ended for the annotator. Halfway
    from its nearest reviewed box is the guess that errs least."""
    kept, padded = np.ones(len(boxes), bool), np.pad(is_key, 1)
    for rows in boxes.rows_by_track():
        frames = boxes.frame[rows]
        known = frames[is_key[frames]]
        if not len(known):  # untangling has left it none
            continue
        if padded[frames[0]]:
            kept[rows] &= 2 * frames >= frames[0] - 1 + known[0]
        if padded[frames[-1] + 2]:
            kept[rows] &= 2 * frames <= frames[-1] + 1 + known[-1]
    return boxes[kept]
