"""How unlikely it is that two boxes, some frames apart, are one object.

Motion, size and appearance are each fitted to the shot's own tracks, class by class. So people who
walk get a narrow motion model, and larvae that dart get a wide one with a heavy tail.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy.linalg import eigh
from scipy.special import expit, logit

from exchange.boxes import Array
from isa_core.geometry import box_size
from isa_core.tracking.params import LinkParams
from isa_core.tracking.tracklets import Chains, Nodes

GAPS = np.array([1, 2, 4, 8, 16, 32, 64])
"""Frames, at which the models are fitted. They are interpolated between."""

_DOF = 3.0
_MOMENTA = np.array([0.0, 0.5, 1.0])


@dataclass(frozen=True)
class Context:
    """Each node's velocity and appearance, from the nodes before it in its chain or those after."""

    nodes: Nodes
    chains: Chains
    params: LinkParams

    @cached_property
    def velocity(self) -> Array:
        """(2, n, 2) pixels a frame, before and after. For a node on its own, the optical flow."""
        nodes, rows = self.nodes, self.chains.rows
        velocity = np.stack([nodes.flow, nodes.flow])
        for side, far in enumerate(self._window(self.params.velocity_frames)):
            frames = nodes.boxes.frame[rows[far]] - nodes.boxes.frame[rows]
            moved = (nodes.state[rows[far]] - nodes.state[rows])[frames != 0, :2]
            velocity[side, rows[frames != 0]] = moved / frames[frames != 0, None]
        return velocity

    def looks(self, side: int, nodes: Array) -> tuple[Array, Array]:
        """The mean embeddings before (0) or after (1) those nodes, and how unoccluded they are."""
        at, far = self._places[nodes], self._window(self.params.appearance_frames)[side]
        low, high = np.minimum(at, far[at]), np.maximum(at, far[at]) + 1
        sums = self._running[high] - self._running[low]
        return sums[:, 1:] / sums[:, :1], np.minimum(1, sums[:, 0] / self.params.clear_frames)

    @cached_property
    def _places(self) -> Array:
        places = np.zeros(len(self.nodes.boxes), int)
        places[self.chains.rows] = np.arange(len(self.chains.rows))
        return places

    @cached_property
    def _running(self) -> Array:
        rows = self.chains.rows
        weight = ((1 - self.nodes.covered[rows]) ** 4).clip(0.05)[:, None]
        values = np.hstack([weight, weight * self.nodes.embeddings[rows]])
        return np.pad(values.cumsum(axis=0), [(1, 0), (0, 0)])

    def _window(self, length: int) -> tuple[Array, Array]:
        at, edges, numbers = (
            np.arange(len(self.chains.rows)),
            self.chains.edges,
            self.chains.numbers,
        )
        return np.maximum(at - length, edges[numbers]), np.minimum(
            at + length, edges[numbers + 1] - 1
        )


class MotionModel(NamedTuple):
    """Student-t noise on the centre, in box sizes, and on the logarithms of the sides. It is a
    mixture of steady motion and of abrupt moves, whose noise is wide and fixed."""

    momentum: Array
    """At each of `GAPS`: the share of its velocity that an object keeps."""
    shift_std: Array
    growth_std: Array
    abrupt: Array
    """The probability of an abrupt move."""

    def cost(self, context: Context, a: Array, b: Array) -> Array:
        """The negative log-likelihood of each link, less that of the best possible one."""
        frames = context.nodes.boxes.frame
        momentum, *stds, abrupt = self.at(gaps := frames[b] - frames[a])
        errors = _shift_errors(context, a, b, momentum), _growth(context, a, b)
        steady, wide = _components(errors, stds, gaps, context.params)
        least = (
            2 * np.log([self.shift_std[0], self.growth_std[0]]) @ [1, context.params.growth_weight]
        )
        return -np.logaddexp(np.log1p(-abrupt) - steady, np.log(abrupt) - wide) - least

    def at(self, gaps: Array) -> "MotionModel":
        return MotionModel(*(np.interp(np.log(gaps), np.log(GAPS), own) for own in self))


class AppearanceModel(NamedTuple):
    basis: Array
    """(embedding, dims) in which objects differ most, relative to how each one varies."""
    middle: float
    """The log distance at which one object and two are equally likely."""
    slope: float
    """Log odds for each unit of log distance."""

    def cost(self, context: Context, a: Array, b: Array) -> Array:
        distance, clarity = _log_distances(context, a, b, self.basis)
        limit = context.params.max_appearance_cost
        return clarity * (self.slope * (distance - self.middle)).clip(-limit, limit)


def fit_motion(context: Context, tracks: Chains, label: int, abrupt: float) -> MotionModel:
    """On pairs of boxes of one track. With few of them, it follows the shorter gaps and the prior,
    which has that probability of an `abrupt` move."""
    params, fits = context.params, []
    stds, exponents = np.array([params.shift_std, params.growth_std]).T
    for gap in GAPS:
        a, b = _pairs(context, tracks, label, gap)
        momentum, prior_pairs = 0.5, params.prior_pairs * gap**0.5
        if len(a) > prior_pairs:
            options = {m: _shift_errors(context, a, b, np.full(len(a), m)) for m in _MOMENTA}
            momentum = min(options, key=lambda m: np.log(options[m] + 1e-3).sum())
        if len(a):
            errors = _shift_errors(context, a, b, np.full(len(a), momentum)), _growth(context, a, b)
            share = len(a) / (len(a) + prior_pairs)
            fitted = np.array([_fit_std(own, params.min_std) for own in errors])
            stds = fitted**share * stds ** (1 - share)
            steady, wide = _components(errors, stds, gap, params)
            found = expit(steady - wide + logit(abrupt)).sum()
            rate = (found + abrupt * prior_pairs) / (len(a) + prior_pairs)
            abrupt = max(abrupt, rate) if gap > 1 else rate
        fits.append((momentum, *stds, max(abrupt, params.min_abrupt)))
        stds = stds * 2**exponents
    momenta, *rest = np.array(fits).T
    return MotionModel(momenta, *np.maximum.accumulate(rest, axis=1))


def fit_appearance(context: Context, tracks: Chains, label: int) -> AppearanceModel:
    """Linear discriminant analysis, on pairs of boxes of one track and of tracks that coexist."""
    params, nodes, dims = context.params, context.nodes, context.nodes.embeddings.shape[1]
    plain = AppearanceModel(np.eye(dims), *params.appearance_prior)
    a, b = _pairs(context, tracks, label, params.appearance_gap)
    others = _other_on_frame(nodes, tracks.rows, b)
    a, b, others = (own[others != b] for own in (a, b, others))
    if len(a) < params.min_appearance_pairs:
        return plain
    before, after, other = (context.looks(*own)[0] for own in ((0, a), (1, b), (1, others)))
    within, between = ((d := before - own).T @ d / len(a) for own in (after, other))
    within += np.eye(dims) * (params.shrinkage * np.trace(within) / dims + 1e-6)
    ratios, basis = eigh(between, within)
    basis = basis * (1 - 1 / ratios.clip(1)) ** 0.5
    same, different = (_log_distances(context, a, own, basis)[0] for own in (b, others))
    variance = (same.var() + different.var()) / 2 + 0.1
    slope = params.appearance_trust * max(0, different.mean() - same.mean()) / variance
    return AppearanceModel(basis, (same.mean() + different.mean()) / 2, slope)


def _pairs(context: Context, tracks: Chains, label: int, gap: int) -> tuple[Array, Array]:
    """A sample of the confident nodes of that class which a track has `gap` frames apart."""
    boxes, rows = context.nodes.boxes, tracks.rows
    own = np.flatnonzero((boxes.label[rows] == label) & context.nodes.is_confident[rows])
    places = tracks.numbers[own] * (boxes.frame[-1] + GAPS[-1] + 1) + boxes.frame[rows[own]]
    later = np.searchsorted(places, places + gap).clip(max=len(own) - 1)
    found = np.flatnonzero(places[later] == places + gap)
    found = found[:: 1 + len(found) // context.params.max_pairs]
    return rows[own[found]], rows[own[later[found]]]


def _other_on_frame(nodes: Nodes, tracked: Array, rows: Array) -> Array:
    """For each of `rows`, another confident node of its class and frame, or itself."""
    if not len(rows):
        return rows
    boxes = nodes.boxes
    pool = np.sort(tracked[nodes.is_confident[tracked]])
    pool = pool[boxes.label[pool] == boxes.label[rows[0]]]
    start, stop = (
        np.searchsorted(boxes.frame[pool], boxes.frame[rows], s) for s in ("left", "right")
    )
    step = 1 + np.arange(len(rows)) % np.maximum(1, stop - start - 1)
    return pool[start + (np.searchsorted(pool, rows) - start + step) % (stop - start)]


def _shift_errors(context: Context, a: Array, b: Array, momentum: Array) -> Array:
    """(2, links) squared, of predicting each end from the other. A fast object errs more."""
    nodes = context.nodes
    gaps = (nodes.boxes.frame[b] - nodes.boxes.frame[a])[:, None]
    size = box_size((nodes.state[a] + nodes.state[b]) / 2)
    moved = (nodes.state[b] - nodes.state[a])[:, :2]
    expected = np.stack([context.velocity[0, a], context.velocity[1, b]]) * gaps
    errors = (((moved - momentum[:, None] * expected) / size) ** 2).sum(axis=2)
    by_flow = (((moved - nodes.flow[b]) / size) ** 2).sum(axis=1)
    return np.where(gaps[:, 0] == 1, np.minimum(errors, by_flow), errors)


def _growth(context: Context, a: Array, b: Array) -> Array:
    return ((context.nodes.state[b] - context.nodes.state[a])[:, 2:] ** 2).sum(axis=1)


def _log_distances(context: Context, a: Array, b: Array, basis: Array) -> tuple[Array, Array]:
    sides = []
    for side, rows in enumerate((a, b)):
        distinct, places = np.unique(rows, return_inverse=True)
        looks, clarity = context.looks(side, distinct)
        sides.append(((looks @ basis).astype(np.float32)[places], clarity[places]))
    (before, clear_before), (after, clear_after) = sides
    distance = np.log(((before - after) ** 2).sum(axis=1) + 1e-3)
    return distance, np.sqrt(clear_before * clear_after)


def _components(
    errors: tuple[Array, Array], stds: Iterable[Array], gaps: Array, params: LinkParams
) -> tuple[Array, Array]:
    """The negative log-likelihoods of steady motion and of an abrupt move."""

    def both(shift_std: Array, growth_std: Array) -> Array:
        shift, growth = _nll(errors[0], shift_std).mean(axis=0), _nll(errors[1], growth_std)
        return shift + params.growth_weight * growth

    return both(*stds), both(*(a * gaps**b for a, b in (params.abrupt_shift, params.abrupt_growth)))


def _nll(squares: Array, std: Array) -> Array:
    """Of a Student-t distribution in two dimensions, less a constant."""
    return 2 * np.log(std) + (_DOF + 2) / 2 * np.log1p(squares / (_DOF * std**2))


def _fit_std(squares: Array, least: float) -> float:
    """From the median, which is dof * (2^(2 / dof) - 1) variances."""
    return float(np.hypot(least, (np.median(squares) / (_DOF * (2 ** (2 / _DOF) - 1))) ** 0.5))
