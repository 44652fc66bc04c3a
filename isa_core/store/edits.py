"""A person's edits to a frame's proposals. Ids are unreliable, so boxes match by overlap."""

from dataclasses import astuple, dataclass

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.matching import assign_near, match, unmatched_rows

ROUNDING = 1.5
"""Pixels. Editors round and clamp corners, so a shift of about one is not an edit."""
EXACT = 1e-6

_MOVED_BOX_IOU = 0.3


@dataclass(frozen=True)
class Edits:
    added: int = 0
    moved: int = 0
    relabelled: int = 0
    deleted: int = 0

    def __add__(self, other: "Edits") -> "Edits":
        return Edits(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


def unmoved(before: Boxes, after: Boxes, slack: float = ROUNDING) -> tuple[Array, Array]:
    """Rows of `before` and `after` whose corners agree, by preference those of one class."""

    def gain(rows: Array, columns: Array) -> Array:
        close = np.abs(before.xyxy[rows] - after.xyxy[columns]).max(axis=-1) <= slack
        return close * (2.0 + (_kinds(before)[rows] == _kinds(after)[columns]))

    return assign_near(before.xyxy, after.xyxy, 2 * slack, gain)


def same(a: Boxes, b: Boxes, slack: float = ROUNDING) -> bool:
    return _pair_all(a, b, slack) is not None


def unchanged(before: Boxes, after: Boxes, slack: float = ROUNDING) -> bool:
    """The same boxes, and the same track ids too, as far as `after` has any."""
    pairs = _pair_all(before, after, slack)
    if pairs is None:
        return False
    rows, columns = pairs
    tracks = after.track[columns]
    return bool(((tracks == NO_TRACK) | (tracks == before.track[rows])).all())


def count_edits(before: Boxes, after: Boxes) -> Edits:
    rows, columns = unmoved(before, after)
    relabelled = (_kinds(before)[rows] != _kinds(after)[columns]).sum()
    gone, new = (
        before[unmatched_rows(len(before), rows)],
        after[unmatched_rows(len(after), columns)],
    )
    moved = len(follow(gone, new)[0])
    return Edits(len(new) - moved, moved, int(relabelled), len(gone) - moved)


def follow(before: Boxes, after: Boxes) -> tuple[Array, Array]:
    """Rows of `before` and `after` that are one box, moved or not."""
    return match(before, after, _MOVED_BOX_IOU, same_class=False)


def _pair_all(a: Boxes, b: Boxes, slack: float) -> tuple[Array, Array] | None:
    """Rows of both, if every box has an equal in the other."""
    if len(a) != len(b) or (np.abs(np.sort(a.xyxy, 0) - np.sort(b.xyxy, 0)) > slack).any():
        return None
    if (np.abs(a.xyxy - b.xyxy) <= slack).all() and np.array_equal(_kinds(a), _kinds(b)):
        return np.arange(len(a)), np.arange(len(a))  # most editors keep the order
    rows, columns = unmoved(a, b, slack)
    alike = len(rows) == len(a) and np.array_equal(_kinds(a)[rows], _kinds(b)[columns])
    return (rows, columns) if alike else None


def _kinds(boxes: Boxes) -> Array:
    return 2 * boxes.label + boxes.ignore
