"""Bounding-box regression, as in R-CNN: a second stage that tightens each box.

A head predicts a box from the cells around its centre. This looks at the features along the box's
own edges. It is ridge regression, fitted to jittered copies of the training boxes.
"""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save_file
from scipy.linalg import cho_factor, cho_solve

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.roi_align import roi_align
from isa_core.geometry import to_cxcywh, to_xyxy
from isa_core.training.model import Sample
from isa_core.training.params import BoxRegressionParams

_FILE = "box_regression.safetensors"
# Saved weights depend on these three.
_CHANNELS = 32  # the first, and so the principal ones, of each of the two finer maps
_POINTS = 6  # along each side of the window
_CONTEXT = 1.4  # sides of its box that the window spans


class BoxRegressor(NamedTuple):
    weights: Array
    """(features + 1, 4) for the shift of each edge, in box sides. The last row is the bias."""

    @classmethod
    def fit(
        cls,
        samples: Sequence[Sample],
        steps: int,
        rng: np.random.Generator,
        params: BoxRegressionParams,
    ) -> "BoxRegressor | None":
        """Its effort follows the `steps` of a whole training. None without any object."""
        count = min(params.max_examples, params.examples_per_step * steps)
        objects = Boxes.concat(boxes.objects.but(frame=n) for n, (_, boxes) in enumerate(samples))
        if not (len(objects) and count):
            return None
        odds = np.bincount(objects.label)[objects.label] ** -0.5  # to oversample rare classes
        true = objects[np.sort(rng.choice(len(objects), count, p=odds / odds.sum()))]
        jittered = true.xyxy + rng.normal(0, params.jitter, true.xyxy.shape) * _sides(true.xyxy)
        targets = ((true.xyxy - jittered) / _sides(jittered)).astype(np.float32)
        frames = ((samples[true.frame[own[0]]][0], jittered[own]) for own in true.rows_by_frame())
        inputs = np.vstack([_features(frame, xyxy) for frame, xyxy in frames])
        centred = inputs - (mean := inputs.mean(axis=0))
        gram = centred @ centred.T
        gram[np.diag_indices(count)] += params.ridge * gram.trace() / len(mean) + 1e-6
        weights = centred.T @ cho_solve(cho_factor(gram, overwrite_a=True), targets)
        return cls(np.vstack([weights, -mean @ weights]))

    def refine(self, frame: FrameFeatures, boxes: Boxes, params: BoxRegressionParams) -> Boxes:
        rows, xyxy = boxes.score >= params.min_score, boxes.xyxy.copy()
        if rows.any():
            shifts = _features(frame, xyxy[rows]) @ self.weights[:-1] + self.weights[-1]
            xyxy[rows] += shifts.clip(-params.max_shift, params.max_shift) * _sides(xyxy[rows])
        return boxes.but(xyxy=xyxy).clipped(*frame.size)

    def save(self, folder: Path) -> None:
        save_file({"weights": np.ascontiguousarray(self.weights)}, folder / _FILE)

    @classmethod
    def load(cls, folder: Path) -> "BoxRegressor | None":
        path = folder / _FILE
        return cls(load(path.read_bytes())["weights"]) if path.exists() else None


def _sides(xyxy: Array) -> Array:
    return np.tile(xyxy[:, 2:] - xyxy[:, :2], 2)


def _features(frame: FrameFeatures, xyxy: Array) -> Array:
    """(n, features) of unit length, so that unfamiliar footage cannot give large shifts."""
    windows = to_xyxy(to_cxcywh(xyxy) * [1, 1, _CONTEXT, _CONTEXT])
    parts = [
        roi_align(frame, grid[..., :_CHANNELS], windows, _POINTS, _POINTS) * scale[:_CHANNELS]
        for grid, scale in zip(frame.maps[:2], frame.scales[:2], strict=True)
    ]
    values = np.concatenate(parts, axis=-1, dtype=np.float32).reshape(len(xyxy), -1)
    return values / np.linalg.norm(values, axis=1, keepdims=True).clip(1e-6)
