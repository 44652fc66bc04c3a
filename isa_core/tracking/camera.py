"""Compensating a camera that shakes, pans and zooms, which leaves the objects' own motion."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import nearest, to_cxcywh
from isa_core.tracking.appearance import STILL, StabilisedFrame
from isa_core.tracking.params import CameraMotionParams


def stabilise(
    features: Sequence[FrameFeatures],
    confident: Sequence[Boxes],
    params: CameraMotionParams,
    gaps: Sequence[int] = (),
) -> list[StabilisedFrame]:
    """With no camera motion, a shift, or a shift and a zoom: the simplest that explains most of the
    motion of the `confident` boxes. A camera may follow its subject, and against a blank sky the
    measured motion is that of the subject. `gaps` are the frames of the footage from each frame to
    the next."""
    lengths = np.array(gaps or [1] * (len(features) - 1))[:, None]
    still = np.tile(STILL, (len(features), 1))
    shifts = np.array([[1, *frame.shift] for frame in features])
    zooms = np.array([_zoom_and_shift(frame, params) for frame in features])
    measured, least = still, np.inf
    for option in (still, shifts, zooms):
        left = sum(map(_box_motion, pairwise(confident), _across_gaps(option, lengths)))
        if left < params.max_residual * least:
            measured, least = option, left
    cameras = [STILL]
    for zoom, *shift in _across_gaps(measured, lengths):
        scale = cameras[-1][0] / zoom
        cameras.append(np.array([scale, *(cameras[-1][1:] - scale * np.array(shift))]))
    before = [
        np.array([camera[0] * step[0], *(camera[1:] + camera[0] * step[1:])])
        for camera, step in zip(cameras, measured, strict=True)
    ]
    return list(map(StabilisedFrame, features, cameras, before, [1, *lengths[:, 0]]))


def _across_gaps(steps: Array, lengths: Array) -> Array:
    """(frames - 1, 3) from each frame's own step. Those of skipped frames are interpolated."""
    return (
        STILL + (lengths + 1) / 2 * (steps[1:] - STILL) + (lengths - 1) / 2 * (steps[:-1] - STILL)
    )


def _zoom_and_shift(frame: FrameFeatures, params: CameraMotionParams) -> Array:
    """(3,) which take a point of the frame before to this one, fitted to the optical flow."""
    step = max(1, max(frame.flow.shape) // params.flow_samples)
    cells = np.indices(frame.flow.shape[:2])[::-1, step // 2 :: step, step // 2 :: step]
    cell_size = 1 / frame.cells_per_pixel(frame.flow)[:2]
    after = (cells.reshape(2, -1).T + 0.5) * cell_size
    before = after - frame.flow[step // 2 :: step, step // 2 :: step].reshape(-1, 2)
    matrix = cv2.estimateAffinePartial2D(before, after, method=cv2.LMEDS)[0]
    if matrix is None or not abs(matrix[0, 0] - 1) < params.max_zoom:
        return np.array([1, *frame.shift])
    zoom, centre = matrix[0, 0], np.divide(frame.size, 2)
    moved = centre + frame.shift if frame.shift.any() else matrix @ [*centre, 1]
    return np.array([zoom, *(moved - zoom * centre)])


def _box_motion(frames: tuple[Boxes, Boxes], step: Array) -> float:
    """The summed distance from each box to the nearest in the next frame, up to a box size each."""
    a, b = (to_cxcywh(boxes.xyxy) for boxes in frames)
    moved = step[0] * a[:, :2] + step[1:]
    apart = b[nearest(moved, b[:, :2]), :2] - moved[:, None]
    distances = np.linalg.norm(apart / a[:, None, 2:], axis=2)
    return float(distances.min(axis=1, initial=1).sum()) if len(b) else 0.0
