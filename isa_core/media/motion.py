"""What changes from one frame to the next: optical flow, the view, and cuts."""

import cv2
import numpy as np
from scipy.ndimage import rank_filter

from exchange.boxes import Array

_LEAST_SIDE = 32
"""OpenCV's flow refuses images that are much smaller."""
_MIN_PEAK = 0.15
"""A weaker correlation peak is a cut or a blank view, and says nothing about movement."""
_CUT_CHANGE = 3.0
"""In 8-bit levels."""
_CUT_CONTRAST = 2.5
_FRAMES_AROUND = 7
"""A cut is so many times any other change within so many frames. A flash is two changes, and a
video that repeats its frames is a row of them."""


def measure_motion(before: Array | None, after: Array) -> tuple[Array, float]:
    """For two small RGB images: (rows, columns, 2) how far each pixel of `after` has come, and
    the mean difference in colour that this leaves unexplained."""
    if before is None:
        return np.zeros((*after.shape[:2], 2)), 0.0
    if before.shape != after.shape:
        return np.zeros((*after.shape[:2], 2)), 255.0
    rows, columns = after.shape[:2]
    padding = [(0, max(0, _LEAST_SIDE - side)) for side in (rows, columns)]
    new, old = (
        np.pad(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), padding, "edge")
        for image in (after, before)
    )
    search = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_MEDIUM)
    search.setFinestScale(0)
    back = search.calc(new, old, np.empty(0))[:rows, :columns]
    y, x = np.indices((rows, columns), np.float32)
    warped = cv2.remap(
        before, x + back[..., 0], y + back[..., 1], cv2.INTER_LINEAR, None, cv2.BORDER_REPLICATE
    )
    return -back, float(cv2.absdiff(warped, after).mean())


def image_shift(before: Array, after: Array) -> Array:
    """(2,) how far the view as a whole moved between two small images, by phase correlation."""
    if before.shape != after.shape:
        return np.zeros(2)
    shift, peak = cv2.phaseCorrelate(_tapered(before), _tapered(after))
    return np.array(shift) if peak >= _MIN_PEAK else np.zeros(2)


def _tapered(colours: Array) -> Array:
    """Padded here to even sides: OpenCV may pad to odd ones, and is then off by half a cell."""
    grey = colours.mean(axis=2, dtype=np.float32)
    grey = (grey - grey.mean()) * cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
    return np.pad(grey, [(0, 2 * cv2.getOptimalDFTSize(side // 2) - side) for side in grey.shape])


def find_cuts(changes: Array) -> list[int]:
    """The first frame of each shot but the first, from each frame's unexplained change."""
    steps = changes[1:]
    rival = rank_filter(steps, -2, 2 * _FRAMES_AROUND + 1, mode="nearest")
    return (1 + np.flatnonzero(steps > np.maximum(_CUT_CHANGE, _CUT_CONTRAST * rival))).tolist()
