"""The labels of one chunk, from its cached features."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.features import FeatureSource
from isa_core.engine.chunks import LabelJob
from isa_core.media.clip import shots
from isa_core.media.motion import find_cuts
from isa_core.progress import Counter
from isa_core.sampling import centred
from isa_core.settings import AssistantSettings
from isa_core.store.records import ChunkLabels
from isa_core.tracking.appearance import embed_boxes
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
        """`counter` gets half of each frame as it is read, and half as the model runs on it."""
        clip, own = self.features.clips[job.chunk.clip], job.chunk.frames
        frames = list(counter.each(self.features.read(clip, job.context), 0.5))
        if not clip.tracked:
            ensemble = ensembles.for_images
            if not job.clip_has_reviews:
                ensemble = _with_fallback(ensemble, frames, job, _FOLDER_SAMPLES)
            complete = {at for at, own in job.reviewed.items() if not len(own.unreviewed_classes)}
            due = [frame for frame in frames if frame.key.position not in complete]
            counter.add(0.5 * (len(frames) - len(due)))
            boxes = Boxes.concat(counter.each(_label_images(due, ensemble, job), 0.5))
            return ChunkLabels(tidy(boxes), [], np.array([frame.embedding() for frame in frames]))
        start, changes = job.context.start, np.array([frame.change for frame in frames])
        resized = (at for at in range(1, len(frames)) if frames[at].size != frames[at - 1].size)
        cuts = sorted({*find_cuts(changes), *resized})
        parts, tracks = [], 0
        for shot in shots(len(frames), cuts):  # so that nothing is carried across a cut
            boxes = self._label_shot(
                frames[shot.start : shot.stop], ensembles.for_clips, job, counter
            )
            parts.append(
                boxes.but(frame=boxes.frame + start + shot.start, track=boxes.track + tracks)
            )
            tracks += boxes.track.max(initial=0) + 1
        boxes = Boxes.concat(parts)
        boxes = boxes[(boxes.frame >= own.start) & (boxes.frame <= own.stop)]
        return ChunkLabels(tidy(boxes), [start + at for at in cuts if start + at in own])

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

    def _label_shot(
        self, frames: list[FrameFeatures], ensemble: Ensemble, job: LabelJob, counter: Counter
    ) -> Boxes:
        shot = range(frames[0].key.position, frames[-1].key.position + 1)
        reviewed = {at - shot.start: job.reviewed[at] for at in shot if at in job.reviewed}
        given = [job.imported.get(at) for at in shot]
        if not reviewed:
            ensemble = _with_fallback(ensemble, frames, job, _SHOT_SAMPLES)
        elif self.sam2:
            reviewed, followed = self.sam2.follow(
                self.features.clips[job.chunk.clip], shot, reviewed
            )
            given = [
                supplemented((imported or Boxes.of()).objects, boxes.clipped(*frames[0].size))
                for imported, boxes in zip(given, followed.by_frame(len(shot)), strict=True)
            ]
        candidates = counter.each(ensemble.candidates(frames, given), 0.5)
        pairs = zip(frames, candidates, strict=True)
        least = self.params.propagation.min_score * self.settings.score_threshold
        detections = [embed_boxes(*pair, self.params.appearance, least) for pair in pairs]
        return label_shot(frames, detections, reviewed, self.settings, self.params)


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
