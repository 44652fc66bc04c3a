"""The errors in the labels as they are now, predicted from those that people found in proposals.

A proposal is a prediction made without its own frame, so every requested frame is evidence, however
it was chosen. Its boxes' risks say how many errors to expect. The ratio of errors found to errors
expected then scales the risks of the boxes that nobody has seen (a ratio estimator).
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array
from isa_core.estimates import Estimate, Interval
from isa_core.selection.params import DEFAULTS, ErrorModelParams

_TAILS = np.array([0.025, 0.975])
_LOG_RATIOS = np.linspace(-8, 10, 901)


class Observation(NamedTuple):
    """One corrected frame. The arrays are (classes,)."""

    reviews: int
    """How many frames had been reviewed when it was proposed."""
    risk: Array
    false: Array
    missed: Array


class Tally(NamedTuple):
    """The labels now. The arrays are (classes,)."""

    reviews: int
    unreviewed: int
    checked: Array
    """Boxes on the reviewed frames."""
    boxes: Array
    """On the unreviewed ones."""
    risk: Array


@dataclass(frozen=True)
class Forecast:
    """The expected errors. The lists are by class, and all of it can be stored as JSON."""

    reviews: int
    unreviewed: int
    observed: int
    """Frames that it rests on."""
    checked: list[float]
    boxes: list[float]
    false: list[float]
    missed: list[float]
    found: list[float]
    """Objects that people had to correct, with those of earlier rounds counting less."""

    def counts(self, more: int = 0, params: ErrorModelParams = DEFAULTS.errors) -> Array:
        """(3, classes) true positives, false positives and misses over all frames, expected after
        `more` frames are reviewed."""
        left = 1 - more / max(1, self.unreviewed)
        left *= (self.reviews / (self.reviews + more)) ** params.learning_exponent
        false, missed = np.array([self.false, self.missed])
        objects = np.add(self.checked, self.boxes) - false + missed
        return np.array([objects - left * missed, left * false, left * missed])

    def cautious(self, params: ErrorModelParams = DEFAULTS.errors) -> "Forecast":
        """With no fewer errors than its checked boxes could have failed to show. Risks cannot see
        a model that is confidently wrong, and a few clean frames do not rule one out."""
        least = params.unseen_errors * np.divide(self.boxes, np.maximum(1, self.checked))
        false, missed = np.maximum([self.false, self.missed], least).tolist()
        return replace(self, false=false, missed=missed)

    def estimate(
        self, names: Sequence[str], params: ErrorModelParams = DEFAULTS.errors
    ) -> Estimate:
        """Of all the labels, in which the reviewed frames count as right."""
        right, false, missed = self.counts()
        checked = np.array(self.checked)
        by_class = {
            name: _share(right[c], (false[c] + missed[c]) / 2, self.found[c], checked[c], params)
            for c, name in enumerate(names[: len(right)])
            if right[c]
        }
        errors = false.sum(), missed.sum(), (false.sum() + missed.sum()) / 2
        evidence = sum(self.found), checked.sum()
        precision, recall, f1 = (_share(right.sum(), e, *evidence, params) for e in errors)
        return Estimate(precision, recall, f1, self.observed, by_class)


def forecast(
    tally: Tally, observations: Sequence[Observation], params: ErrorModelParams = DEFAULTS.errors
) -> Forecast | None:
    """None until enough frames with proposals have been corrected."""
    if len(observations) < params.min_frames or not (tally.checked + tally.boxes).any():
        return None
    reviews, risk, false, missed = (np.array(own, float) for own in zip(*observations, strict=True))
    age = (reviews / max(tally.reviews, reviews.max())).clip(1e-6)
    weight = age**params.recency
    wrong = tally.risk * _ratios(weight @ false, weight @ risk, params.risk_std)
    wrong = np.minimum(wrong, tally.boxes)
    # A wrong box is often a misplaced one, whose object is then missed too.
    misplaced = np.minimum(false, missed)
    share = (weight @ misplaced + params.misplaced_share) / (weight @ false + 1)
    # An object with no box has no risk. Such misses go by the class's objects on a frame.
    per_frame = (tally.checked + tally.boxes) / (tally.reviews + tally.unreviewed)
    per_frame = np.maximum(per_frame, tally.checked / max(1, tally.reviews))
    usual = params.miss_rate * per_frame * max(1, tally.reviews) ** -params.miss_exponent
    expected = usual * (weight @ age**-params.miss_exponent)
    ratios = _ratios(weight @ (missed - misplaced), expected, params.miss_std)
    lost = share * wrong + ratios * usual * tally.unreviewed
    found = weight @ np.maximum(false, missed)
    columns = (own.tolist() for own in (tally.checked, tally.boxes, wrong, lost, found))
    return Forecast(tally.reviews, tally.unreviewed, len(observations), *columns)


def _ratios(found: Array, expected: Array, prior_std: float) -> Array:
    """(classes,) of the errors found to those expected, each shrunk towards that of all classes."""
    pooled = _ratio(found.sum(keepdims=True), expected.sum(keepdims=True), prior_std)
    own = _ratio(found, pooled * expected, prior_std)
    return pooled * own * (expected.sum() + 1e-9) / (own @ expected + 1e-9)


def _ratio(found: Array, expected: Array, prior_std: float) -> Array:
    """Of Poisson counts to their expectations: the posterior mean of the logarithm, whose prior is
    normal. So a few errors where none were expected are believed."""
    logs = _LOG_RATIOS[:, None]
    posterior = found * logs - expected * np.exp(logs) - (logs / prior_std) ** 2 / 2
    posterior = np.exp(posterior - posterior.max(axis=0))
    return np.exp(_LOG_RATIOS @ posterior / posterior.sum(axis=0))


def _share(
    right: float, errors: float, found: float, checked: float, params: ErrorModelParams
) -> Interval:
    """The errors have a gamma distribution, which is narrower the more of them were `found`. The
    lower bound also allows for those that so few `checked` boxes could have failed to show."""
    from scipy.special import gammaincinv  # slow to import, and `--help` needs none

    shape = 1 / (params.dispersion / (found + params.prior_errors) + params.model_variance)
    fewest, most = errors * gammaincinv(shape, _TAILS) / shape
    total = right + errors
    unseen = gammaincinv(params.unseen_errors, _TAILS[1]) * (total - checked) / max(1, checked)
    most = max(most, unseen)
    low, high = 1 - np.ceil(most + 1) / total, 1 - np.floor(fewest) / total
    return Interval(float(right / total), max(0.0, float(low)), float(high))
