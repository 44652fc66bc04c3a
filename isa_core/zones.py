"""Zones: parts of the image that are ignored in a whole clip."""

from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import share_inside

Points = tuple[tuple[float, float], ...]

_STRIPS, _BATCH = 32, 1024


class Zone(NamedTuple):
    number: int
    """Of the decision that made it."""
    points: Points
    """A polygon's corners, in source pixels."""

    @property
    @lru_cache(64)  # noqa: B019 (a zone is a small value)
    def bounds(self) -> Array:
        return np.concatenate([np.min(self.points, axis=0), np.max(self.points, axis=0)])

    @lru_cache(64)  # noqa: B019
    def rectangles(self) -> Array:
        """(n, 4) horizontal strips that make it up: one for a rectangle, and otherwise as many as
        follow the outline closely. A point is inside by the even-odd rule."""
        x, y = np.array(self.points, float).T
        next_x, next_y = np.roll(x, -1), np.roll(y, -1)
        is_upright = ((x == next_x) | (y == next_y)).all()
        strips = []
        for top, bottom in pairwise(
            np.union1d(y, np.linspace(y.min(), y.max(), 2 if is_upright else _STRIPS))
        ):
            middle = (top + bottom) / 2
            cut = (y < middle) != (next_y < middle)
            share = (middle - y[cut]) / (next_y - y)[cut]
            crossings = np.sort(x[cut] + share * (next_x - x)[cut]).reshape(-1, 2)
            strips += [(left, top, right, bottom) for left, right in crossings]
        return np.reshape(strips, (-1, 4))


def in_zones(xyxy: Array, zones: Sequence[Zone]) -> Array:
    """(n,) true for the boxes of which more than half is in one zone."""
    inside = np.zeros(len(xyxy), bool)
    for zone in zones:
        near = np.flatnonzero(share_inside(xyxy, zone.bounds[None])[:, 0] > 0.5)
        for start in range(0, len(near), _BATCH):
            rows = near[start : start + _BATCH]
            inside[rows] |= share_inside(xyxy[rows], zone.rectangles()).sum(axis=1) > 0.5
    return inside


def outside_zones(boxes: Boxes, zones: Sequence[Zone]) -> Boxes:
    """The same object, if none of them is in a zone."""
    inside = in_zones(boxes.xyxy, zones) if zones else np.zeros(0, bool)
    return boxes[~inside] if inside.any() else boxes


@lru_cache(64)
def as_regions(zones: tuple[Zone, ...], width: int, height: int) -> Boxes:
    """An ignore region around each, within an image, for the formats, which have only boxes."""
    return Boxes.of([zone.bounds for zone in zones], ignore=True).clipped(width, height)


def as_strips(zones: Sequence[Zone]) -> Boxes:
    """Ignore regions that follow their outlines, for training."""
    return Boxes.concat(Boxes.of(zone.rectangles(), ignore=True) for zone in zones)


def hatched(image: Array, zones: Sequence[Zone], scale: float = 1) -> Array:
    """An RGB image, at that `scale` of the source, with the zones darkened and striped."""
    if not zones:
        return image
    mask, shown = np.zeros(image.shape[:2], bool), image.copy()
    for x1, y1, x2, y2 in np.rint(scale * as_strips(zones).xyxy).astype(int).clip(0):
        mask[y1:y2, x1:x2] = True
    shown[mask] //= 3
    y, x = np.arange(len(image))[:, None], np.arange(image.shape[1])
    shown[mask & ((x + y) % 16 < 2)] = 200
    return shown
