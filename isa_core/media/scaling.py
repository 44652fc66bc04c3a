"""From values of more than 8 bits to 8, on one scale for a whole source.

Values are (height, width), or (height, width, channels) with a fourth channel for opacity.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import cv2
import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import Frame, Scale

_NO_DATA = (
    *(0, -999, -9999, -32767, -32768, -99999, -(2**31)),
    *(float(np.float32(2**bits - 1)) for bits in (10, 12, 14, 15, 16, 31, 32)),
)
"""What sensors and GIS tools write for no reading, or for one that is out of range."""
_HUGE = 1e20  # floats beyond this mean no data
_FAR = 4
"""A no-data value is so many times the range of the other values away from them."""
_SAMPLES = 128  # along each side, for percentiles
_TAIL = 0.005  # fraction of the values at each end that count as rare
_MAX_WIDENING = 2
"""Rare values widen a range by at most so many times its width, on each side."""
_FULL_RANGES = (1, 255, 65535)
_MIN_CONTRAST = 32  # 8-bit levels


class Levels(NamedTuple):
    """Robust statistics of one frame's values."""

    low: float
    median: float
    high: float
    extremes: tuple[float, ...]
    """Those beyond the rest that may stand for no data. If it has no others, the rest are NaN."""
    is_float: bool


def measure(values: Array) -> Levels:
    """Hot and dead pixels do not count."""
    colours, is_float = _colours(values), values.dtype.kind == "f"
    if colours.dtype != np.uint16:
        with np.errstate(over="ignore"):
            colours = colours.astype(np.float32)
        colours[~(np.abs(colours) < _HUGE)] = -np.inf
    smooth = cv2.medianBlur(np.ascontiguousarray(colours), 3)
    sample = smooth[:: max(1, len(smooth) // _SAMPLES), :: max(1, smooth.shape[1] // _SAMPLES)]
    extremes, rest = list[float](), smooth.ravel()
    while len(rest):
        low, high = float(rest.min()), float(rest.max())
        if not (no_data := {low, high} & {*_NO_DATA, -np.inf}):
            break
        for value in no_data:
            rest = rest[rest != value]
        extremes += no_data - {-np.inf}
    else:
        return Levels(np.nan, np.nan, np.nan, tuple(extremes), is_float)
    typical = sample[(sample >= low) & (sample <= high)]
    typical = np.sort(typical if len(typical) else rest)
    first, median, last = (float(typical[int(at * len(typical))]) for at in (_TAIL, 0.5, 1 - _TAIL))
    if reach := _MAX_WIDENING * (last - first):
        low, high = max(low, first - reach), min(high, last + reach)
    return Levels(low, median, high, tuple(extremes), is_float)


def with_scales(
    frames: Sequence[Frame], levels: Sequence[Levels | None], known: Sequence[Scale] = ()
) -> tuple[Frame, ...]:
    """Those that have `levels` get the first `known` scale that shows them, or else a new one.

    Floats and integers are in different units, so they share no new scale.
    """
    scales = {own: next((s for s in known if _has_contrast(s, own)), None) for own in levels if own}
    for is_float in (False, True):
        pending = [own for own in levels if own and own.is_float == is_float and not scales[own]]
        scales |= dict.fromkeys(pending, _fit(pending)) if pending else {}
    pairs = zip(frames, levels, strict=True)
    return tuple(frame._replace(scale=scales[own]) if own else frame for frame, own in pairs)


def in_eight_bits(values: Array, scale: Scale | None) -> Array:
    """(height, width, 3) RGB, on white. NaN is black."""
    colours = _colours(values)
    if scale is None:
        colours = np.nan_to_num(colours.astype(np.float32), posinf=0).clip(0)
        shown = (colours * _top_bit_factor(colours)).astype(np.uint8)
    elif colours.dtype == np.uint16:
        shown = _table(scale).take(colours)
    else:
        shown = _levels(np.where(np.abs(colours) < np.float32(_HUGE), colours, -np.inf), scale)
    if shown.ndim == 2:
        return cv2.cvtColor(shown, cv2.COLOR_GRAY2RGB)
    if values.shape[2] == 4:
        opaque = 1 if values.dtype.kind == "f" else np.iinfo(values.dtype).max
        shown = (255 - (255 - shown) * (values[..., 3:] / opaque).clip(0, 1)).astype(np.uint8)
    return np.ascontiguousarray(shown)


def top_bit_scale(values: Array) -> Scale:
    """The one that `in_eight_bits` takes when it is given none."""
    return (0.0, 0.0), (255 / _top_bit_factor(np.nan_to_num(values, posinf=0).clip(0)), 255.0)


def _top_bit_factor(values: Array) -> float:
    """Sessions from format 4 scale each frame by its own highest bit, and keep those pixels."""
    return 255 if values.max() <= 1 else 2.0 ** min(0, 8 - int(values.max()).bit_length())


def _fit(levels: Sequence[Levels]) -> Scale:
    """Linear over each frame's range. Wide gaps that no frame uses take few levels."""
    ranges = _ranges(levels)
    low, high, widths = ranges.min(), ranges.max(), ranges[:, 1] - ranges[:, 0]
    for top in _FULL_RANGES:  # as viewers show it, if it was made to be looked at
        if 0 <= low <= high <= top <= 4 * np.median(widths):
            return (0.0, 0.0), (float(top), 255.0)
    if low == high:
        step = abs(float(low)) / 2**16 or 1.0
        return (float(low) - step, 0.0), (float(low) + step, 255.0)
    starts, stops = np.sort(ranges, axis=0).T
    widest = widths.max() or np.inf
    gaps = np.flatnonzero(starts[1:] - stops[:-1] > widest)
    knots = np.r_[low, np.c_[stops[gaps], starts[gaps + 1]].ravel(), high]
    steps = np.diff(knots)
    steps[1::2] = widest / 8
    shares = np.r_[0, steps.cumsum()] / steps.sum()
    return tuple(dict(zip(knots.tolist(), (255 * shares).tolist(), strict=True)).items())


def _ranges(levels: Sequence[Levels]) -> Array:
    """(frames, 2) without no-data values, and without the excess of a rare outlier frame."""
    table = np.array([own[:3] for own in levels])
    span = np.nan_to_num(np.fmax.reduce(table[:, 2]) - (low := np.fmin.reduce(table[:, 0])))
    for row, own in zip(table, levels, strict=True):
        for value in own.extremes:
            if not span or low - _FAR * span <= value <= low + (1 + _FAR) * span:
                row[0], row[2] = np.fmin(row[0], value), np.fmax(row[2], value)
    table = table[~np.isnan(table[:, 0])]
    if not len(table):
        return np.array([[0.0, 1.0]])
    lows, medians, highs = table.T
    if reach := _MAX_WIDENING * np.quantile(highs - lows, 0.9, method="higher"):
        lows, highs = np.fmax(lows, medians - reach), np.fmin(highs, medians + reach)
    return np.c_[lows, highs]


def _has_contrast(scale: Scale, own: Levels) -> bool:
    """False if the frame would come out flat for lying outside the scale, or in one of its gaps."""
    values, shown = np.array(scale).T
    contrast = np.ptp(np.interp([own.low, own.high], values, shown))
    unclipped = (own.high - own.low) * (np.diff(shown) / np.diff(values)).max()
    return not (contrast < _MIN_CONTRAST and unclipped > 2 * contrast)


def _colours(values: Array) -> Array:
    return values[..., :3] if values.ndim == 3 else values


@lru_cache(maxsize=16)
def _table(scale: Scale) -> Array:
    return _levels(np.arange(2**16), scale)


def _levels(values: Array, scale: Scale) -> Array:
    stored, shown = np.array(scale).T
    return np.interp(values, stored, shown + 0.5).astype(np.uint8)
