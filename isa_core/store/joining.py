"""Joining the labels of chunks into those of whole clips."""

from collections.abc import Iterable

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.matching import match
from isa_core.media.clip import Chunk

_SAME_OBJECT_IOU = 0.3


def join_chunks(parts: Iterable[tuple[Chunk, Boxes]], clips: int) -> list[Boxes]:
    """For each clip, in frame order, with track ids that count through the session.

    The parts are in order. Each also has the first frame of the next, where their tracks meet.
    """
    joined: list[list[Boxes]] = [[] for _ in range(clips)]
    numbered, boundary, shared = 0, None, Boxes.of()
    for (clip, frames), boxes in parts:
        if (boxes.track != NO_TRACK).any():
            tracks = np.full(boxes.track.max() + 1, NO_TRACK)
            if boundary == (clip, frames.start):
                first = boxes[boxes.frame == frames.start]
                rows, columns = match(shared, first, _SAME_OBJECT_IOU)
                tracks[first.track[columns]] = shared.track[rows]
            new = 1 + np.flatnonzero(tracks[1:] == NO_TRACK)
            tracks[new] = numbered + 1 + np.arange(len(new))
            boxes, numbered = boxes.but(track=tracks[boxes.track]), numbered + len(new)
        boundary, shared = (clip, frames.stop), boxes[boxes.frame == frames.stop]
        joined[clip].append(boxes[boxes.frame < frames.stop])
    return list(map(Boxes.concat, joined))
