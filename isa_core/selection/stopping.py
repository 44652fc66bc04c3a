"""When a session with no target and no budget ends, and how many frames it still needs."""

import math
from bisect import bisect_left

import numpy as np

from exchange.boxes import Array
from isa_core.metrics import CHECK_COST
from isa_core.selection.error_model import Forecast
from isa_core.selection.params import DEFAULTS, SelectionParams


def frames_worth_asking(forecast: Forecast, params: SelectionParams = DEFAULTS) -> int:
    """Until F1 is good enough, no class is poor, and checking a round's boxes would cost more than
    the errors that it would remove from the other frames."""
    forecast = forecast.cautious(params.errors)
    boxes = forecast.counts()[[0, 2]].sum() / (forecast.reviews + forecast.unreviewed)
    cost = CHECK_COST * max(1, boxes)

    def is_enough(more: int) -> bool:
        left, counts = forecast.unreviewed - more, forecast.counts(more, params.errors)
        size = min(left, smallest_round(forecast.reviews + more, params))
        # The errors on the round's own frames are not saved: they cost edits all the same.
        elsewhere = counts[1:].sum() * (1 - size / left)
        saved = elsewhere - forecast.counts(more + size, params.errors)[1:].sum()
        is_good = bool(_f1(counts.sum(axis=1)) >= params.stopping.min_f1)
        return is_good and not poor_classes(forecast, more, params).any() and saved <= size * cost

    return bisect_left(range(forecast.unreviewed), True, key=is_enough)


def frames_to_reach(forecast: Forecast, f1: float, params: SelectionParams = DEFAULTS) -> int:
    """Until the labels that are still unreviewed are expected to have that F1."""

    def is_reached(more: int) -> bool:
        right, false, missed = forecast.counts(more, params.errors).sum(axis=1)
        objects = (right + missed - sum(forecast.checked)) * (1 - more / forecast.unreviewed)
        return bool(_f1(np.array([objects - missed, false, missed])) >= f1)

    return bisect_left(range(forecast.unreviewed), True, key=is_reached)


def poor_classes(forecast: Forecast, more: int = 0, params: SelectionParams = DEFAULTS) -> Array:
    """(classes,) true for those with a low F1, which rests on more than a stray error."""
    is_low = _f1(forecast.counts(more, params.errors)) < params.stopping.min_class_f1
    return is_low & (np.array(forecast.found) >= params.stopping.min_class_errors)


def class_weights(forecast: Forecast, params: SelectionParams = DEFAULTS) -> Array:
    """(classes,) for choosing frames. An error in a poor class counts more, the rarer that is."""
    objects = forecast.counts()[[0, 2]].sum(axis=0).clip(1)
    return np.where(poor_classes(forecast, 0, params), objects.sum() / objects, 1)


def smallest_round(reviews: int, params: SelectionParams = DEFAULTS) -> int:
    """That is worth a training."""
    return max(params.min_round, math.ceil(params.stopping.min_growth * reviews))


def _f1(counts: Array) -> Array:
    right, false, missed = counts
    return (2 * right + 1e-9) / (2 * right + false + missed + 1e-9)
