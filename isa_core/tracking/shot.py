"""The entry point of tracking: the labels of one shot, with the camera's motion compensated."""

from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import nearest, to_cxcywh
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections, StabilisedFrame
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.params import DEFAULTS, CameraMotionParams, TrackingParams
from isa_core.tracking.propagation import propagate


def label_shot(
    features: Sequence[FrameFeatures],
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
) -> Boxes:
    """Boxes with `frame` and `track` set. Frames count from the start of the shot."""
    confident = [d.boxes[threshold(d.boxes, settings.score_threshold, params)] for d in detections]
    offsets = camera_offsets([f.shift for f in features[1:]], confident, params.camera_motion)
    drifts = np.diff(offsets[:, :2], axis=0, prepend=0)
    frames = list(map(StabilisedFrame, features, offsets, drifts))
    if offsets.any():
        detections = [
            Detections(found.boxes.moved(frame.offset), found.embeddings, found.flow + frame.drift)
            for found, frame in zip(detections, frames, strict=True)
        ]
    if reviewed:
        reviewed = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}
        boxes = propagate(detections, reviewed, frames, settings, params)
    else:
        boxes = labeling_assistant(detections, frames, settings, params)
    return boxes.moved(-offsets[boxes.frame]).clipped(*features[0].size)


def camera_offsets(
    shifts: Sequence[Array], confident: Sequence[Boxes], params: CameraMotionParams
) -> Array:
    """(frames, 4) offsets, from the image `shifts` between consecutive frames.

    They are all 0 unless they reduce the motion of the `confident` boxes: a camera may follow its
    subject, and against a blank sky the measured shift is that of the subject.
    """
    raw, residual = 0.0, 0.0
    for shift, (before, after) in zip(shifts, pairwise(confident), strict=True):
        raw += _box_motion(before, after, np.zeros(2))
        residual += _box_motion(before, after, shift)
    if not residual < params.max_residual * raw:
        return np.zeros((len(confident), 4))
    return np.tile(-np.cumsum([np.zeros(2), *shifts], axis=0), 2)


def _box_motion(before: Boxes, after: Boxes, shift: Array) -> float:
    """The summed distance from each box to the nearest in the next frame, up to a box size each."""
    a, b = to_cxcywh(before.xyxy)[:, None], to_cxcywh(after.xyxy)
    b = b[nearest(a[:, 0, :2] + shift, b[:, :2])]
    distances = np.linalg.norm((b[..., :2] - shift - a[..., :2]) / a[..., 2:], axis=2)
    return float(distances.min(axis=1, initial=1).sum()) if len(after) else 0.0
