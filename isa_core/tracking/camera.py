"""Taking the camera's own movement out, so that motion models see only the objects'."""

from collections.abc import Sequence
from itertools import pairwise

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import Scan
from isa_core.geometry import to_cxcywh

_MIN_PEAK = 0.15
"""A weaker correlation peak is a cut or a blank view, and says nothing about movement."""
_MIN_CALMING = 0.9


def picture_shift(before: Scan, after: Scan) -> Array:
    """(2,) pixels that the view as a whole moved, by phase correlation."""
    shift, peak = cv2.phaseCorrelate(_tapered(before.colours), _tapered(after.colours))
    scale = after.cells_per_pixel(after.colours)[:2]
    return np.array(shift) / scale if peak >= _MIN_PEAK else np.zeros(2)


def _tapered(colours: Array) -> Array:
    """Padded here to even sides: OpenCV may pad to odd ones, and is then off by half a cell."""
    grey = colours.mean(axis=2, dtype=np.float32)
    grey = (grey - grey.mean()) * cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
    return np.pad(grey, [(0, 2 * cv2.getOptimalDFTSize(side // 2) - side) for side in grey.shape])


def steadying(shifts: Sequence[Array], sure: Sequence[Boxes]) -> Array:
    """(frames, 4) to add to each frame's corners to hold the scene still.

    `shifts` lie between the frames. They are used only if they calm the `sure` boxes: a camera
    may follow its subject, and against a blank sky the correlation follows the subject too.
    """
    raw, steadied = 0.0, 0.0
    for shift, (before, after) in zip(shifts, pairwise(sure), strict=True):
        raw += _restlessness(before, after, np.zeros(2))
        steadied += _restlessness(before, after, shift)
    if not steadied < _MIN_CALMING * raw:
        return np.zeros((len(sure), 4))
    return np.tile(-np.cumsum([np.zeros(2), *shifts], axis=0), 2)


def _restlessness(before: Boxes, after: Boxes, shift: Array) -> float:
    """The summed distance from each box to the nearest in the next frame, up to a box size each."""
    a, b = to_cxcywh(before.xyxy)[:, None], to_cxcywh(after.xyxy)[None]
    distances = np.linalg.norm((b[..., :2] - shift - a[..., :2]) / a[..., 2:], axis=2)
    return float(distances.min(axis=1, initial=1).sum()) if len(after) else 0.0
