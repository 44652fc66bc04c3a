"""Every frame's labels, from the cached scans."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice

import numpy as np

from exchange.boxes import Boxes
from isa_core.adaptation.model import Lessons
from isa_core.adaptation.scoring import Scorer
from isa_core.detection.cache import FeatureCache, Scan
from isa_core.media.clip import Clip, FrameKey, shots
from isa_core.progress import Progress
from isa_core.propagation.clip import propagate
from isa_core.rounds.following import Follower
from isa_core.selection.shares import centred
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Sightings, sight
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import picture_shift, steadying

_SHOT_SAMPLES, _FOLDER_SAMPLES = 8, 40


@dataclass(frozen=True)
class Labeller:
    clips: Sequence[Clip]
    cuts: Sequence[Sequence[int]]
    cache: FeatureCache
    suggested: Lessons
    """Boxes that were imported as proposals."""
    follower: Follower | None
    settings: AssistantSettings
    progress: Progress

    def scan(self, key: FrameKey) -> Scan:
        scan = self.cache.get(self.clips[key.clip], key.position)
        return replace(scan, suggested=self.suggested.get(key))

    def label(
        self, for_clips: Scorer, for_pictures: Scorer | None, reviews: Lessons
    ) -> list[Boxes]:
        """For each clip, with `frame` set. Unrelated pictures get none without a scorer."""
        due = [clip for clip in self.clips if clip.tracked or for_pictures]
        keys = [FrameKey(clip.number, index) for clip in due for index in range(len(clip))]
        scans = map(self.scan, self.progress.track(keys, "Labelling", len(keys)))
        labels = [Boxes.of() for _ in self.clips]
        for clip in due:
            if clip.tracked:
                labels[clip.number] = self._label_clip(clip, scans, for_clips, reviews)
            elif for_pictures:
                scorer = self._suited(for_pictures, clip, range(len(clip)), reviews)
                labels[clip.number] = label_pictures(islice(scans, len(clip)), scorer)
        next(scans, None)  # ends the progress report
        return labels

    def _label_clip(
        self, clip: Clip, scans: Iterable[Scan], scorer: Scorer, reviews: Lessons
    ) -> Boxes:
        """Shot by shot, so that nothing is carried across a cut."""
        parts, tracks = [], 0
        for shot in shots(len(clip), self.cuts[clip.number]):

            def scan_at(index: int, start: int = shot.start) -> Scan:
                return self.cache.get(clip, start + index)

            keys = (FrameKey(clip.number, position) for position in shot)
            reviewed = {index: reviews[key] for index, key in enumerate(keys) if key in reviews}
            own: Iterable[Scan] = islice(scans, len(shot))
            if self.follower and reviewed:
                reviewed, followed = self.follower.follow(clip, shot, reviewed)
                own = map(_with_boxes, own, followed.by_frame(len(shot)))
            suited = self._suited(scorer, clip, shot, reviews)
            boxes = label_shot(own, scan_at, suited, reviewed, self.settings)
            parts.append(boxes.but(frame=boxes.frame + shot.start, track=boxes.track + tracks))
            tracks += boxes.track.max(initial=0) + 1
        return Boxes.concat(parts)

    def _suited(self, scorer: Scorer, clip: Clip, part: range, reviews: Lessons) -> Scorer:
        if any(FrameKey(clip.number, position) in reviews for position in part):
            return scorer
        most = _SHOT_SAMPLES if clip.tracked else _FOLDER_SAMPLES
        places = centred(min(most, len(part)), len(part))
        return scorer.wary(self.cache.get(clip, part[place]) for place in places)


def _with_boxes(scan: Scan, followed: Boxes) -> Scan:
    return replace(scan, suggested=followed.clipped(*scan.size) or scan.suggested)


def label_pictures(scans: Iterable[Scan], scorer: Scorer) -> Boxes:
    """Unrelated pictures are only thresholded."""
    sure = (boxes[threshold(boxes, scorer.sure)] for boxes in map(scorer.candidates, scans))
    return Boxes.concat(boxes.but(frame=index) for index, boxes in enumerate(sure))


def label_shot(
    scans: Iterable[Scan],
    scan_at: Callable[[int], Scan],
    scorer: Scorer,
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
) -> Boxes:
    """`scans` streams every frame once. The trackers ask `scan_at` for them again."""
    frames, shifts, before = [], [], None
    for scan in scans:
        frames.append(sight(scan, scorer.candidates(scan)))
        if before:
            shifts.append(picture_shift(before, scan))
        before = scan
    offsets = steadying(shifts, [f.boxes[threshold(f.boxes, scorer.sure)] for f in frames])
    drifts = np.diff(offsets[:, :2], axis=0, prepend=0)
    frames = [
        Sightings(seen.boxes.moved(offset), seen.looks, seen.flow + drift)
        for seen, offset, drift in zip(frames, offsets, drifts, strict=True)
    ]

    @lru_cache(maxsize=2)
    def steadied(index: int) -> Scan:
        return replace(scan_at(index), offset=offsets[index], drift=drifts[index])

    if reviewed:
        anchors = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}
        boxes = propagate(frames, anchors, steadied, settings)
    else:
        boxes = labeling_assistant(frames, steadied, settings)
    return boxes.moved(-offsets[boxes.frame]).clipped(*scan.size)
