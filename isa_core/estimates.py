"""Precision, recall and F1 from a random sample of frames, each with a 95% interval.

Boxes are not independent: a lost track is wrong for a run of frames, and a bad frame loses many
boxes at once. Frames are drawn independently of the runs, so the frame is the sampling unit. The
interval is Clopper-Pearson's, on the effective sample size (the method of Korn and Graubard).
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array
from isa_core.metrics import Counts

_TAIL = 0.025
_MIN_CORRELATION = 0.15
"""Between the boxes of one frame. A sample with few errors cannot show how they cluster."""


@dataclass(frozen=True)
class Interval:
    value: float
    low: float
    high: float

    def __str__(self) -> str:
        return f"{self.value:.3f} ({self.span()})"

    def span(self) -> str:
        """Rounded outwards, so that a bound just under a target is not shown as on it."""
        low, high = math.floor(1000 * self.low) / 1000, math.ceil(1000 * self.high) / 1000
        return f"{low:.3f} to {high:.3f}"


@dataclass(frozen=True)
class Estimate:
    precision: Interval
    recall: Interval
    f1: Interval
    frames: int
    """The corrected frames that it rests on."""
    classes: dict[str, Interval]
    """The F1 of each class that has boxes."""
    is_audit: bool = False
    """Of the unreviewed labels, from random frames. Otherwise it is of all labels."""


def estimate(
    sample: Sequence[Counts], classes: dict[str, Interval] | None = None
) -> Estimate | None:
    """None if the frames hold no box, true or false."""
    tp, fp, fn = _columns(sample)
    if not (tp + fp + fn).any():
        return None
    totals = tp + fp, tp + fn, tp + (fp + fn) / 2
    precision, recall, f1 = (_proportion(tp, total) for total in totals)
    return Estimate(precision, recall, f1, len(sample), classes or {}, is_audit=True)


def frames_to_confirm(sample: Sequence[Counts], target: float, most: int) -> int | None:
    """How many more frames like these would lift the lower bound on F1 to `target`. None if
    `most` would not."""
    tp, fp, fn = _columns(sample)
    boxes = tp + (fp + fn) / 2
    if not boxes.any():
        return None
    value, per_frame = tp.sum() / boxes.sum(), _effective_size(tp, boxes) / len(sample)
    sizes = range(len(sample), len(sample) + most + 1)
    more = bisect_left(sizes, target, key=lambda size: _lower_bound(value, per_frame * size))
    return more if more <= most else None


def _columns(sample: Sequence[Counts]) -> Array:
    return np.array([(c.right, c.false, c.missed) for c in sample], float).reshape(-1, 3).T


def _proportion(tp: Array, boxes: Array) -> Interval:
    if not boxes.any():
        return Interval(0.0, 0.0, 1.0)
    value, size = float(tp.sum() / boxes.sum()), _effective_size(tp, boxes)
    return Interval(value, _lower_bound(value, size), 1 - _lower_bound(1 - value, size))


def _effective_size(tp: Array, boxes: Array) -> float:
    """In independent boxes: the smaller of those from the assumed and the observed clustering."""
    total = boxes.sum()
    value, cluster = tp.sum() / total, max(1, (boxes**2).sum() / total)
    assumed = total / (1 + _MIN_CORRELATION * (cluster - 1))
    variance = ((tp - value * boxes) ** 2).sum() / total**2 * len(boxes) / max(1, len(boxes) - 1)
    return float(min(assumed, value * (1 - value) / variance if variance else math.inf))


def _lower_bound(value: float, size: float) -> float:
    from scipy.special import betaincinv  # slow to import, and `--help` needs none

    return float(betaincinv(value * size, (1 - value) * size + 1, _TAIL)) if value else 0.0
