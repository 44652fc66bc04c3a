"""The Labeling Assistant of Le et al.: from one clip's detections to its pseudo-labels."""

from collections.abc import Callable, Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import largest_iou, nms
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections
from isa_core.tracking.extension import extend
from isa_core.tracking.smoothing import smooth, split_tracks
from isa_core.tracking.tubelets import link

_ONE_OBJECT = 0.75
_MIN_DENSITY = 0.5


def labeling_assistant(
    frames: Sequence[Detections],
    scan_of: Callable[[int], FrameFeatures],
    settings: AssistantSettings,
) -> Boxes:
    """Boxes with `frame` and `track` set, and one class to a track."""
    sure = [seen[threshold(seen.boxes, settings.score_threshold)] for seen in frames]
    shortest = min(settings.min_tubelet_frames, len(frames))
    stable = [tubelet for tubelet in split_tracks(link(sure)) if _is_stable(tubelet, shortest)]
    voted = Boxes.concat(vote(tubelet) for tubelet in stable)
    extended = extend(voted, [seen.boxes for seen in frames], scan_of, settings.tracker_iou)
    return _fill_gaps(extended, len(frames), scan_of)


def _is_stable(tubelet: Boxes, shortest: int) -> bool:
    """Long enough, and seen in enough of the frames that it spans: false boxes flicker."""
    return len(tubelet) >= max(shortest, _MIN_DENSITY * (np.ptp(tubelet.frame) + 1))


def _fill_gaps(tubelets: Boxes, frames: int, scan_of: Callable[[int], FrameFeatures]) -> Boxes:
    """Smooths each tubelet and bridges its gaps, except where another one has the object."""
    whole = smooth(tubelets, np.zeros(frames, bool), scan_of)
    seen = np.isin(whole.track * frames + whole.frame, tubelets.track * frames + tubelets.frame)
    kept = []
    for sure, guess in zip(
        whole[seen].by_frame(frames), whole[~seen].by_frame(frames), strict=True
    ):
        kept += [sure, guess[largest_iou(guess.xyxy, sure.xyxy) < _ONE_OBJECT]]
    return Boxes.concat(kept)


def threshold(boxes: Boxes, least: float) -> Array:
    """Rows of the sure boxes, with one class for each object."""
    sure = np.flatnonzero(boxes.score >= least)
    return sure[nms(boxes[sure], _ONE_OBJECT, across_classes=True)]


def vote(tubelet: Boxes) -> Boxes:
    """Equation 1: the whole tubelet takes the class with the largest total score."""
    return tubelet.but(label=np.bincount(tubelet.label, tubelet.score).argmax())
