"""Explaining the frames between two reviewed ones: who is who, and where each object went."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import largest_iou, to_cxcywh
from isa_core.matching import others
from isa_core.propagation.goals import Goals
from isa_core.propagation.pairing import pair
from isa_core.propagation.paths import SKIPPED, Paths, Stretch, best_paths, pace
from isa_core.tracking.appearance import Sightings

_COVERED = 0.5
_MEMORY = 0.5
"""The share of an object's looks that it carries over, since it may be hidden in a key frame."""


class KeyFrame(NamedTuple):
    objects: Sightings
    """With `frame` and `track` set."""
    velocity: Array
    """(n, 2) pixels a frame since the key frame before, or 0 for an object that is new."""


def explain(
    first: KeyFrame, between: Sequence[Sightings], last: Sightings, goals: Goals, sure: float
) -> tuple[KeyFrame, Boxes]:
    """`last` with the identities that carry over from `first`, and the detections that belong
    to the objects of either. Their `frame` counts from the first frame between.

    At a shot's ends, `first` or `last` has no objects.
    """
    start = first.objects
    stretch = Stretch(between, pace([start, *between, last], sure))
    rows, columns, paths = pair(start, first.velocity, stretch, last, goals)
    paired = _detections(paths, stretch, start.boxes.track[rows])

    # An object at one end only follows its detections for as long as they last.
    leaving, arriving = start[others(len(start), rows)], last[others(len(last), columns)]
    free = Stretch(unexplained(between, paired), stretch.pace)
    forward = _detections(best_paths(leaving, free), free, leaving.boxes.track)
    free = Stretch(unexplained(free.frames, forward), stretch.pace).backwards()
    backward = _detections(best_paths(arriving, free), free, arriving.boxes.track)
    backward = backward.but(frame=len(between) - 1 - backward.frame)

    tracks, looks, velocity = last.boxes.track.copy(), last.looks.copy(), np.zeros((len(last), 2))
    tracks[columns] = start.boxes.track[rows]
    looks[columns] += _MEMORY * (start.looks[rows] - looks[columns])
    moves = to_cxcywh(last.boxes.xyxy[columns]) - to_cxcywh(start.boxes.xyxy[rows])
    velocity[columns] = moves[:, :2] / (len(between) + 1)
    identified = KeyFrame(Sightings(last.boxes.but(track=tracks), looks, last.flow), velocity)
    return identified, Boxes.concat([paired, forward, backward])


def unexplained(frames: Sequence[Sightings], known: Boxes) -> list[Sightings]:
    """The detections that no box of `known` accounts for."""
    return [
        seen[largest_iou(seen.boxes.xyxy, boxes.xyxy) <= _COVERED]
        for seen, boxes in zip(frames, known.by_frame(len(frames)), strict=True)
    ]


def _detections(paths: Paths, stretch: Stretch, tracks: Array) -> Boxes:
    """The paths' boxes. One that two paths claim goes to the one it adds more to."""
    found = []
    for step, seen in enumerate(stretch.frames):
        claims = np.argsort(-paths.gains[:, step], kind="stable")
        claims = claims[paths.rows[claims, step] != SKIPPED]
        rows, winners = np.unique(paths.rows[claims, step], return_index=True)
        found.append(seen.boxes[rows].but(frame=step, track=tracks[claims[winners]]))
    return Boxes.concat(found)
