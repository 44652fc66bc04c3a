"""Precision, recall and F1 from a random sample of frames, each with a 95% interval.

Boxes are not independent: a lost track is wrong for a run of frames, and a bad frame loses many
boxes at once. Frames are drawn independently of the runs, so the frame is the unit. The interval
is Clopper and Pearson's, on the number of independent boxes that the sample is worth (the method
of Korn and Graubard).
"""

import math
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array
from isa_core.metrics import Counts

_TAIL = 0.025
_LEAST_CORRELATION = 0.15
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
    """The sample's size."""


def estimate(sample: Sequence[Counts]) -> Estimate | None:
    """None if the frames hold no box, true or false."""
    right, false, missed = _columns(sample)
    if not (right + false + missed).any():
        return None
    return Estimate(
        _share(right, right + false),
        _share(right, right + missed),
        _share(right, right + (false + missed) / 2),
        len(sample),
    )


def frames_to_prove(sample: Sequence[Counts], target: float, most: int) -> int | None:
    """How many more frames like these would lift the lower bound on F1 to `target`. None if
    `most` would not."""
    right, false, missed = _columns(sample)
    boxes = right + (false + missed) / 2
    if not boxes.any():
        return None
    value, worth = right.sum() / boxes.sum(), _worth(right, boxes) / len(sample)
    sizes = range(len(sample), len(sample) + most + 1)
    more = bisect_left(sizes, target, key=lambda size: _low(value, worth * size))
    return more if more <= most else None


def _columns(sample: Sequence[Counts]) -> Array:
    return np.array([(c.right, c.false, c.missed) for c in sample], float).reshape(-1, 3).T


def _share(good: Array, boxes: Array) -> Interval:
    if not boxes.any():
        return Interval(0.0, 0.0, 1.0)
    value, worth = float(good.sum() / boxes.sum()), _worth(good, boxes)
    return Interval(value, _low(value, worth), 1 - _low(1 - value, worth))


def _worth(good: Array, boxes: Array) -> float:
    """In independent boxes: the fewer of what the frames' sizes and their spread allow."""
    total = boxes.sum()
    value, crowd = good.sum() / total, max(1, (boxes**2).sum() / total)
    assumed = total / (1 + _LEAST_CORRELATION * (crowd - 1))
    variance = ((good - value * boxes) ** 2).sum() / total**2 * len(boxes) / max(1, len(boxes) - 1)
    return float(min(assumed, value * (1 - value) / variance if variance else math.inf))


def _low(value: float, worth: float) -> float:
    from scipy.special import betaincinv  # slow to import, and `--help` needs none

    if not value:
        return 0.0
    return float(betaincinv(value * worth, (1 - value) * worth + 1, _TAIL))
