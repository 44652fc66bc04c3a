"""Apportioning a number of frames, and spacing them evenly."""

from collections.abc import Sequence
from itertools import accumulate, pairwise
from typing import TypeVar

T = TypeVar("T")


def apportion(total: int, sizes: Sequence[int]) -> list[int]:
    """Whole shares of `total` in proportion to `sizes`, and none larger than its size.

    Everything gets one before anything gets two, so that no clip goes unseen.
    """
    present = [position for position, size in enumerate(sizes) if size]
    if total >= sum(sizes):
        return list(sizes)
    if total < len(present):
        chosen = set(thin(present, total))
        return [int(position in chosen) for position in range(len(sizes))]
    # Those whose share would be under one get exactly one, and the rest divide what is left.
    left, weight, shares = total, sum(sizes), [0] * len(sizes)
    for position in sorted(present, key=sizes.__getitem__):
        if sizes[position] * left < weight:
            shares[position], left, weight = 1, left - 1, weight - sizes[position]
    weights = [0 if share else size for share, size in zip(shares, sizes, strict=True)]
    edges = [(running * left + weight // 2) // weight for running in accumulate([0, *weights])]
    return [share + b - a for share, (a, b) in zip(shares, pairwise(edges), strict=True)]


def centred(count: int, length: int) -> list[int]:
    """The middles of `count` equal parts of `range(length)`."""
    return [(2 * part + 1) * length // (2 * count) for part in range(count)]


def thin(items: Sequence[T], count: int) -> list[T]:
    """At most `count` of the items, evenly spaced."""
    return [items[index] for index in centred(min(count, len(items)), len(items))]


def end_to_end(count: int, length: int) -> list[int]:
    """`count` evenly spaced positions in `range(length)`, the first and last among them."""
    if count < 2:
        return centred(count, length)
    return [round(step * (length - 1) / (count - 1)) for step in range(count)]
