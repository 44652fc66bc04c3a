"""A linear probe of the objects' classes, to tell whether an augmentation preserves them."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array
from isa_core.sampling import thin
from isa_core.training.model import Sample
from isa_core.training.ridge import fit_ridge

_GRID = (np.arange(4) + 0.5) / 4
_RIDGE = 0.3
_MIN_OBJECTS = 3
_RELIABLE, _MISLED = 0.9, 0.35
"""Shares of a class's objects that it gets right."""


class ClassProbe(NamedTuple):
    mean: Array
    weights: Array
    reliable: Array
    """The classes that it recognises when each object is left out in turn."""
    most: int

    @classmethod
    def fit(cls, samples: Sequence[Sample], most: int) -> "ClassProbe | None":
        """On at most so many objects. None where they are all of one class."""
        inputs, labels = _objects(samples, most)
        if len(classes := np.unique(labels)) < 2:
            return None
        mean = inputs.mean(axis=0)
        weights, bias, left_out = fit_ridge(inputs - mean, labels, classes[-1] + 1, _RIDGE)
        right = left_out.argmax(axis=1) == labels
        reliable = [c for c in classes if _accuracy(right[labels == c], 0) >= _RELIABLE]
        return cls(mean, np.vstack([weights, bias]), np.array(reliable), most)

    def is_misled(self, samples: Sequence[Sample]) -> bool:
        """Whether it takes most objects of some reliable class for another reliable one."""
        inputs, labels = _objects(samples, self.most)
        if not len(labels):
            return False
        found = ((inputs - self.mean) @ self.weights[:-1] + self.weights[-1]).argmax(axis=1)
        right = (found == labels) | ~np.isin(found, self.reliable)
        return any(_accuracy(right[labels == c], 1) <= _MISLED for c in self.reliable)


def _accuracy(right: Array, default: float) -> float:
    return right.mean() if len(right) >= _MIN_OBJECTS else default


def _objects(samples: Sequence[Sample], most: int) -> tuple[Array, Array]:
    """For each object, its features on a grid, so that their layout counts, and its class."""
    every = [
        (frame, boxes, row) for frame, boxes in samples for row in np.flatnonzero(~boxes.ignore)
    ]
    inputs, labels = [], []
    for frame, boxes, row in thin(every, most):
        grid = frame.maps[0]
        x1, y1, x2, y2 = boxes.xyxy[row] * frame.cells_per_pixel(grid)
        ys = (y1 + _GRID * (y2 - y1)).astype(int).clip(0, grid.shape[0] - 1)
        xs = (x1 + _GRID * (x2 - x1)).astype(int).clip(0, grid.shape[1] - 1)
        values = (grid[np.ix_(ys, xs)] * frame.scales[0]).ravel()
        inputs.append(values / max(1e-6, np.linalg.norm(values)))
        labels.append(boxes.label[row])
    return np.array(inputs), np.array(labels, int)
