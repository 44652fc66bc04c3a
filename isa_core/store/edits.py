"""A person's edits to a frame's proposals. Ids are unreliable, so boxes match by overlap."""

from dataclasses import astuple, dataclass

import numpy as np

from exchange.attributes import meaning
from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import share_inside
from isa_core.matching import assign_near, match, unmatched_rows

ROUNDING = 1.5
"""Pixels. Editors round and clamp corners, so a shift of about one is not an edit."""
EXACT = 1e-6

MOVED_BOX_IOU = 0.3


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
    """The same boxes, and the same attributes too if both have any."""
    pairs = pair_all(a, b, slack)
    if pairs is None or not (a.attributes.any() and b.attributes.any()):
        return pairs is not None
    return same_attributes(a.attributes[pairs[0]], b.attributes[pairs[1]])


def unchanged(before: Boxes, after: Boxes, slack: float = ROUNDING) -> bool:
    """The same boxes, and the same track ids and attributes too, as far as `after` has any."""
    pairs = pair_all(before, after, slack)
    if pairs is None:
        return False
    rows, columns = pairs
    tracks, attributes = after.track[columns], after.attributes[columns]
    if attributes.any() and not same_attributes(before.attributes[rows], attributes):
        return False
    return bool(((tracks == NO_TRACK) | (tracks == before.track[rows])).all())


def same_attributes(a: Array, b: Array) -> bool:
    return list(map(meaning, a)) == list(map(meaning, b))


def count_edits(before: Boxes, after: Boxes) -> Edits:
    """Drawing an ignore region is no edit, nor is deleting the boxes in it."""
    regions, before, after = after.xyxy[after.ignore], before.objects, after.objects
    rows, columns = unmoved(before, after)
    relabelled = (_kinds(before)[rows] != _kinds(after)[columns]).sum()
    gone, new = (
        before[unmatched_rows(len(before), rows)],
        after[unmatched_rows(len(after), columns)],
    )
    moved = follow(gone, new)[0]
    deleted = gone.xyxy[unmatched_rows(len(gone), moved)]
    counted = share_inside(deleted, regions).max(axis=1, initial=0) <= 0.5
    return Edits(len(new) - len(moved), len(moved), int(relabelled), int(counted.sum()))


def follow(before: Boxes, after: Boxes) -> tuple[Array, Array]:
    """Rows of `before` and `after` that are one box, moved or not."""
    return match(before, after, MOVED_BOX_IOU, same_class=False)


def pair_all(a: Boxes, b: Boxes, slack: float) -> tuple[Array, Array] | None:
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
