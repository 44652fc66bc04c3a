"""Steering the pairing of objects by the track ids that people gave them."""

from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import to_cxcywh


class Goals(NamedTuple):
    """For the objects of one reviewed frame, on their way to the next."""

    same: Array
    """(first, last) true where a person said that the two are one object."""
    move: Array
    """(first, 2) pixels on the straight way to where a person saw it later, or NaN."""


class Hints:
    """Reviewed boxes with one track number are one object, in a person's view.

    A person sees only one round, and other rounds' frames lie between its frames. So a hint is
    carried along the track until it reaches the box that it names.
    """

    def __init__(self, reviewed: Mapping[int, Boxes]) -> None:
        self._reviewed = reviewed
        self._next: dict[tuple[int, int], tuple[int, int]] = {}
        """From a box's frame and row to those of the next box with its number."""
        self._pending: dict[int, list[tuple[int, int]]] = defaultdict(list)
        latest: dict[int, tuple[int, int]] = {}
        for frame in sorted(reviewed):
            for row, number in enumerate(reviewed[frame].objects.track.tolist()):
                if number in latest:
                    self._next[latest[number]] = frame, row
                if number != NO_TRACK:
                    latest[number] = frame, row

    def goals(self, first: Boxes, start: int, stop: int, arrivals: int) -> Goals:
        """Call it for each interval in order. `first` has the engine's own track ids."""
        goals = Goals(np.zeros((len(first), arrivals), bool), np.full((len(first), 2), np.nan))
        for row, track in enumerate(first.track.tolist()):
            if (start, row) in self._next:
                self._pending[track].append(self._next[start, row])
            ahead = [goal for goal in self._pending.get(track, ()) if goal[0] >= stop]
            if ahead:
                self._pending[track] = ahead
                frame, column = min(ahead)
                ends = np.stack([first.xyxy[row], self._reviewed[frame].objects.xyxy[column]])
                way = np.diff(to_cxcywh(ends)[:, :2], axis=0)[0]
                goals.move[row] = way * (stop - start) / (frame - start)
                if frame == stop:
                    goals.same[row, column] = True
        return goals
