"""Taking the camera's own movement out, so that motion models see only the objects'."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import nearest, to_cxcywh

_MIN_CALMING = 0.9


def camera_offsets(shifts: Sequence[Array], sure: Sequence[Boxes]) -> Array:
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
    a, b = to_cxcywh(before.xyxy)[:, None], to_cxcywh(after.xyxy)
    b = b[nearest(a[:, 0, :2] + shift, b[:, :2])]
    distances = np.linalg.norm((b[..., :2] - shift - a[..., :2]) / a[..., 2:], axis=2)
    return float(distances.min(axis=1, initial=1).sum()) if len(after) else 0.0
