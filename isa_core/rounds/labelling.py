"""The labels of one stretch, from its scans."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from isa_core.adaptation.fusion import supplemented
from isa_core.adaptation.scoring import Scorer, Scorers
from isa_core.detection.cache import Scan
from isa_core.detection.features import Features
from isa_core.media.clip import Clip, shots
from isa_core.media.motion import find_cuts
from isa_core.propagation.clip import propagate
from isa_core.rounds.following import Follower
from isa_core.selection.shares import centred
from isa_core.settings import AssistantSettings
from isa_core.store.records import Labelled, Stretch
from isa_core.tracking.appearance import Sightings, sight
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import steadying

_SHOT_SAMPLES, _FOLDER_SAMPLES = 8, 40
_SMALLEST_SIDE = 1.0

Paced = Callable[[Iterable[Scan]], Iterable[Scan]]
"""Is told of each frame of the work."""


class Order(NamedTuple):
    """All that one stretch's labels depend on, but for the model."""

    stretch: Stretch
    context: range
    reviewed: Mapping[int, Boxes]
    suggested: Mapping[int, Boxes]
    """Boxes that were imported as proposals. Both are by position in the clip."""
    clip_is_known: bool = False
    """It has a reviewed frame, if only outside the context."""


@dataclass(frozen=True)
class Labeller:
    features: Features
    follower: Follower | None
    settings: AssistantSettings

    def label(self, order: Order, scorers: Scorers, paced: Paced = iter) -> Labelled:
        """`paced` gets each frame of the context twice: as it is read, and as it is labelled."""
        clip, frames = self.features.clips[order.stretch.clip], order.stretch.frames
        scans = list(paced(self._read(clip, order.context, order.suggested)))
        if not clip.tracked:
            scorer = _suited(scorers.for_pictures, scans, order.clip_is_known, _FOLDER_SAMPLES)
            due = (scan for scan in paced(scans) if scan.key.position not in order.reviewed)
            boxes = Boxes.concat(_label_picture(scan, scorer, order) for scan in due)
            return Labelled(tidy(boxes), [], np.array([scan.gist() for scan in scans]))
        start, changes = order.context.start, np.array([scan.change for scan in scans])
        resized = (at for at in range(1, len(scans)) if scans[at].size != scans[at - 1].size)
        cuts = sorted({*find_cuts(changes), *resized})
        parts, tracks = [], 0
        for shot in shots(len(scans), cuts):  # so that nothing is carried across a cut
            own = scans[shot.start : shot.stop]
            boxes = self._label_shot(clip, own, scorers.for_clips, order.reviewed, paced)
            parts.append(
                boxes.but(frame=boxes.frame + start + shot.start, track=boxes.track + tracks)
            )
            tracks += boxes.track.max(initial=0) + 1
        boxes = Boxes.concat(parts)
        boxes = boxes[(boxes.frame >= frames.start) & (boxes.frame <= frames.stop)]
        return Labelled(tidy(boxes), [start + at for at in cuts if start + at in frames])

    def sketch(self, order: Order, positions: Sequence[int], scorers: Scorers) -> Iterator[Boxes]:
        """Some frames of the stretch, each from its own picture alone. They have no tracks."""
        clip = self.features.clips[order.stretch.clip]
        scans = list(self._read(clip, positions, order.suggested))
        scorer = scorers.for_clips if clip.tracked else scorers.for_pictures
        known = bool(order.reviewed) if clip.tracked else order.clip_is_known
        scorer = _suited(scorer, scans, known, _SHOT_SAMPLES)
        return (tidy(_label_picture(scan, scorer, order)) for scan in scans)

    def _read(
        self, clip: Clip, positions: Sequence[int], suggested: Mapping[int, Boxes]
    ) -> Iterator[Scan]:
        for scan in self.features.read(clip, positions):
            yield replace(scan, suggested=suggested.get(scan.key.position))

    def _label_shot(
        self,
        clip: Clip,
        scans: list[Scan],
        scorer: Scorer,
        reviews: Mapping[int, Boxes],
        paced: Paced,
    ) -> Boxes:
        shot = range(scans[0].key.position, scans[-1].key.position + 1)
        reviewed = {index: reviews[at] for index, at in enumerate(shot) if at in reviews}
        scorer = _suited(scorer, scans, bool(reviewed), _SHOT_SAMPLES)
        if self.follower and reviewed:
            reviewed, followed = self.follower.follow(clip, shot, reviewed)
            scans = list(map(_with_boxes, scans, followed.by_frame(len(shot))))
        frames = [sight(scan, scorer.candidates(scan)) for scan in paced(scans)]
        return label_shot(scans, frames, reviewed, self.settings)


def label_shot(
    scans: Sequence[Scan],
    frames: Sequence[Sightings],
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
) -> Boxes:
    sure = [seen.boxes[threshold(seen.boxes, settings.score_threshold)] for seen in frames]
    offsets = steadying([scan.shift for scan in scans[1:]], sure)
    drifts = np.diff(offsets[:, :2], axis=0, prepend=0)
    if offsets.any():
        moves = list(zip(scans, frames, offsets, drifts, strict=True))
        scans = [replace(scan, offset=offset, drift=drift) for scan, _, offset, drift in moves]
        frames = [
            Sightings(seen.boxes.moved(offset), seen.looks, seen.flow + drift)
            for _, seen, offset, drift in moves
        ]
    if reviewed:
        anchors = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}
        boxes = propagate(frames, anchors, scans.__getitem__, settings)
    else:
        boxes = labeling_assistant(frames, scans.__getitem__, settings)
    return boxes.moved(-offsets[boxes.frame]).clipped(*scans[0].size)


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


def _label_picture(scan: Scan, scorer: Scorer, order: Order) -> Boxes:
    """Until the source has a reviewed frame, imported proposals stand as they are."""
    if scan.suggested is not None and not order.clip_is_known:
        boxes = scan.suggested.objects
    else:
        boxes = scorer.candidates(scan)
        boxes = boxes[threshold(boxes, scorer.sure)]
    return boxes.but(frame=scan.key.position, track=NO_TRACK)


def _suited(scorer: Scorer, scans: Sequence[Scan], is_known: bool, samples: int) -> Scorer:
    if is_known:
        return scorer
    return scorer.wary(scans[place] for place in centred(min(samples, len(scans)), len(scans)))


def _with_boxes(scan: Scan, followed: Boxes) -> Scan:
    imported = (scan.suggested or Boxes.of()).objects
    return replace(scan, suggested=supplemented(imported, followed.clipped(*scan.size)))
