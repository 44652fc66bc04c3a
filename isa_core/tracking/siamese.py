"""A Siamese tracker: the cached backbone is both branches, joined by cross-correlation."""

from typing import Protocol

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from exchange.boxes import Array
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import to_cxcywh, to_xyxy
from isa_core.tracking.appearance import sample

_TEMPLATE = 6
"""Samples along each side of the box."""
_REACH = 4
"""Samples that the search goes past each side of the box."""
_SEARCH = _TEMPLATE + 2 * _REACH
_SHIFTS = np.arange(-_REACH, _REACH + 1)
_FAR_PENALTY = 0.1 * np.hypot(*np.meshgrid(_SHIFTS, _SHIFTS)) / _REACH


class Tracker(Protocol):
    def __init__(self, scan: FrameFeatures, xyxy: Array) -> None:
        """Takes the object inside the (4,) box."""

    def follow(self, scan: FrameFeatures, near: Array) -> tuple[Array, float]:
        """Where the object is in another frame, given its last box, and how alike, up to 1."""


class SiameseTracker:
    def __init__(self, scan: FrameFeatures, xyxy: Array) -> None:
        template = _embed(scan, xyxy, _TEMPLATE)
        self._template = template / max(float(np.linalg.norm(template)), 1e-6)

    def follow(self, scan: FrameFeatures, near: Array) -> tuple[Array, float]:
        box = to_cxcywh(near)
        zoom = _SEARCH / _TEMPLATE
        region = _embed(scan, to_xyxy(box * [1, 1, zoom, zoom]), _SEARCH)
        window = (_TEMPLATE, _TEMPLATE)
        products = np.einsum(
            "yxcij,ijc->yx", sliding_window_view(region, window, (0, 1)), self._template
        )
        energy = sliding_window_view((region**2).sum(axis=2), window).sum(axis=(2, 3))
        response = products / np.sqrt(energy).clip(1e-6)
        y, x = divmod(int(np.argmax(response - _FAR_PENALTY)), len(_SHIFTS))
        shift = np.array([_summit(response[y], x), _summit(response[:, x], y)]) - _REACH
        return near + np.tile(shift * box[2:] / _TEMPLATE, 2), float(response[y, x])


def _embed(scan: FrameFeatures, xyxy: Array, side: int) -> Array:
    maps = zip(scan.maps[:2], scan.scales, strict=False)
    return np.dstack([sample(scan, grid, xyxy[None], side, side)[0] * unit for grid, unit in maps])


def _summit(values: Array, peak: int) -> float:
    """The top of the parabola through a peak and its two neighbours."""
    if not 0 < peak < len(values) - 1:
        return peak
    before, top, after = values[peak - 1 : peak + 2]
    bend = before - 2 * top + after
    return peak + float(np.clip((before - after) / (2 * bend), -0.5, 0.5)) if bend < 0 else peak
