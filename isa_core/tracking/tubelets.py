"""Linking detections into tubelets as DeepSORT does: by Kalman motion and by appearance."""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import to_cxcywh
from isa_core.matching import assign
from isa_core.tracking.appearance import Detections, appearance_distance

_MAX_AGE = 15
"""Frames that a tubelet may go unseen."""
_GATE = 13.28
"""Chi-squared at 99% for four degrees of freedom."""
_MAX_UNLIKENESS = 0.8
_CLASS_CHANGE_COST = 0.25
# Standard deviations, in box sizes.
_MEASUREMENT, _ACCELERATION, _FIRST_SPEED = 0.12, 0.04, 0.35

_STEP = np.array([[1.0, 1.0], [0.0, 1.0]])
_STEP_NOISE = np.array([[1.0, 0.5], [0.5, 1.0]]) * _ACCELERATION**2


class _Tubelet:
    """A constant-velocity filter on centre and size. The four share one covariance."""

    def __init__(self, number: int, box: Array, look: Array, label: int) -> None:
        self.number, self.label, self.age = number, label, 0
        self.look = look.astype(np.float32)
        self.state = np.stack([box, np.zeros(4)])
        self.covariance = np.diag([_MEASUREMENT**2, _FIRST_SPEED**2])

    def predict(self) -> None:
        self.state[0, :2] += self.state[1, :2]  # a size that ran on unseen could reach zero
        self.covariance = _STEP @ self.covariance @ _STEP.T + _STEP_NOISE
        self.age += 1

    def distance(self, boxes: Array) -> Array:
        """Squared Mahalanobis distance of each box from the prediction."""
        size = self.state[0, 2:]
        shift = ((boxes[:, :2] - self.state[0, :2]) / ((size + size.mean()) / 2)) ** 2
        growth = np.log(boxes[:, 2:] / size) ** 2
        return shift.sum(1) / (self.covariance[0, 0] + _MEASUREMENT**2) + growth.sum(1) / 0.25**2

    def update(self, box: Array, look: Array, label: int) -> None:
        gain = self.covariance[:, 0] / (self.covariance[0, 0] + _MEASUREMENT**2)
        self.state += np.outer(gain, box - self.state[0])
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.look += 0.3 * (look - self.look)
        self.label, self.age = label, 0


def link(frames: Sequence[Detections]) -> Boxes:
    """All the boxes, with `frame` and `track` set. A tubelet may mix classes and have gaps."""
    alive: list[_Tubelet] = []
    linked, started = [], 0
    for index, seen in enumerate(frames):
        alive = [tubelet for tubelet in alive if tubelet.age < _MAX_AGE]
        for tubelet in alive:
            tubelet.predict()
        boxes, labels = to_cxcywh(seen.boxes.xyxy), seen.boxes.label
        owners = _associate(alive, boxes, seen)
        for row in range(len(seen)):
            if row in owners:
                owners[row].update(boxes[row], seen.embeddings[row], labels[row])
            else:
                owners[row] = _Tubelet(started, boxes[row], seen.embeddings[row], labels[row])
                alive.append(owners[row])
                started += 1
        tracks = [owners[row].number for row in range(len(seen))]
        linked.append(seen.boxes.but(frame=index, track=tracks))
    return Boxes.concat(linked)


def _associate(alive: list[_Tubelet], boxes: Array, seen: Detections) -> dict[int, _Tubelet]:
    """The matching cascade: the tubelets that were seen most recently choose first."""
    owners: dict[int, _Tubelet] = {}
    for age in sorted({tubelet.age for tubelet in alive}):
        group = [tubelet for tubelet in alive if tubelet.age == age]
        motion = np.stack([tubelet.distance(boxes) for tubelet in group]) / _GATE
        embeddings = (
            appearance_distance(np.stack([t.look for t in group]), seen.embeddings)
            / _MAX_UNLIKENESS
        )
        changed = np.array([tubelet.label for tubelet in group])[:, None] != seen.boxes.label
        gain = 1.5 - motion - embeddings - _CLASS_CHANGE_COST * changed
        gain[(motion > 1) | (embeddings > 1)] = 0
        gain[:, list(owners)] = 0
        owners |= {int(row): group[at] for at, row in zip(*assign(gain), strict=True)}
    return owners
