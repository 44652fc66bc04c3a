"""Running the model on as few of a clip's frames as the objects in it allow."""

from collections.abc import Callable, Container, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np
from scipy.ndimage import uniform_filter1d

from isa_core.detection.cache import FrameFeatures
from isa_core.detection.features import FeatureSource
from isa_core.media.clip import Clip
from isa_core.progress import Counter
from isa_core.tracking.appearance import Detections
from isa_core.tracking.params import SkippingParams
from isa_core.tracking.skipping import can_interpolate

Detect = Callable[[list[FrameFeatures]], Iterable[Detections]]


@dataclass(frozen=True)
class FrameSkipper:
    """Its choice does not depend on which frames are in the cache."""

    features: FeatureSource
    clip: Clip
    score_threshold: float
    params: SkippingParams
    counter: Counter
    """Gets half of each frame as it is read, and half as the model first runs on it."""
    frames: dict[int, FrameFeatures] = field(default_factory=dict)
    """Those that it has read, by position."""

    def detect(
        self, span: range, needed: Iterable[int], detect: Detect, known: Mapping[int, Detections]
    ) -> dict[int, Detections]:
        """By position, in order: on the regular frames of the `span`, its ends and those that are
        `needed`, and then in the middle of each gap until all the gaps can be skipped."""
        found, regular = dict(known), self.features.regular(self.clip, span)
        due = {span[0], span[-1], *regular, *(at for at in needed if at in span)} - found.keys()
        while due:
            found |= self._run(due, detect)
            gaps = ((a, b) for a, b in pairwise(sorted(found)) if b > a + 1 and {a, b} & due)
            due = {_middle(a, b) for a, b in gaps if not self._can_skip(a, b, found)}
        if len(found) > len(known):
            found |= self._run(_among_scanned(span, found, self.params), detect)
        return dict(sorted(found.items()))

    def _run(self, due: set[int], detect: Detect) -> dict[int, Detections]:
        new, order = due - self.frames.keys(), sorted(due)
        for frame in self.counter.each(self.features.read(self.clip, new), 0.5):
            self.frames[frame.key.position] = frame
        detected = detect([self.frames[at] for at in order])
        detected = self.counter.each(detected, len(new) / max(1, len(due)) / 2)
        return dict(zip(order, detected, strict=True))

    def _can_skip(self, a: int, b: int, found: Mapping[int, Detections]) -> bool:
        if not can_interpolate(found[a], found[b], b - a, self.score_threshold, self.params):
            return False
        # After a cut to another scene, the model may find nothing until it is known to be one.
        change = self.frames[a].embedding() - self.frames[b].embedding()
        return bool(np.mean(change**2) < self.params.scene_distance**2)


def _among_scanned(span: range, scanned: Container[int], params: SkippingParams) -> set[int]:
    """The skipped frames in stretches that are mostly scanned. Motion is fast there, so uneven
    steps would mislead the tracker, and they save little."""
    is_scanned = np.array([at in scanned for at in span])
    share = uniform_filter1d(is_scanned.astype(float), params.dense_frames)
    return set(np.array(span)[~is_scanned & (share > params.dense_share)].tolist())


def _middle(a: int, b: int) -> int:
    """The multiple of the largest power of two between them. Gaps that a new key frame splits are
    then filled from frames that are cached already."""
    bits = (a ^ (b - 1)).bit_length() - 1
    return (b - 1) >> bits << bits
