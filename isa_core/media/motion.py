"""Motion between neighbouring frames: optical flow, camera shift, and shot cuts."""

from dataclasses import dataclass

import cv2
import numpy as np
from scipy.ndimage import rank_filter

from exchange.boxes import Array

_MIN_FLOW_SIDE = 32  # pixels; OpenCV's flow refuses much smaller images


@dataclass(frozen=True)
class MotionParams:
    min_peak: float = 0.15  # of the phase correlation; a lower one is a cut or a blank view
    cut_change: float = 3.0  # 8-bit levels, at least
    cut_ratio: float = 2.5  # to any other change nearby
    cut_radius: int = 7  # frames


MOTION = MotionParams()


def measure_motion(before: Array | None, after: Array) -> tuple[Array, float]:
    """For two small RGB images: (rows, columns, 2) the displacement of each pixel of `after`, and
    the mean colour difference that remains after warping."""
    if before is None:
        return np.zeros((*after.shape[:2], 2)), 0.0
    if before.shape != after.shape:
        return np.zeros((*after.shape[:2], 2)), 255.0
    rows, columns = after.shape[:2]
    padding = [(0, max(0, _MIN_FLOW_SIDE - side)) for side in (rows, columns)]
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


def image_shift(before: Array, after: Array, params: MotionParams = MOTION) -> Array:
    """(2,) how far the view as a whole moved between two small images, by phase correlation."""
    if before.shape != after.shape:
        return np.zeros(2)
    shift, peak = cv2.phaseCorrelate(_windowed(before), _windowed(after))
    return np.array(shift) if peak >= params.min_peak else np.zeros(2)


def _windowed(colours: Array) -> Array:
    """Padded here to even sides: OpenCV may pad to odd ones, and is then off by half a cell."""
    grey = colours.mean(axis=2, dtype=np.float32)
    grey = (grey - grey.mean()) * cv2.createHanningWindow(grey.shape[::-1], cv2.CV_32F)
    return np.pad(grey, [(0, 2 * cv2.getOptimalDFTSize(side // 2) - side) for side in grey.shape])


def find_cuts(changes: Array, params: MotionParams = MOTION) -> list[int]:
    """The first frame of each shot but the first. A cut's change is far above all others nearby,
    whereas a flash makes two large changes, and a video with repeated frames a row of them."""
    steps = changes[1:]
    second = rank_filter(steps, -2, 2 * params.cut_radius + 1, mode="nearest")
    is_cut = steps > np.maximum(params.cut_change, params.cut_ratio * second)
    return (1 + np.flatnonzero(is_cut)).tolist()
