"""Explaining the frames between two reviewed ones: who is who, and where each object went."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import largest_iou, to_cxcywh
from isa_core.matching import others
from isa_core.tracking.appearance import Detections
from isa_core.tracking.association import Goals, pair
from isa_core.tracking.beam_search import SKIPPED, KeyFrameInterval, Paths, best_paths, pace

_COVERED = 0.5
_MEMORY = 0.5
"""The share of an object's looks that it carries over, since it may be hidden in a key frame."""


class KeyFrame(NamedTuple):
    objects: Detections
    """With `frame` and `track` set."""
    velocity: Array
    """(n, 2) pixels a frame since the key frame before, or 0 for an object that is new."""


def explain(
    first: KeyFrame, between: Sequence[Detections], last: Detections, goals: Goals, sure: float
) -> tuple[KeyFrame, Boxes]:
    """`last` with the identities that carry over from `first`, and the detections that belong
    to the objects of either. Their `frame` counts from the first frame between.

    At a shot's ends, `first` or `last` has no objects.
    """
    start = first.objects
    stretch = KeyFrameInterval(between, pace([start, *between, last], sure))
    rows, columns, paths = pair(start, first.velocity, stretch, last, goals)
    paired = _detections(paths, stretch, start.boxes.track[rows])

    # An object at one end only follows its detections for as long as they last.
    leaving, arriving = start[others(len(start), rows)], last[others(len(last), columns)]
    free = KeyFrameInterval(unexplained(between, paired), stretch.pace)
    forward = _detections(best_paths(leaving, free), free, leaving.boxes.track)
    free = KeyFrameInterval(unexplained(free.frames, forward), stretch.pace).backwards()
    backward = _detections(best_paths(arriving, free), free, arriving.boxes.track)
    backward = backward.but(frame=len(between) - 1 - backward.frame)

    tracks, embeddings, velocity = (
        last.boxes.track.copy(),
        last.embeddings.copy(),
        np.zeros((len(last), 2)),
    )
    tracks[columns] = start.boxes.track[rows]
    embeddings[columns] += _MEMORY * (start.embeddings[rows] - embeddings[columns])
    moves = to_cxcywh(last.boxes.xyxy[columns]) - to_cxcywh(start.boxes.xyxy[rows])
    velocity[columns] = moves[:, :2] / (len(between) + 1)
    identified = KeyFrame(Detections(last.boxes.but(track=tracks), embeddings, last.flow), velocity)
    return identified, Boxes.concat([paired, forward, backward])


def unexplained(frames: Sequence[Detections], known: Boxes) -> list[Detections]:
    """The detections that no box of `known` accounts for."""
    return [
        seen[largest_iou(seen.boxes.xyxy, boxes.xyxy) <= _COVERED]
        for seen, boxes in zip(frames, known.by_frame(len(frames)), strict=True)
    ]


def _detections(paths: Paths, stretch: KeyFrameInterval, tracks: Array) -> Boxes:
    """The paths' boxes. One that two paths claim goes to the one it adds more to."""
    found = []
    for step, seen in enumerate(stretch.frames):
        claims = np.argsort(-paths.gains[:, step], kind="stable")
        claims = claims[paths.rows[claims, step] != SKIPPED]
        rows, winners = np.unique(paths.rows[claims, step], return_index=True)
        found.append(seen.boxes[rows].but(frame=step, track=tracks[claims[winners]]))
    return Boxes.concat(found)
