"""From the labels of each stretch to those of whole clips."""

from collections.abc import Iterable

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.matching import match
from isa_core.media.clip import Chunk

_SAME_OBJECT = 0.3


def join_chunks(parts: Iterable[tuple[Chunk, Boxes]], clips: int) -> list[Boxes]:
    """For each clip, in frame order, with track ids that count through the session.

    The parts are in order. Each also has the first frame of the next, where their tracks meet.
    """
    joined: list[list[Boxes]] = [[] for _ in range(clips)]
    numbered, seam, handed_over = 0, None, Boxes.of()
    for (clip, frames), boxes in parts:
        if (boxes.track != NO_TRACK).any():
            tracks = np.full(boxes.track.max() + 1, NO_TRACK)
            if seam == (clip, frames.start):
                first = boxes[boxes.frame == frames.start]
                rows, columns = match(handed_over, first, _SAME_OBJECT)
                tracks[first.track[columns]] = handed_over.track[rows]
            new = 1 + np.flatnonzero(tracks[1:] == NO_TRACK)
            tracks[new] = numbered + 1 + np.arange(len(new))
            boxes, numbered = boxes.but(track=tracks[boxes.track]), numbered + len(new)
        seam, handed_over = (clip, frames.stop), boxes[boxes.frame == frames.stop]
        joined[clip].append(boxes[boxes.frame < frames.stop])
    return list(map(Boxes.concat, joined))
