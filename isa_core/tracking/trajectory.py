"""The most likely course of a few independent values, given noisy measurements of them.

A value keeps its velocity, but for small random changes. A detector measures it with a jitter,
and with a bias that drifts: a box that is too wide now is too wide in the next frame as well.
Drawn boxes have no such bias, so they reveal it. All of this is linear and Gaussian, so one banded
system gives both the answer and its likelihood, in time linear in the length.
"""

from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded

from exchange.boxes import Array

_BIAS_MEMORY = np.exp(-1 / 8)
"""The correlation of the bias from one frame to the next."""
_SCALES: dict[str, list[float]] = {
    "acceleration": [0.3, 1, 3, 10, 30],
    "step_noise": [1, 3, 10, 30],
    "bias": [0.5, 1, 2],
}
"""Multiples of the usual noise, among which the likelihood chooses."""
_TAIL = 4.0
"""Degrees of freedom of the Student-t noise, which lets outliers and jolts be."""
_PASSES = 4


class Evidence(NamedTuple):
    """Arrays of (values, frames). A weight is one over a variance, and 0 for no measurement."""

    measured: Array
    detected: Array
    """The weight of the jitter, where a detector measured."""
    reviewed: Array
    """The weight, where a person did."""
    bias: Array
    """Its standard deviation."""
    step: Array
    step_noise: Array
    """The measured change since the frame before, and its standard deviation."""
    acceleration: Array
    """Its usual standard deviation."""
    momentum: Array
    """(values, 1) the share of its velocity that a value keeps from frame to frame."""


def most_likely(evidence: Evidence) -> Array:
    """(values, frames), for three frames or more.

    Each kind of noise is as large as the measurements themselves suggest: a walker is stiff and a
    ball is not, and flow that disagrees with the boxes is passed over.
    """
    level = evidence.measured.mean(axis=1, keepdims=True)
    given = now = evidence._replace(measured=evidence.measured - level)
    scales = dict.fromkeys(_SCALES, np.ones_like(level))
    for turn in range(_PASSES):
        for name in _SCALES if turn % 2 == 0 else ():
            scales[name] = _likely_scale(now, scales, name)
        course, bias, _ = _solve(_scaled(now, scales))
        usual = _scaled(given, scales)
        misfit = (given.measured - course - bias) ** 2 * given.detected + (bias / usual.bias) ** 2
        step = np.diff(course, prepend=course[:, :1])
        jolt = np.diff(step, append=step[:, -1:]) + (1 - given.momentum) * step
        slip = (step - given.step) / usual.step_noise
        now = given._replace(
            detected=given.detected / _excess(2 * misfit.mean(axis=0)),
            step_noise=given.step_noise * _excess(slip**2) ** 0.5,
            acceleration=given.acceleration * _excess((jolt / usual.acceleration) ** 2) ** 0.5,
        )
    return course + level


def _excess(squared_surprise: Array) -> Array:
    """The factor on an outlier's variance."""
    return np.maximum(1, (_TAIL + squared_surprise) / (_TAIL + 1))


def _scaled(evidence: Evidence, scales: dict[str, Array]) -> Evidence:
    return evidence._replace(**{name: getattr(evidence, name) * by for name, by in scales.items()})


def _likely_scale(evidence: Evidence, scales: dict[str, Array], name: str) -> Array:
    """(values, 1) the posterior mean on a log scale, with a prior that favours 1."""
    logs = np.log(_SCALES[name])[:, None]
    holdout = (_scaled(evidence, scales | {name: np.exp(log)}) for log in logs)
    costs = np.stack([_solve(trial)[2] for trial in holdout]) + logs**2 / 2
    odds = np.exp(costs.min(axis=0) - costs)
    return np.exp((odds * logs).sum(axis=0) / odds.sum(axis=0))[:, None]


def _solve(e: Evidence) -> tuple[Array, Array, Array]:
    """The course, the bias, and (values,) the negative log-likelihood, less what no scale
    changes. The unknowns alternate: a frame's value, then its bias."""
    bands, pulls = np.zeros((5, *e.measured.shape, 2)), np.zeros((*e.measured.shape, 2))
    course, bias = bands[::2, ..., 0], bands[::2, ..., 1]
    _penalise(course, [1], e.detected + e.reviewed)
    _penalise(bias, [1], e.detected)
    bands[1, ..., 0] = e.detected
    pulls[..., 0], pulls[..., 1] = (e.detected + e.reviewed) * e.measured, e.detected * e.measured

    step, step_weight = e.step[:, 1:], e.step_noise[:, 1:] ** -2
    _penalise(course, [-1, 1], step_weight)
    pulls[..., 0] -= np.diff(step_weight * step, prepend=0, append=0)

    stiffness = e.acceleration[:, 1:-1] ** -2
    at_first = stiffness[:, :1] * (1 - e.momentum**2)
    _penalise(course, [e.momentum, -1 - e.momentum, 1], stiffness)
    _penalise(course, [-1, 1], at_first)
    _penalise(bias, [-_BIAS_MEMORY, 1], e.bias[:, 1:] ** -2 / (1 - _BIAS_MEMORY**2))
    _penalise(bias, [1], e.bias[:, :1] ** -2)

    factor = cholesky_banded(bands.reshape(5, -1), lower=True, check_finite=False)
    found = cho_solve_banded((factor, True), pulls.ravel(), check_finite=False).reshape(pulls.shape)
    cost = np.log(factor[0].reshape(len(pulls), -1)).sum(axis=1) - (found * pulls).sum((1, 2)) / 2
    weights = np.hstack([at_first, stiffness, step_weight, e.bias**-2])
    cost += ((step_weight * step**2).sum(axis=1) - np.log(weights).sum(axis=1)) / 2
    return found[..., 0], found[..., 1], cost


def _penalise(bands: Array, taps: list[Array | float], weights: Array) -> None:
    """Adds the weighted squares of `taps` times neighbouring unknowns, from the first frame on.
    `bands` is (3, values, frames): the diagonal, and the two below it."""
    count = weights.shape[1]
    for first, a in enumerate(taps):
        for apart, b in enumerate(taps[first:]):
            bands[apart, :, first : first + count] += weights * a * b
