"""Making tracks agree with the track ids that people gave their boxes."""

from itertools import pairwise

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import to_cxcywh


def follow_hints(boxes: Boxes, hints: Array) -> Boxes:
    """Boxes with the same one of the (n,) `hints` end up in one track. Where two are in different
    tracks, those exchange their later parts, at the frame between where they are nearest."""
    tracks, centres = boxes.track.copy(), to_cxcywh(boxes.xyxy)[:, :2]
    hinted = np.flatnonzero(hints != NO_TRACK)
    chains = (hinted[rows] for rows in boxes[hinted].but(track=hints[hinted]).rows_by_track())
    pairs = [pair for rows in chains for pair in pairwise(rows)]
    for first, last in sorted(pairs, key=lambda pair: boxes.frame[pair[1]]):
        if tracks[first] == tracks[last] or boxes.label[first] != boxes.label[last]:
            continue
        own, other = (np.flatnonzero(tracks == tracks[row]) for row in (first, last))
        bound = boxes.frame[other[(hints[other] != NO_TRACK)]]
        start = max(boxes.frame[first], bound[bound < boxes.frame[last]].max(initial=0))
        frames = np.arange(start + 1, boxes.frame[last] + 1)
        a, b = (_path(boxes.frame[rows], centres[rows], frames) for rows in (own, other))
        cut = frames[np.hypot(*(a - b)).argmin()]
        ids = tracks[last], tracks[first]
        tracks[own[boxes.frame[own] >= cut]], tracks[other[boxes.frame[other] >= cut]] = ids
    return boxes.but(track=tracks)


def _path(known: Array, centres: Array, frames: Array) -> Array:
    order = np.argsort(known)
    return np.stack([np.interp(frames, known[order], column) for column in centres[order].T])
