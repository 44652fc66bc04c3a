"""The box type that flows through the whole program."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import pairwise
from operator import attrgetter
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

Array = NDArray[Any]

NO_TRACK = -1
ACCEPTED_WEIGHT = 0.4
"""Loss weight of a proposal that a person left unchanged, whose corners are only close enough."""


@dataclass(frozen=True, eq=False)
class Boxes:
    """Parallel arrays with one row per box. Build one with `Boxes.of`."""

    xyxy: Array
    """(n, 4) corners x1 y1 x2 y2, in pixels of the upright source frame."""
    label: Array
    """(n,) position in the list of class names."""
    score: Array
    """(n,) confidence from 0 to 1."""
    track: Array
    """(n,) identity, or `NO_TRACK`."""
    frame: Array
    """(n,) frame index within the clip, where the boxes span several frames."""
    ignore: Array
    """(n,) true for a region that is neither object nor background (COCO's `iscrowd`)."""
    weight: Array
    """(n,) how exact a reviewed or training box's corners are: 1 if a person drew them. In a
    training set, an ignore region of weight 0 applies to its own class alone."""
    attributes: Array
    """(n,) each a JSON object as text, or empty. See `exchange.attributes`."""

    @classmethod
    def of(
        cls,
        xyxy: ArrayLike = (),
        label: ArrayLike = 0,
        score: ArrayLike = 1.0,
        track: ArrayLike = NO_TRACK,
        frame: ArrayLike = 0,
        ignore: ArrayLike = False,
        weight: ArrayLike = 1.0,
        attributes: ArrayLike = "",
    ) -> Boxes:
        """A single value stands for every row. With no arguments: no boxes."""
        corners = np.array(xyxy, dtype=np.float64).reshape(-1, 4)
        count = len(corners)
        return cls(
            corners,
            np.full(count, label, np.int64),
            np.full(count, score, np.float64),
            np.full(count, track, np.int64),
            np.full(count, frame, np.int64),
            np.full(count, ignore, np.bool_),
            np.full(count, weight, np.float64),
            np.full(count, np.asarray(attributes, object)),
        )

    @classmethod
    def concat(cls, parts: Iterable[Boxes]) -> Boxes:
        return cls(*map(np.concatenate, zip(*map(_columns, [cls.of(), *parts]), strict=True)))

    @classmethod
    def of_frames(cls, frames: Mapping[int, Boxes]) -> Boxes:
        """In frame order, with `frame` set to each one's key."""
        positions = sorted(frames)
        boxes = cls.concat(frames[at] for at in positions)
        return boxes.but(frame=np.repeat(positions, [len(frames[at]) for at in positions]))

    def __len__(self) -> int:
        return len(self.xyxy)

    def __getitem__(self, rows: Array | slice | list[int]) -> Boxes:
        return Boxes(*[column[rows] for column in _columns(self)])

    def but(self, **columns: ArrayLike) -> Boxes:
        """A copy with these columns replaced. A single value stands for every row."""
        return Boxes(**vars(self) | {k: np.full_like(vars(self)[k], v) for k, v in columns.items()})

    @property
    def objects(self) -> Boxes:
        """The boxes that are not ignore regions."""
        return self[~self.ignore]

    @property
    def unreviewed_classes(self) -> Array:
        """Of a frame in a training set: those that have an ignore region of their own."""
        return self.label[self.ignore & (self.weight == 0)]

    def ignores(self, labels: Array) -> Array:
        """(labels, n) true where the row is an ignore region for that class."""
        return self.ignore & ((self.weight > 0) | (self.label == labels[:, None]))

    def in_frame_order(self) -> Boxes:
        """Keeps the order within a frame."""
        return self[np.argsort(self.frame, kind="stable")]

    def by_frame(self, frames: int) -> list[Boxes]:
        """One entry for each frame from 0 to `frames - 1`, keeping the order within a frame."""
        ordered = self.in_frame_order()
        edges = np.searchsorted(ordered.frame, np.arange(frames + 1))
        return [ordered[start:stop] for start, stop in pairwise(edges)]

    def on_frames(self, frames: Sequence[int]) -> dict[int, Boxes]:
        """Like `by_frame`, for boxes that are in frame order."""
        starts, stops = (np.searchsorted(self.frame, frames, side) for side in ("left", "right"))
        return {at: self[a:b] for at, a, b in zip(frames, starts, stops, strict=True)}

    def rows_by_frame(self) -> list[Array]:
        """The row numbers of each frame that has any, in frame order."""
        return _runs(np.argsort(self.frame, kind="stable"), self.frame)

    def rows_by_track(self) -> list[Array]:
        """The row numbers of each track, in frame order."""
        return _runs(np.lexsort((self.frame, self.track)), self.track)

    def moved(self, by: Array) -> Boxes:
        """`by` is added to the corners."""
        return self.but(xyxy=self.xyxy + by)

    def clipped(self, width: float, height: float) -> Boxes:
        """Cut to the image. Boxes with nothing left inside it are dropped."""
        xyxy = self.xyxy.clip(0, [width, height, width, height])
        return self.but(xyxy=xyxy)[(xyxy[:, 2:] - xyxy[:, :2]).min(axis=1) > 0]


def _runs(order: Array, column: Array) -> list[Array]:
    return np.split(order, np.flatnonzero(np.diff(column[order])) + 1) if len(order) else []


_columns = attrgetter(*(field.name for field in fields(Boxes)))
