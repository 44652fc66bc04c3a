"""The Labeling Assistant of Le et al.: from one clip's detections to its pseudo-labels."""

from collections.abc import Callable, Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import Scan
from isa_core.geometry import suppress
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Sightings
from isa_core.tracking.extension import extend
from isa_core.tracking.smoothing import smooth, split_tracks
from isa_core.tracking.tubelets import link

_ONE_OBJECT = 0.75


def labeling_assistant(
    frames: Sequence[Sightings], scan_of: Callable[[int], Scan], settings: AssistantSettings
) -> Boxes:
    """Boxes with `frame` and `track` set, and one class to a track."""
    sure = [threshold(seen, settings.score_threshold) for seen in frames]
    shortest = min(settings.min_tubelet_frames, len(frames))
    stable = [tubelet for tubelet in split_tracks(link(sure)) if len(tubelet) >= shortest]
    voted = Boxes.concat(vote(tubelet) for tubelet in stable)
    extended = extend(voted, [seen.boxes for seen in frames], scan_of, settings.tracker_iou)
    return Boxes.concat(smooth(tubelet, tubelet.score**2) for tubelet in split_tracks(extended))


def threshold(seen: Sightings, least: float) -> Sightings:
    """The sure boxes, with one class for each object."""
    sure = seen[seen.boxes.score >= least]
    return sure[suppress(sure.boxes, _ONE_OBJECT, across_classes=True)]


def vote(tubelet: Boxes) -> Boxes:
    """Equation 1: the whole tubelet takes the class with the largest total score."""
    return tubelet.but(label=np.bincount(tubelet.label, tubelet.score).argmax())
