"""The Labeling Assistant of Le et al., which turns a shot's detections into pseudo-labels.

Its steps: 1. threshold, 2. link into tubelets, 3. vote on the class, 4. extend with a tracker.
"""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import largest_iou, nms, to_cxcywh
from isa_core.matching import assign
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections, Shot, appearance_distance, times_of
from isa_core.tracking.params import DEFAULTS, TrackingParams, TubeletParams
from isa_core.tracking.siamese import extend
from isa_core.tracking.skipping import is_stable
from isa_core.tracking.smoothing import smooth, split_tracks

_TRANSITION = np.array([[1.0, 1.0], [0.0, 1.0]])
_PROCESS_NOISE = np.array([[1.0, 0.5], [0.5, 1.0]])


def labeling_assistant(
    detections: Sequence[Detections],
    frames: Shot,
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
) -> Boxes:
    """Boxes with `frame` and `track` set, and one class per track."""
    confident = [d[threshold(d.boxes, settings.score_threshold, params)] for d in detections]
    times = times_of(frames)
    limits = min(settings.min_tubelet_frames, times[-1] + 1), params.tubelets.min_density
    tubelets = split_tracks(_link(confident, params.tubelets))
    stable = [vote(own) for own in tubelets if is_stable(own.frame, own.frame, times, *limits)]
    tracks = extend(Boxes.concat(stable), detections, frames, settings.tracker_iou, params.siamese)
    return _fill_gaps(tracks, frames, params)


def threshold(boxes: Boxes, min_score: float, params: TrackingParams = DEFAULTS) -> Array:
    """Rows of the confident boxes, after NMS across classes."""
    rows = np.flatnonzero(boxes.score >= min_score)
    return rows[nms(boxes[rows], params.tubelets.duplicate_iou, across_classes=True)]


def vote(tubelet: Boxes) -> Boxes:
    """Equation 1: the whole tubelet takes the class with the largest total score."""
    return tubelet.but(label=np.bincount(tubelet.label, tubelet.score).argmax())


def _fill_gaps(tubelets: Boxes, frames: Shot, params: TrackingParams) -> Boxes:
    """Smooths each tubelet and interpolates its gaps, except where another one has the object."""
    count, kept = len(frames), []
    full = smooth(tubelets, np.zeros(count, bool), frames, params)
    given = np.isin(full.track * count + full.frame, tubelets.track * count + tubelets.frame)
    for real, filled in zip(full[given].by_frame(count), full[~given].by_frame(count), strict=True):
        kept += [real, filled[largest_iou(filled.xyxy, real.xyxy) < params.tubelets.duplicate_iou]]
    return Boxes.concat(kept)


class _KalmanTrack:
    """A constant-velocity filter on centre and size. The four values share one covariance."""

    def __init__(
        self, number: int, box: Array, embedding: Array, label: int, params: TubeletParams
    ) -> None:
        self.number, self.label, self.age, self.params = number, label, 0, params
        self.embedding = embedding.astype(np.float32)
        self.state = np.stack([box, np.zeros(4)])
        self.covariance = np.diag([params.measurement_std**2, params.initial_speed_std**2])

    def predict(self) -> None:
        self.state[0, :2] += self.state[1, :2]  # an extrapolated size could reach zero
        noise = _PROCESS_NOISE * self.params.acceleration_std**2
        self.covariance = _TRANSITION @ self.covariance @ _TRANSITION.T + noise
        self.age += 1

    def distance(self, boxes: Array) -> Array:
        """Squared Mahalanobis distance of each box from the prediction."""
        size, variance = self.state[0, 2:], self.covariance[0, 0] + self.params.measurement_std**2
        shift = ((boxes[:, :2] - self.state[0, :2]) / ((size + size.mean()) / 2)) ** 2
        growth = np.log(boxes[:, 2:] / size) ** 2
        return shift.sum(1) / variance + growth.sum(1) / self.params.size_std**2

    def update(self, box: Array, embedding: Array, label: int) -> None:
        gain = self.covariance[:, 0] / (self.covariance[0, 0] + self.params.measurement_std**2)
        self.state += np.outer(gain, box - self.state[0])
        self.covariance = self.covariance - np.outer(gain, self.covariance[0])
        self.embedding += self.params.embedding_rate * (embedding - self.embedding)
        self.label, self.age = label, 0


def _link(detections: Sequence[Detections], params: TubeletParams) -> Boxes:
    """DeepSORT: every box, with `frame` and `track` set. A track may mix classes and have gaps."""
    active: list[_KalmanTrack] = []
    linked, started = [], 0
    for index, found in enumerate(detections):
        active = [track for track in active if track.age < params.max_age]
        for track in active:
            track.predict()
        boxes = to_cxcywh(found.boxes.xyxy)
        matches = _matching_cascade(active, boxes, found, params)
        for row, box in enumerate(boxes):
            measured = box, found.embeddings[row], found.boxes.label[row]
            if row in matches:
                matches[row].update(*measured)
            else:
                matches[row] = _KalmanTrack(started, *measured, params)
                active.append(matches[row])
                started += 1
        numbers = [matches[row].number for row in range(len(found))]
        linked.append(found.boxes.but(frame=index, track=numbers))
    return Boxes.concat(linked)


def _matching_cascade(
    active: list[_KalmanTrack], boxes: Array, found: Detections, params: TubeletParams
) -> dict[int, _KalmanTrack]:
    """The track of each matched row. The most recently updated tracks are matched first."""
    matches: dict[int, _KalmanTrack] = {}
    for age in sorted({track.age for track in active}):
        group = [track for track in active if track.age == age]
        motion = np.stack([track.distance(boxes) for track in group]) / params.motion_gate
        embeddings = np.stack([track.embedding for track in group])
        appearance = appearance_distance(embeddings, found.embeddings) / params.appearance_gate
        changed = np.array([track.label for track in group])[:, None] != found.boxes.label
        gain = params.max_cost - motion - appearance - params.class_change_cost * changed
        gain[(motion > 1) | (appearance > 1)] = 0
        gain[:, list(matches)] = 0
        matches |= {int(row): group[at] for at, row in zip(*assign(gain), strict=True)}
    return matches
