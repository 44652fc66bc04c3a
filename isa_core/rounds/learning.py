"""Training and labelling: the paper's two recurrent annotation processes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np
import torch

from exchange.boxes import NO_TRACK, Boxes
from isa_core.adaptation.examples import make_example
from isa_core.adaptation.head import Head
from isa_core.adaptation.scoring import Scorer
from isa_core.adaptation.training import train_head
from isa_core.detection.cache import FeatureCache, Scan
from isa_core.evaluation.counts import Counts, tally
from isa_core.media.clip import Clip, FrameKey, shots
from isa_core.progress import Progress
from isa_core.rounds.labelling import label_pictures, label_shot
from isa_core.rounds.neighbours import neighbours
from isa_core.rounds.reviews import ACCEPTED
from isa_core.settings import Settings

_MAX_TRAINING_FRAMES = 160
"""Bounds the features held in memory: at most 5 MB a frame at the default `max_side`."""
_NEIGHBOURS_EACH = 2
"""Frames of propagated boxes that are trained on, for each reviewed one."""
_SETTLED_F1 = 0.99
_DOUBTFUL_SCORE = 0.5

Reviews = Mapping[FrameKey, Boxes]


class Outcome(NamedTuple):
    head: Head | None
    labels: list[Boxes]
    """For each clip, with `frame` set."""


@dataclass(frozen=True)
class Learner:
    clips: Sequence[Clip]
    cuts: Sequence[Sequence[int]]
    cache: FeatureCache
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    suggested: Reviews
    """Boxes that were imported as proposals."""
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
        labels = self._label(self._scorer(head), {})
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            if not any(map(len, labels)):
                break
            rng = np.random.default_rng([self.settings.seed, 0, iteration])
            head = self._train(head, self._pseudo_labels(labels, rng), rng)
            before, labels = labels, self._label(self._scorer(head), {})
            agreement = self._agreement(before, labels)
            self.progress.say(
                f"Self-training {iteration}: {sum(map(len, labels))} boxes, "
                f"{agreement:.1%} as before."
            )
            if agreement >= _SETTLED_F1:
                break
        return Outcome(head, labels)

    def learn_from(self, reviews: Reviews, before: Outcome) -> Outcome:
        """One turn of Interactive Recurrent Annotation. `reviews` are oldest first."""
        rng = np.random.default_rng([self.settings.seed, len(reviews)])
        # Past the limit, half are the newest, which the head has not seen, and half any others.
        keys, half = list(reviews), _MAX_TRAINING_FRAMES // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        lessons = {key: reviews[key] for key in sorted([*older, *keys[-half:]])}
        room = min(_NEIGHBOURS_EACH * len(lessons), _MAX_TRAINING_FRAMES - len(lessons))
        head = self._train(before.head, lessons | self._beside(reviews, before, room, rng), rng)
        scorer = self._scorer(head).calibrated((self._scan(k), b) for k, b in lessons.items())
        return Outcome(head, self._label(scorer, reviews))

    def learn_from_suggestions(self) -> Outcome:
        """Until a frame is reviewed, imported proposals stand in for reviews."""
        rough = {key: boxes.but(score=ACCEPTED) for key, boxes in self.suggested.items()}
        head, labels = self.learn_from(rough, Outcome(None, [Boxes.of() for _ in self.clips]))
        for clip in (clip for clip in self.clips if not clip.tracked):
            own = {k.position: b for k, b in self.suggested.items() if k.clip == clip.number}
            found = labels[clip.number]
            exact = (boxes.objects.but(frame=at, track=NO_TRACK) for at, boxes in own.items())
            labels[clip.number] = Boxes.concat([found[~np.isin(found.frame, list(own))], *exact])
        return Outcome(head, labels)

    def _beside(
        self, reviews: Reviews, before: Outcome, most: int, rng: np.random.Generator
    ) -> dict[FrameKey, Boxes]:
        """Some of the `neighbours`. Without a head, the labels may be of other settings."""
        if not (before.head and most):
            return {}
        clips = zip(self.clips, self.cuts, before.labels, strict=True)
        found = [lesson for clip in clips for lesson in neighbours(*clip, reviews).items()]
        return dict(found[n] for n in rng.permutation(len(found))[:most])

    def _label(self, scorer: Scorer, reviews: Reviews) -> list[Boxes]:
        keys = self._every_frame()
        scans = map(self._scan, self.progress.track(keys, "Labelling", len(keys)))
        labels = []
        for clip in self.clips:
            own = islice(scans, len(clip))
            if clip.tracked:
                labels.append(self._label_clip(clip, own, scorer, reviews))
            else:
                labels.append(label_pictures(own, scorer))
        next(scans, None)  # ends the progress report
        return labels

    def _label_clip(
        self, clip: Clip, scans: Iterator[Scan], scorer: Scorer, reviews: Reviews
    ) -> Boxes:
        """Shot by shot, so that nothing is carried across a cut."""
        parts, tracks = [], 0
        for shot in shots(len(clip), self.cuts[clip.number]):

            def scan_at(index: int, start: int = shot.start) -> Scan:
                return self.cache.get(clip, start + index)

            keys = (FrameKey(clip.number, position) for position in shot)
            reviewed = {index: reviews[key] for index, key in enumerate(keys) if key in reviews}
            own = islice(scans, len(shot))
            boxes = label_shot(own, scan_at, scorer, reviewed, self.settings.assistant)
            parts.append(boxes.but(frame=boxes.frame + shot.start, track=boxes.track + tracks))
            tracks += boxes.track.max(initial=0) + 1
        return Boxes.concat(parts)

    def _scorer(self, head: Head | None) -> Scorer:
        return Scorer.untested(self.counterparts, head, self.settings.assistant.score_threshold)

    def _every_frame(self) -> list[FrameKey]:
        return [FrameKey(clip.number, index) for clip in self.clips for index in range(len(clip))]

    def _pseudo_labels(self, labels: list[Boxes], rng: np.random.Generator) -> Reviews:
        """Doubtful detections become ignore regions: they are not known to be background."""
        keys, scorer, lessons = self._every_frame(), self._scorer(None), {}
        for key in (keys[n] for n in rng.permutation(len(keys))[:_MAX_TRAINING_FRAMES]):
            detected = scorer.detected(self._scan(key))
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
        scan = self.cache.get(self.clips[key.clip], key.position)
        return replace(scan, suggested=self.suggested.get(key))

    def _agreement(self, before: list[Boxes], after: list[Boxes]) -> float:
        counts = Counts()
        for clip, old, new in zip(self.clips, before, after, strict=True):
            counts += tally(new.by_frame(len(clip)), old.by_frame(len(clip)), 0.5)
        return counts.f1
