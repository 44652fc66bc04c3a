"""Finding careless reviews, with a model that is not trained on the frame that it judges.

The trained model has seen every reviewed frame, and has partly learnt their mistakes. So it only
suggests where objects may be. A ridge classifier on the boxes' features then judges the
suggestions and the reviewed boxes. Its predictions for each frame, were that frame left out, have a
closed form. In a clip, the frames beside it say how many objects it should have, and vouch for the
suggestions whose scores the model has learnt to lower.
"""

import math
from collections.abc import Callable, Iterable
from typing import NamedTuple

import numpy as np
from scipy.linalg import cho_factor, cho_solve

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.roi_align import roi_align
from isa_core.geometry import largest_iou, nms, to_cxcywh, to_xyxy
from isa_core.metrics import ignored_share
from isa_core.sampling import thin
from isa_core.training.params import CheckParams


class ReviewedFrame(NamedTuple):
    features: FrameFeatures
    boxes: Boxes
    """With its ignore regions."""
    suggested: Boxes
    """The model's boxes. A score of 1 is its threshold."""
    beside: Callable[[], Iterable[Boxes]]
    """The same for each adjacent frame, if it has any."""


class Verdict(NamedTuple):
    missing: int
    wrong: int


class _Examples(NamedTuple):
    """Of one frame: first its reviewed boxes, then the other suggestions, then background."""

    inputs: Array
    labels: Array
    """The class, or -1 for background."""
    objects: int
    others: Boxes
    beside: Callable[[], Iterable[Boxes]]


def check_frames(
    frames: Iterable[ReviewedFrame], classes: int, rng: np.random.Generator, params: CheckParams
) -> list[Verdict]:
    """For each, its errors if they are far more than those of the rest, and otherwise none."""
    examples = [_examples(frame, rng, params) for frame in frames]
    trusted = np.ones(len(examples), bool)
    for _ in range(params.passes):  # the frames that are suspect mislead the classifier too
        scores = _left_out(examples, trusted, classes, params.ridge)
        errors = np.array([_errors(*pair, params) for pair in zip(examples, scores, strict=True)])
        limits = params.min_share + np.median(_shares(errors), axis=0)
        for row, (own, score) in enumerate(zip(examples, scores, strict=True)):
            # Adjacent frames are read only if, by vouching for all, they could make it suspect.
            if (_shares(np.array([_errors(own, score, params, own.others)])) >= limits).any():
                errors[row] = _errors_in_context(own, score, params)
        trusted = (_shares(errors) < limits).all(axis=1)
    return [Verdict(*(own[:2] * ~ok).tolist()) for own, ok in zip(errors, trusted, strict=True)]


def _examples(frame: ReviewedFrame, rng: np.random.Generator, params: CheckParams) -> _Examples:
    features, objects = frame.features, frame.boxes.objects
    suggested = frame.suggested[frame.suggested.score >= params.min_suggestion]
    is_free = largest_iou(suggested.xyxy, objects.xyxy) < params.match_iou
    others = suggested[is_free & (ignored_share(suggested, frame.boxes) <= 0.5)]
    others = others[nms(others, params.nms_iou, across_classes=True)]
    # A crowd is sampled, the same share of its boxes and of the suggestions.
    share = min(1, params.max_boxes / max(1, len(objects)))
    others = others[thin(range(len(others)), math.ceil(share * len(others)))][: params.max_boxes]
    kept = thin(range(len(objects)), params.max_boxes)
    sample = np.tile(to_cxcywh(objects.xyxy[kept]), (2, 1))
    sample[:, :2] += sample[:, 2:] * rng.normal(0, params.shift, (len(sample), 2))
    sample[len(kept) :, :2] = rng.random((len(kept), 2)) * features.size
    background = Boxes.of(to_xyxy(sample))
    is_clear = largest_iou(background.xyxy, objects.xyxy) < params.background_iou
    background = background[is_clear & (ignored_share(background, frame.boxes) <= 0.5)]
    xyxy = Boxes.concat([objects[kept], others, background]).xyxy
    labels = np.append(objects.label[kept], np.full(len(xyxy) - len(kept), -1))
    return _Examples(_describe(features, xyxy, params), labels, len(kept), others, frame.beside)


def _describe(frame: FrameFeatures, xyxy: Array, params: CheckParams) -> Array:
    """(n, features + 1) of unit length, and a 1 for the bias."""
    windows, side = to_xyxy(to_cxcywh(xyxy) * [1, 1, params.context, params.context]), params.points
    parts = [
        roi_align(frame, grid[..., : params.channels], windows, side, side)
        * scale[: params.channels]
        for grid, scale in zip(frame.maps[:2], frame.scales[:2], strict=True)
    ]
    values = np.concatenate(parts, axis=-1, dtype=np.float32)
    values = values.reshape(len(xyxy), np.prod(values.shape[1:]))
    values /= np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6)
    return np.pad(values, [(0, 0), (0, 1)], constant_values=1)


def _left_out(examples: list[_Examples], trusted: Array, classes: int, ridge: float) -> list[Array]:
    """For each frame, (examples, classes) scores from the trusted frames other than itself."""
    targets = [np.eye(classes + 1, classes, dtype=np.float32)[own.labels] for own in examples]
    rows = np.flatnonzero(trusted)
    inputs = np.vstack([examples[row].inputs for row in rows]).astype(float)
    factor = cho_factor(inputs.T @ inputs + ridge * np.eye(inputs.shape[1]))
    inverse = cho_solve(factor, np.eye(inputs.shape[1]))
    weights, scores = inverse @ (inputs.T @ np.vstack([targets[row] for row in rows])), []
    for own, wanted, is_used in zip(examples, targets, trusted, strict=True):
        fitted = own.inputs @ weights
        if is_used:
            leverage = own.inputs @ inverse @ own.inputs.T
            fitted = wanted - np.linalg.solve(np.eye(len(wanted)) - leverage, wanted - fitted)
        scores.append(fitted)
    return scores


def _errors(
    examples: _Examples,
    scores: Array,
    params: CheckParams,
    vouched: Boxes | None = None,
    most_objects: int | None = None,
) -> tuple[int, int, int]:
    """The objects with no box, the wrong boxes, and all the objects."""
    count, others = examples.objects, examples.others
    objectness = scores.sum(axis=1)  # classes that look alike share the score
    lead = scores[:count].max(axis=1) - scores[np.arange(count), examples.labels[:count]]
    wrong = int(((objectness[:count] < params.wrong_score) | (lead > params.class_margin)).sum())
    is_object = objectness[count : count + len(others)] >= params.missing_score
    is_likely = others.score >= params.likely_suggestion
    if vouched is not None:
        is_likely |= largest_iou(others.xyxy, vouched.xyxy) >= params.match_iou
    missing = int((is_object & is_likely).sum())
    if most_objects is not None:
        missing = min(missing, max(0, most_objects - count + wrong))
    return missing, wrong, count + max(0, missing - wrong)


def _errors_in_context(
    examples: _Examples, scores: Array, params: CheckParams
) -> tuple[int, int, int]:
    near = [own[own.score >= params.likely_suggestion] for own in examples.beside()]
    most = max((len(nms(own, params.match_iou, True)) for own in near), default=None)
    return _errors(examples, scores, params, Boxes.concat(near), most)


def _shares(errors: Array) -> Array:
    """(frames, 2) of their objects that are missing, and wrong. A misplaced box is both."""
    return errors[:, :2] / errors[:, 2:].clip(1)
