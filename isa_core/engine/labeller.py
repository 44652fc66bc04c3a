"""The labels of one chunk, from its cached features."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import pairwise

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.features import FeatureSource
from isa_core.engine.chunks import LabelJob
from isa_core.engine.skipping import FrameSkipper
from isa_core.media.clip import Clip
from isa_core.media.motion import find_cuts
from isa_core.progress import Counter
from isa_core.sampling import centred
from isa_core.settings import AssistantSettings
from isa_core.store.records import ChunkLabels
from isa_core.tracking.appearance import Detections, embed_boxes
from isa_core.tracking.assistant import threshold
from isa_core.tracking.params import TrackingParams
from isa_core.tracking.sam2_propagation import Sam2Propagator
from isa_core.tracking.shot import label_shot
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.fusion import supplemented

_SHOT_SAMPLES, _FOLDER_SAMPLES = 8, 40
"""Frames on which unreviewed footage is checked for domain shift."""
_MIN_SIDE = 1.0
"""Pixels."""


@dataclass(frozen=True)
class Labeller:
    features: FeatureSource
    sam2: Sam2Propagator | None
    settings: AssistantSettings
    params: TrackingParams

    def label(self, job: LabelJob, ensembles: Ensembles, counter: Counter) -> ChunkLabels:
        """`counter` gets each frame of the context."""
        clip = self.features.clips[job.chunk.clip]
        if clip.tracked:
            return self._label_clip(job, ensembles.for_clips, counter)
        frames = list(counter.each(self.features.read(clip, job.context), 0.5))
        ensemble = ensembles.for_images
        if not job.clip_has_reviews:
            ensemble = _with_fallback(ensemble, frames, job, _FOLDER_SAMPLES)
        complete = {at for at, own in job.reviewed.items() if not len(own.unreviewed_classes)}
        due = [frame for frame in frames if frame.key.position not in complete]
        counter.add(0.5 * (len(frames) - len(due)))
        boxes = Boxes.concat(counter.each(_label_images(due, ensemble, job), 0.5))
        return ChunkLabels(tidy(boxes), [], np.array([frame.embedding() for frame in frames]))

    def detect_single_frames(
        self, job: LabelJob, positions: Sequence[int], ensembles: Ensembles
    ) -> Iterator[Boxes]:
        """Some frames of the chunk, each from its own image alone. They have no tracks."""
        clip = self.features.clips[job.chunk.clip]
        frames = list(self.features.read(clip, positions))
        ensemble = ensembles.for_clips if clip.tracked else ensembles.for_images
        if not (job.reviewed if clip.tracked else job.clip_has_reviews):
            ensemble = _with_fallback(ensemble, frames, job, _SHOT_SAMPLES)
        return map(tidy, _label_images(frames, ensemble, job))

    def _label_clip(self, job: LabelJob, ensemble: Ensemble, counter: Counter) -> ChunkLabels:
        """Each shot is tracked apart, so that nothing is carried across a cut."""
        clip, own = self.features.clips[job.chunk.clip], job.chunk.frames
        options = self.settings.score_threshold, self.params.skipping, counter
        skipper = FrameSkipper(self.features, clip, *options)
        detect = partial(self._detect, ensemble, job.imported)
        found = skipper.detect(job.context, {*job.reviewed, *job.imported}, detect, {})
        cuts = _cuts(clip, [skipper.frames[at] for at in found])
        # Only the frames beside it tell a cut from a flash.
        beside = (at + step for at in cuts for step in (-1, 0, 1))
        found = skipper.detect(job.context, beside, detect, found)
        cuts, parts, tracks = _cuts(clip, [skipper.frames[at] for at in found]), [], 0
        for start, stop in pairwise([job.context.start, *cuts, job.context.stop]):
            in_shot = {at: one for at, one in found.items() if start <= at < stop}
            boxes = self._label_shot(range(start, stop), in_shot, skipper, ensemble, job)
            parts.append(boxes.but(frame=boxes.frame + start, track=boxes.track + tracks))
            tracks += boxes.track.max(initial=0) + 1
        counter.add(len(job.context) - len(skipper.frames))
        boxes = Boxes.concat(parts)
        boxes = boxes[(boxes.frame >= own.start) & (boxes.frame <= own.stop)]
        scanned = sorted(at for at in skipper.frames if at in own)
        return ChunkLabels(tidy(boxes), [at for at in cuts if at in own], scanned=scanned)

    def _label_shot(
        self,
        shot: range,
        found: Mapping[int, Detections],
        skipper: FrameSkipper,
        ensemble: Ensemble,
        job: LabelJob,
    ) -> Boxes:
        """What was `found` serves, unless the shot needs another ensemble or SAM 2 adds to it."""
        reviewed = {at - shot.start: job.reviewed[at] for at in shot if at in job.reviewed}
        given, own = job.imported, ensemble
        if not reviewed:
            own = _with_fallback(own, [skipper.frames[at] for at in found], job, _SHOT_SAMPLES)
        elif self.sam2:
            reviewed, followed = self.sam2.follow(skipper.clip, shot, reviewed)
            given = _with_followed(given, followed.clipped(*skipper.frames[shot[0]].size), shot)
        known = found if own is ensemble and given is job.imported else {}
        found = skipper.detect(shot, {*found, *given}, partial(self._detect, own, given), known)
        frames, times = [skipper.frames[at] for at in found], [at - shot.start for at in found]
        return label_shot(frames, [*found.values()], reviewed, self.settings, self.params, times)

    def _detect(
        self, ensemble: Ensemble, given: Mapping[int, Boxes], frames: list[FrameFeatures]
    ) -> Iterator[Detections]:
        candidates = ensemble.candidates(frames, [given.get(one.key.position) for one in frames])
        least = self.params.propagation.min_score * self.settings.score_threshold
        pairs = zip(frames, candidates, strict=True)
        return (embed_boxes(*pair, self.params.appearance, least) for pair in pairs)


def tidy(boxes: Boxes) -> Boxes:
    """In frame order, with rounded corners, and with the tracks numbered from 1 as they appear.

    A frame keeps no more boxes than can come back in a file: those with the highest scores.
    """
    boxes = boxes.in_frame_order()
    boxes = boxes[(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1) >= _MIN_SIDE]
    by_score = np.lexsort((-boxes.score, boxes.frame))
    rank = np.arange(len(boxes)) - np.searchsorted(boxes.frame, boxes.frame)
    boxes = boxes[np.sort(by_score[rank < MAX_BOXES_PER_FRAME])]
    if (boxes.track != NO_TRACK).any():
        _, firsts, tracks = np.unique(boxes.track, return_index=True, return_inverse=True)
        boxes = boxes.but(track=1 + firsts.argsort().argsort()[tracks])
    return boxes.but(xyxy=boxes.xyxy.round(2))


def _cuts(clip: Clip, scanned: Sequence[FrameFeatures]) -> list[int]:
    """Positions in the clip. A change of size is one, also on a skipped frame."""
    positions, changes = [f.key.position for f in scanned], np.array([f.change for f in scanned])
    later = range(positions[0] + 1, positions[-1] + 1)
    resized = (at for at in later if clip.frames[at][:2] != clip.frames[at - 1][:2])
    return sorted({*(positions[number] for number in find_cuts(changes)), *resized})


def _with_followed(imported: Mapping[int, Boxes], followed: Boxes, shot: range) -> dict[int, Boxes]:
    frames = zip(shot, followed.by_frame(len(shot)), strict=True)
    return dict(imported) | {
        at: supplemented(imported.get(at, Boxes.of()).objects, own) for at, own in frames if own
    }


def _label_images(
    frames: Sequence[FrameFeatures], ensemble: Ensemble, job: LabelJob
) -> Iterator[Boxes]:
    """Until the source has a reviewed frame, imported proposals stand as they are."""
    given = [job.imported.get(frame.key.position) for frame in frames]
    candidates = ensemble.candidates(frames, given)
    for frame, imported, found in zip(frames, given, candidates, strict=True):
        if imported is not None and not job.clip_has_reviews:
            boxes = imported.objects
        else:
            boxes = found[threshold(found, ensemble.score_threshold)]
        yield boxes.but(frame=frame.key.position, track=NO_TRACK)


def _with_fallback(
    ensemble: Ensemble, frames: Sequence[FrameFeatures], job: LabelJob, samples: int
) -> Ensemble:
    chosen = (frames[index] for index in centred(min(samples, len(frames)), len(frames)))
    return ensemble.with_domain_fallback(
        (one, job.imported.get(one.key.position)) for one in chosen
    )
