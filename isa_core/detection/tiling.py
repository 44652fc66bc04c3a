"""Joining what the detector saw in overlapping tiles into one view of the frame."""

from collections.abc import Sequence
from itertools import pairwise, product

import numpy as np
import torch
from torch import Tensor

from isa_core.detection.detector import STRIDES, RawDetections
from isa_core.geometry import iou, share_inside

Windows = list[list[slice]]
"""Across and down. Tiles are listed column by column."""

_EDGE = 4
"""Pixels from a tile's edge, within which a box may be cut off by it."""
_SAME_OBJECT = 0.5
_PART = 0.7
"""The share of a piece that lies in the box of its whole."""


def join_maps(tiles: Sequence[Tensor], windows: Windows, stride: int) -> Tensor:
    """From (rows, columns, channels) of each tile. Neighbours meet halfway in their overlap."""
    across, down = ([_cells(w, own, stride) for w, own in _shares(axis)] for axis in windows)
    pieces = iter(tiles)
    return torch.cat([torch.cat([next(pieces)[y, x] for y in down]) for x in across], dim=1)


def join_boxes(
    tiles: Sequence[RawDetections], windows: Windows, whole: RawDetections
) -> RawDetections:
    """An object comes from the tile that has its centre. One that this tile cuts comes from the
    view of the `whole` frame, or as that piece if it was not seen there."""
    size = np.tile([axis[-1].stop for axis in windows], 2)
    uncut, pieces = list[RawDetections](), list[RawDetections]()
    for found, ((x, own_x), (y, own_y)) in zip(tiles, product(*map(_shares, windows)), strict=True):
        tile = np.array([x.start, y.start, x.stop, y.stop])
        xyxy = np.tile(tile[:2], 2) + found.xyxy * np.tile(tile[2:] - tile[:2], 2)
        centre = (xyxy[:, :2] + xyxy[:, 2:]) / 2
        own = (centre >= [own_x.start, own_y.start]) & (centre < [own_x.stop, own_y.stop])
        inner = (tile > 0) & (tile < size)
        cut = (inner & ((xyxy - tile) * [1, 1, -1, -1] < _EDGE)).any(axis=1)
        for kind, rows in ((uncut, own.all(axis=1) & ~cut), (pieces, own.all(axis=1) & cut)):
            kind.append(RawDetections(xyxy[rows] / size, found.probabilities[rows]))
    joined = _together(uncut)
    for more, overlap, least in (
        (whole, iou, _SAME_OBJECT),
        (_together(pieces), share_inside, _PART),
    ):
        score, rival = (f.probabilities.max(axis=1, initial=0) for f in (more, joined))
        known = (overlap(more.xyxy, joined.xyxy) > least) & (2 * rival > score[:, None])
        new = ~known.any(axis=1)
        joined = _together([joined, RawDetections(more.xyxy[new], more.probabilities[new])])
    return joined


def _together(parts: Sequence[RawDetections]) -> RawDetections:
    return RawDetections(*map(np.concatenate, zip(*parts, strict=True)))


def _shares(axis: list[slice]) -> list[tuple[slice, slice]]:
    """Each window, with the part of the image that it speaks for."""
    cell = STRIDES[-1]
    seams = [(a.stop + b.start) // (2 * cell) * cell for a, b in pairwise(axis)]
    owned = (slice(*ends) for ends in pairwise([0, *seams, axis[-1].stop]))
    return list(zip(axis, owned, strict=True))


def _cells(window: slice, own: slice, stride: int) -> slice:
    return slice((own.start - window.start) // stride, (own.stop - window.start) // stride)
