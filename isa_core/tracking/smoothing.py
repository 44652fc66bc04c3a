"""Smoothing a track's detected and reviewed boxes into one steady box per frame.

The centre and log size each keep their velocity, but for random accelerations. A detector measures
them with jitter, and with a bias that drifts: a box that is too wide now is too wide in the next
frame too. Reviewed boxes have no bias, so they reveal it. The model is linear and Gaussian, so one
banded system gives both the estimate and its likelihood, in time linear in the track's length.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_solve_banded, cholesky_banded
from scipy.ndimage import maximum_filter1d, median_filter

from exchange.boxes import Array, Boxes
from isa_core.geometry import at_edge, box_size, occlusion_by_frame, to_state, to_xyxy
from isa_core.tracking.appearance import Shot, times_of
from isa_core.tracking.params import DEFAULTS, SmoothingParams, TrackingParams


class _Model(NamedTuple):
    """Arrays of (4, frames). A precision is one over a variance, and 0 for no measurement."""

    measured: Array
    detector_precision: Array
    review_precision: Array
    bias_std: Array
    flow: Array
    flow_std: Array
    acceleration_std: Array
    momentum: Array
    """(4, 1) the share of its velocity that a value keeps from frame to frame."""
    bias_correlation: float

    def scaled(self, scales: dict[str, Array]) -> "_Model":
        return self._replace(**{name: getattr(self, name) * by for name, by in scales.items()})


def split_tracks(boxes: Boxes) -> list[Boxes]:
    """One entry for each track, in frame order."""
    return [boxes[rows] for rows in boxes.rows_by_track()]


def smooth(boxes: Boxes, is_key: Array, frames: Shot, params: TrackingParams = DEFAULTS) -> Boxes:
    """Every track, from its first frame to its last. A box may reach out of the image. The motion
    model also runs through the frames that were skipped, though those get no boxes here.

    `is_key` marks the reviewed frames. There, a `weight` under 1 is a box accepted, not drawn.
    """
    times = times_of(frames)
    tracks = split_tracks(boxes.but(frame=times[boxes.frame]))
    is_key = np.isin(np.arange(times[-1] + 1), times[is_key])
    lines = Boxes.concat(interpolate(track, params.smoothing) for track in tracks)
    bounds, flow = np.zeros((len(lines), 4)), np.full((len(lines), 2), np.nan)
    seen = np.flatnonzero(np.isin(lines.frame, times))
    shown = lines[seen].but(frame=np.searchsorted(times, lines.frame[seen]))
    for own in shown.rows_by_frame():
        frame, rows = frames[shown.frame[own[0]]], seen[own]
        bounds[rows] = frame.bounds
        flow[rows] = frame.flow(lines.xyxy[rows], params.appearance) / frame.gap
    covered, xyxy = occlusion_by_frame(lines), lines.xyxy.copy()
    for track, rows in zip(tracks, lines.rows_by_track(), strict=True):
        if len(rows) > 2:
            given = rows[track.frame - track.frame[0]]
            if params.smoothing.restore_truncated:
                track = _restore_truncated(track, bounds[given])
            model = _model(track, is_key, flow[rows].T, covered[given], params.smoothing)
            state = _estimate(model, params.smoothing).T
            xyxy[rows] = to_xyxy(np.hstack([state[:, :2], np.exp(state[:, 2:])]))
    return shown.but(xyxy=xyxy[seen])


def interpolate(track: Boxes, params: SmoothingParams) -> Boxes:
    """The track with straight lines across its gaps."""
    frames, at = np.arange(track.frame[0], track.frame[-1] + 1), track.frame - track.frame[0]
    score = np.full(len(frames), params.gap_score * track.score.mean())
    score[at] = track.score
    return Boxes.of(_interp(at, track.xyxy).T, track.label[0], score, track.track[0], frames)


def _interp(at: Array, rows: Array) -> Array:
    """(columns, frames) from rows at some frames."""
    return np.stack([np.interp(np.arange(at[-1] + 1), at, column) for column in rows.T])


def _restore_truncated(track: Boxes, bounds: Array) -> Boxes:
    """Where the image's edge cuts a box, it gets back the size that it has elsewhere. An object
    that leaves then keeps its speed and size, instead of slowing down and shrinking."""
    at, xyxy = track.frame, track.xyxy.copy()
    sides, (low, high) = xyxy[:, 2:] - xyxy[:, :2], np.hsplit(at_edge(xyxy, bounds), 2)
    for axis in range(2):
        inside = low[:, axis] == high[:, axis]
        if inside.any():
            lost = (np.interp(at, at[inside], sides[inside, axis]) - sides[:, axis]).clip(0)
            xyxy[:, axis] -= lost * low[:, axis]
            xyxy[:, axis + 2] += lost * high[:, axis]
    return track.but(xyxy=xyxy)


def _model(
    track: Boxes, is_key: Array, flow: Array, covered: Array, params: SmoothingParams
) -> _Model:
    """`flow` is (2, frames) pixels, NaN on a skipped frame. `covered` is the occluded share of each
    of the boxes."""
    at, reviewed, state = track.frame - track.frame[0], is_key[track.frame], to_state(track.xyxy)
    measured = _interp(at, state)
    ones = np.ones_like(measured[2:])
    sides = np.vstack([np.exp(measured[2:]) * params.centre_ratio, ones])
    size = np.vstack([box_size(measured.T).T, ones])

    # Sides change slowly, so their jitter is the detector's, however wildly the object moves.
    changes = np.abs(np.diff(state[~reviewed, 2:], axis=0))
    jitter = np.hypot(np.median(changes, axis=0) if len(changes) else [0, 0], params.min_jitter_std)
    detector, person = np.zeros((2, len(sides.T)))
    detector[at] = ~reviewed * track.score**2 / (1 + params.occlusion_variance * covered)
    seen = np.flatnonzero(np.isfinite(flow[0]))
    detector[seen] *= np.gradient(seen)  # a detection stands for the skipped frames around it
    person[at] = reviewed / np.where(track.weight < 1, params.accepted_std, params.drawn_std) ** 2

    steps, flow = np.gradient(measured[:2], axis=1), _interp(seen, flow.T[seen])
    speed = np.linalg.norm(np.maximum(abs(flow), abs(steps)) / size[:2], axis=0)
    flow_std = size[:2] * np.hypot(params.flow_std, params.fast_flow_std * speed**2)
    sustained = median_filter(np.linalg.norm(steps / size[:2], axis=0), 3, mode="nearest")
    agility = np.repeat(params.agility, 2)[:, None] * maximum_filter1d(sustained, 3)
    return _Model(
        measured,
        detector / (np.tile(jitter, 2)[:, None] * sides) ** 2,
        person / sides**2,
        params.bias_std * sides,
        np.vstack([flow, 0 * ones]),
        np.vstack([flow_std, ones]),  # flow says little about size
        np.hypot(np.repeat(params.acceleration_std, 2)[:, None], agility) * size,
        np.repeat(params.momentum, 2)[:, None],
        np.exp(-1 / params.bias_frames),
    )


def _estimate(model: _Model, params: SmoothingParams) -> Array:
    """(4, frames) by iteratively reweighted least squares, for three frames or more.

    Each kind of noise is scaled to fit the measurements: a pedestrian moves smoothly and a ball
    does not, and flow that disagrees with the boxes is ignored.
    """

    def inflation(squared_residual: Array) -> Array:
        return np.maximum(1, (params.noise_dof + squared_residual) / (params.noise_dof + 1))

    mean = model.measured.mean(axis=1, keepdims=True)
    model = robust = model._replace(measured=model.measured - mean)
    grids = {
        "acceleration_std": params.acceleration_scales,
        "flow_std": params.flow_scales,
        "bias_std": params.bias_scales,
    }
    scales = dict.fromkeys(grids, np.ones_like(mean))
    for iteration in range(params.iterations):
        if params.fit_noise and iteration % 2 == 0:
            for name, grid in grids.items():
                scales[name] = _fit_scale(robust, scales, name, grid)
        state, bias, _ = _solve(robust.scaled(scales))
        fitted = model.scaled(scales)
        error = (model.measured - state - bias) ** 2 * model.detector_precision
        error += (bias / fitted.bias_std) ** 2
        step = np.diff(state, prepend=state[:, :1])
        acceleration = np.diff(step, append=step[:, -1:]) + (1 - model.momentum) * step
        jolt, slip = acceleration / fitted.acceleration_std, (step - model.flow) / fitted.flow_std
        robust = model._replace(
            detector_precision=model.detector_precision / inflation(2 * error.mean(axis=0)),
            flow_std=model.flow_std * inflation(slip**2) ** 0.5,
            acceleration_std=model.acceleration_std * inflation(jolt**2) ** 0.5,
        )
    return state + mean


def _fit_scale(model: _Model, scales: dict[str, Array], name: str, grid: Sequence[float]) -> Array:
    """(4, 1) the posterior mean of one scale, in logarithms, with a prior that favours 1."""
    logs = np.log(grid)[:, None]
    costs = np.stack([_solve(model.scaled(scales | {name: np.exp(log)}))[2] for log in logs])
    costs += logs**2 / 2
    odds = np.exp(costs.min(axis=0) - costs)
    return np.exp((odds * logs).sum(axis=0) / odds.sum(axis=0))[:, None]


def _solve(model: _Model) -> tuple[Array, Array, Array]:
    """The state, the bias, and (4,) the negative log-likelihood, less what no scale changes.
    The unknowns alternate: a frame's value, then its bias."""
    measured, detector, review, bias_std, flow, flow_std, acceleration_std, momentum, rho = model
    bands, rhs = np.zeros((5, *measured.shape, 2)), np.zeros((*measured.shape, 2))
    state, bias = bands[::2, ..., 0], bands[::2, ..., 1]
    _penalise(state, [1], detector + review)
    _penalise(bias, [1], detector)
    bands[1, ..., 0] = detector
    rhs[..., 0], rhs[..., 1] = (detector + review) * measured, detector * measured

    flow, flow_precision = flow[:, 1:], flow_std[:, 1:] ** -2
    _penalise(state, [-1, 1], flow_precision)
    rhs[..., 0] -= np.diff(flow_precision * flow, prepend=0, append=0)

    stiffness = acceleration_std[:, 1:-1] ** -2
    initial = stiffness[:, :1] * (1 - momentum**2)
    _penalise(state, [momentum, -1 - momentum, 1], stiffness)
    _penalise(state, [-1, 1], initial)
    _penalise(bias, [-rho, 1], bias_std[:, 1:] ** -2 / (1 - rho**2))
    _penalise(bias, [1], bias_std[:, :1] ** -2)

    factor = cholesky_banded(bands.reshape(5, -1), lower=True, check_finite=False)
    solved = cho_solve_banded((factor, True), rhs.ravel(), check_finite=False).reshape(rhs.shape)
    cost = np.log(factor[0].reshape(len(rhs), -1)).sum(axis=1) - (solved * rhs).sum((1, 2)) / 2
    precisions = np.hstack([initial, stiffness, flow_precision, bias_std**-2])
    cost += ((flow_precision * flow**2).sum(axis=1) - np.log(precisions).sum(axis=1)) / 2
    return solved[..., 0], solved[..., 1], cost


def _penalise(bands: Array, taps: list[Array | float], weights: Array) -> None:
    """Adds the weighted squares of `taps` times neighbouring unknowns, from the first frame on.
    `bands` is (3, values, frames): the diagonal, and the two below it."""
    count = weights.shape[1]
    for first, a in enumerate(taps):
        for apart, b in enumerate(taps[first:]):
            bands[apart, :, first : first + count] += weights * a * b
