"""The labels of one stretch, from its scans."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.features import FeatureSource
from isa_core.media.clip import Chunk, Clip, shots
from isa_core.media.motion import find_cuts
from isa_core.sampling import centred
from isa_core.settings import AssistantSettings
from isa_core.store.records import ChunkLabels
from isa_core.tracking.appearance import embed_boxes
from isa_core.tracking.assistant import threshold
from isa_core.tracking.sam2_propagation import Sam2Propagator
from isa_core.tracking.shot import label_shot
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.fusion import supplemented

_SHOT_SAMPLES, _FOLDER_SAMPLES = 8, 40
_SMALLEST_SIDE = 1.0

Paced = Callable[[Iterable[FrameFeatures]], Iterable[FrameFeatures]]
"""Is told of each frame of the work."""


class LabelJob(NamedTuple):
    """All that one stretch's labels depend on, but for the model."""

    chunk: Chunk
    context: range
    reviewed: Mapping[int, Boxes]
    suggested: Mapping[int, Boxes]
    """Boxes that were imported as proposals. Both are by position in the clip."""
    clip_is_known: bool = False
    """It has a reviewed frame, if only outside the context."""


@dataclass(frozen=True)
class Labeller:
    features: FeatureSource
    follower: Sam2Propagator | None
    settings: AssistantSettings

    def label(self, order: LabelJob, ensembles: Ensembles, paced: Paced = iter) -> ChunkLabels:
        """`paced` gets each frame of the context twice: as it is read, and as it is labelled."""
        clip, frames = self.features.clips[order.chunk.clip], order.chunk.frames
        scans = list(paced(self.features.read(clip, order.context)))
        if not clip.tracked:
            ensemble = _suited(
                ensembles.for_images, scans, order, order.clip_is_known, _FOLDER_SAMPLES
            )
            due = (scan for scan in paced(scans) if scan.key.position not in order.reviewed)
            boxes = Boxes.concat(_label_image(scan, ensemble, order) for scan in due)
            return ChunkLabels(tidy(boxes), [], np.array([scan.embedding() for scan in scans]))
        start, changes = order.context.start, np.array([scan.change for scan in scans])
        resized = (at for at in range(1, len(scans)) if scans[at].size != scans[at - 1].size)
        cuts = sorted({*find_cuts(changes), *resized})
        parts, tracks = [], 0
        for shot in shots(len(scans), cuts):  # so that nothing is carried across a cut
            own = scans[shot.start : shot.stop]
            boxes = self._label_shot(clip, own, ensembles.for_clips, order, paced)
            parts.append(
                boxes.but(frame=boxes.frame + start + shot.start, track=boxes.track + tracks)
            )
            tracks += boxes.track.max(initial=0) + 1
        boxes = Boxes.concat(parts)
        boxes = boxes[(boxes.frame >= frames.start) & (boxes.frame <= frames.stop)]
        return ChunkLabels(tidy(boxes), [start + at for at in cuts if start + at in frames])

    def detect_single_frames(
        self, order: LabelJob, positions: Sequence[int], ensembles: Ensembles
    ) -> Iterator[Boxes]:
        """Some frames of the stretch, each from its own image alone. They have no tracks."""
        clip = self.features.clips[order.chunk.clip]
        scans = list(self.features.read(clip, positions))
        ensemble = ensembles.for_clips if clip.tracked else ensembles.for_images
        known = bool(order.reviewed) if clip.tracked else order.clip_is_known
        ensemble = _suited(ensemble, scans, order, known, _SHOT_SAMPLES)
        return (tidy(_label_image(scan, ensemble, order)) for scan in scans)

    def _label_shot(
        self,
        clip: Clip,
        scans: list[FrameFeatures],
        ensemble: Ensemble,
        order: LabelJob,
        paced: Paced,
    ) -> Boxes:
        shot = range(scans[0].key.position, scans[-1].key.position + 1)
        reviewed = {
            index: boxes.but(score=boxes.weight)
            for index, boxes in enumerate(map(order.reviewed.get, shot))
            if boxes is not None
        }
        suggested = list(map(order.suggested.get, shot))
        ensemble = _suited(ensemble, scans, order, bool(reviewed), _SHOT_SAMPLES)
        if self.follower and reviewed:
            reviewed, followed = self.follower.follow(clip, shot, reviewed)
            suggested = list(map(_with_boxes, scans, suggested, followed.by_frame(len(shot))))
        frames = [
            embed_boxes(scan, ensemble.candidates(scan, own))
            for scan, own in zip(paced(scans), suggested, strict=True)
        ]
        return label_shot(scans, frames, reviewed, self.settings)


def tidy(boxes: Boxes) -> Boxes:
    """In frame order, with rounded corners, and with the tracks numbered from 1 as they appear.

    A frame keeps no more boxes than can come back in a file: the surest.
    """
    boxes = boxes[np.argsort(boxes.frame, kind="stable")]
    boxes = boxes[(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1) >= _SMALLEST_SIDE]
    by_score = np.lexsort((-boxes.score, boxes.frame))
    rank = np.arange(len(boxes)) - np.searchsorted(boxes.frame, boxes.frame)
    boxes = boxes[np.sort(by_score[rank < MAX_BOXES_PER_FRAME])]
    if (boxes.track != NO_TRACK).any():
        _, firsts, tracks = np.unique(boxes.track, return_index=True, return_inverse=True)
        boxes = boxes.but(track=1 + firsts.argsort().argsort()[tracks])
    return boxes.but(xyxy=boxes.xyxy.round(2))


def _label_image(scan: FrameFeatures, ensemble: Ensemble, order: LabelJob) -> Boxes:
    """Until the source has a reviewed frame, imported proposals stand as they are."""
    suggested = order.suggested.get(scan.key.position)
    if suggested is not None and not order.clip_is_known:
        boxes = suggested.objects
    else:
        boxes = ensemble.candidates(scan, suggested)
        boxes = boxes[threshold(boxes, ensemble.sure)]
    return boxes.but(frame=scan.key.position, track=NO_TRACK)


def _suited(
    ensemble: Ensemble,
    scans: Sequence[FrameFeatures],
    order: LabelJob,
    is_known: bool,
    samples: int,
) -> Ensemble:
    if is_known:
        return ensemble
    chosen = (scans[place] for place in centred(min(samples, len(scans)), len(scans)))
    return ensemble.with_domain_fallback(
        (scan, order.suggested.get(scan.key.position)) for scan in chosen
    )


def _with_boxes(scan: FrameFeatures, imported: Boxes | None, followed: Boxes) -> Boxes | None:
    return supplemented((imported or Boxes.of()).objects, followed.clipped(*scan.size))
