"""Training and labelling: the paper's two recurrent annotation processes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import NamedTuple

import numpy as np
import torch

from exchange.boxes import Array, Boxes
from isa_core.adaptation import fusion
from isa_core.adaptation.examples import make_example
from isa_core.adaptation.head import Head
from isa_core.adaptation.training import train_head
from isa_core.detection.cache import FeatureCache, Scan
from isa_core.detection.vocabulary import to_classes
from isa_core.evaluation.counts import Counts, tally
from isa_core.media.clip import Clip, FrameKey
from isa_core.progress import Progress
from isa_core.propagation.clip import propagate
from isa_core.settings import Settings
from isa_core.tracking.appearance import Sightings, sight
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import picture_shift, steadying

_MAX_TRAINING_FRAMES = 160
"""Bounds the features held in memory: at most 5 MB a frame at the default `max_side`."""
_SETTLED_F1 = 0.99
_DOUBTFUL_SCORE = 0.5

Reviews = Mapping[FrameKey, Boxes]


class Outcome(NamedTuple):
    head: Head | None
    labels: list[Boxes]
    """For each clip, with `frame` set."""


class Scoring(NamedTuple):
    """How the detector and the head together score a box. The arrays are by class."""

    head: Head | None
    trust: Array
    thresholds: Array


@dataclass(frozen=True)
class Learner:
    clips: Sequence[Clip]
    cache: FeatureCache
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    settings: Settings
    device: torch.device
    progress: Progress

    def self_train(self) -> Outcome:
        """Automatic Recurrent Annotation: train on the pseudo-labels, label again, repeat."""
        head = None
        if not any(self.counterparts):
            self.progress.say(
                "The detector knows none of the classes, so there are no boxes until the first "
                "frames are drawn."
            )
            return Outcome(head, [Boxes.of() for _ in self.clips])
        labels = self.label(self._untested(head), {})
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            if not any(map(len, labels)):
                break
            rng = np.random.default_rng([self.settings.seed, 0, iteration])
            head = self._train(head, self._pseudo_labels(labels, rng), rng)
            before, labels = labels, self.label(self._untested(head), {})
            agreement = self._agreement(before, labels)
            self.progress.say(
                f"Self-training {iteration}: {sum(map(len, labels))} boxes, "
                f"{agreement:.1%} as before."
            )
            if agreement >= _SETTLED_F1:
                break
        return Outcome(head, labels)

    def learn_from(self, reviews: Reviews, head: Head | None) -> Outcome:
        """One turn of Interactive Recurrent Annotation. `reviews` are oldest first."""
        rng = np.random.default_rng([self.settings.seed, len(reviews)])
        # Past the limit, half are the newest, which the head has not seen, and half any others.
        keys, half = list(reviews), _MAX_TRAINING_FRAMES // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        lessons = {key: reviews[key] for key in sorted([*older, *keys[-half:]])}
        head = self._train(head, lessons, rng)
        return Outcome(head, self.label(self._calibrated(head, lessons), reviews))

    def label(self, scoring: Scoring, reviews: Reviews) -> list[Boxes]:
        total = sum(map(len, self.clips))
        ticks = self.progress.track(range(total), "Labelling", total)
        labels = []
        for clip in self.clips:
            frames, shifts, before = [], [], None
            for index in range(len(clip)):
                next(ticks)
                scan = self.cache.get(clip, index)
                frames.append(sight(scan, self._candidates(scan, scoring)))
                if before and clip.tracked:
                    shifts.append(picture_shift(before, scan))
                before = scan
            if clip.tracked:
                reviewed = {k.position: b for k, b in reviews.items() if k.clip == clip.number}
                labels.append(self._track(clip, frames, shifts, reviewed))
            else:
                sure = self._sure(frames)
                labels.append(Boxes.concat(b.but(frame=index) for index, b in enumerate(sure)))
        next(ticks, None)
        return labels

    def _track(
        self, clip: Clip, frames: list[Sightings], shifts: list[Array], reviewed: dict[int, Boxes]
    ) -> Boxes:
        offsets = steadying(shifts, self._sure(frames))
        frames = [
            replace(f, boxes=f.boxes.moved(by)) for f, by in zip(frames, offsets, strict=True)
        ]
        reviewed = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}

        @lru_cache(maxsize=2)
        def scan_of(index: int) -> Scan:
            return replace(self.cache.get(clip, index), offset=offsets[index])

        if reviewed:
            boxes = propagate(frames, reviewed, scan_of, self.settings.assistant)
        else:
            boxes = labeling_assistant(frames, scan_of, self.settings.assistant)
        return boxes.moved(-offsets[boxes.frame]).clipped(*clip.frames[0][:2])

    def _sure(self, frames: list[Sightings]) -> list[Boxes]:
        return [threshold(seen, self.settings.assistant.score_threshold).boxes for seen in frames]

    def _detected(self, scan: Scan) -> Boxes:
        return to_classes(scan.xyxy, scan.probabilities, self.counterparts).clipped(*scan.size)

    def _learnt(self, scan: Scan, head: Head | None) -> Boxes:
        return head.detect(scan).clipped(*scan.size) if head else Boxes.of()

    def _candidates(self, scan: Scan, scoring: Scoring) -> Boxes:
        fused = fusion.fuse(self._detected(scan), self._learnt(scan, scoring.head), scoring.trust)
        return fusion.rescale(fused, scoring.thresholds, self.settings.assistant.score_threshold)

    def _untested(self, head: Head | None) -> Scoring:
        """With nothing reviewed: an equal say for both, and the paper's threshold."""
        classes = len(self.counterparts)
        trust = np.where(head.knows, 0.5, 1.0) if head else np.ones(classes)
        return Scoring(head, trust, np.full(classes, self.settings.assistant.score_threshold))

    def _calibrated(self, head: Head, reviews: Reviews) -> Scoring:
        classes, default = len(self.counterparts), self.settings.assistant.score_threshold
        detected, learnt, truths = [], [], list(reviews.values())
        for key in reviews:
            scan = self._scan(key)
            detected.append(self._detected(scan))
            learnt.append(self._learnt(scan, head))
        trust = np.where(head.knows, fusion.earned_trust(detected, truths, classes, default), 1.0)
        fused = [fusion.fuse(a, b, trust) for a, b in zip(detected, learnt, strict=True)]
        return Scoring(head, trust, fusion.calibrate(fused, truths, classes, default))

    def _pseudo_labels(self, labels: list[Boxes], rng: np.random.Generator) -> Reviews:
        """Doubtful detections become ignore regions: they are not known to be background."""
        keys = [FrameKey(clip.number, index) for clip in self.clips for index in range(len(clip))]
        lessons = {}
        for key in (keys[n] for n in rng.permutation(len(keys))[:_MAX_TRAINING_FRAMES]):
            detected = self._detected(self._scan(key))
            doubtful = detected[detected.score >= _DOUBTFUL_SCORE].but(ignore=True)
            own = labels[key.clip]
            lessons[key] = Boxes.concat([own[own.frame == key.position], doubtful])
        return lessons

    def _train(self, head: Head | None, lessons: Reviews, rng: np.random.Generator) -> Head:
        classes = len(self.counterparts)
        examples = [make_example(self._scan(key), boxes, classes) for key, boxes in lessons.items()]
        steps = self.settings.training.steps
        return train_head(head, examples, steps, rng, self.device, self.progress)

    def _scan(self, key: FrameKey) -> Scan:
        return self.cache.get(self.clips[key.clip], key.position)

    def _agreement(self, before: list[Boxes], after: list[Boxes]) -> float:
        counts = Counts()
        for clip, old, new in zip(self.clips, before, after, strict=True):
            counts += tally(new.by_frame(len(clip)), old.by_frame(len(clip)), 0.5)
        return counts.f1
