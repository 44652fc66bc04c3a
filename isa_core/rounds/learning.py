"""Training and labelling: the paper's two recurrent annotation processes."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.adaptation.model import Lessons, Model
from isa_core.adaptation.scoring import Scorer
from isa_core.adaptation.trials import MOST, Trials
from isa_core.evaluation.counts import Counts, tally
from isa_core.media.clip import Clip, FrameKey
from isa_core.progress import Progress
from isa_core.rounds.labelling import Labeller
from isa_core.rounds.neighbours import neighbours
from isa_core.rounds.reviews import ACCEPTED
from isa_core.settings import Settings

_NEIGHBOURS_EACH = 2
"""Frames of propagated boxes that are trained on, for each reviewed one."""
_SETTLED_F1 = 0.99
_DOUBTFUL_SCORE = 0.5


class Outcome(NamedTuple):
    labels: list[Boxes]
    """For each clip, with `frame` set."""
    scorer: Scorer
    """That made them: the one for unrelated pictures, if any of those are reviewed."""
    trials: Trials


@dataclass(frozen=True)
class Learner:
    labeller: Labeller
    model: Model
    """It is trained in place."""
    first: Scorer
    """For footage of which nothing is known: the detector's, or an exported model's."""
    settings: Settings
    progress: Progress

    def self_train(self) -> Outcome:
        """Automatic Recurrent Annotation, until the labels settle."""
        if not any(self.first.counterparts) and not self.model.knows.any():
            self.progress.say(
                "The detector knows none of the classes, so there are no boxes until the first "
                "frames are drawn."
            )
            return Outcome([Boxes.of() for _ in self._clips], self.first, {})
        iterations = self.iterations()
        outcome = next(iterations)
        for number, better in enumerate(iterations, 1):
            agreement, outcome = self._agreement(outcome.labels, better.labels), better
            self.progress.say(
                f"Self-training {number}: {sum(map(len, outcome.labels))} boxes, "
                f"{agreement:.1%} as before."
            )
            if agreement >= _SETTLED_F1:
                break
        return outcome

    def iterations(self) -> Iterator[Outcome]:
        """The labels before self-training, and after each time of training on them.

        Unrelated pictures have no tracks that could mend their labels, so they take no part.
        """
        labels = self.labeller.label(self.first, self.first, {})
        yield Outcome(labels, self.first, {})
        clips = [clip for clip in self._clips if clip.tracked]
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            if not any(len(labels[clip.number]) for clip in clips):
                return
            rng = np.random.default_rng([self.settings.seed, 0, iteration])
            self.model.train(self._pseudo_labels(clips, labels, rng), rng)
            scorer = self._untested()
            again = self.labeller.label(scorer, None, {})
            labels = [(again if c.tracked else labels)[c.number] for c in self._clips]
            yield Outcome(labels, scorer, {})

    def learn_from(
        self,
        reviews: Lessons,
        before: Sequence[Boxes],
        trials: Trials,
        taught: Collection[FrameKey],
    ) -> Outcome:
        """One turn of Interactive Recurrent Annotation. It trains on those `taught`, oldest first.

        `before` are the last labels, and `trials` the pictures that the model has learnt from.
        """
        rng, scan = np.random.default_rng([self.settings.seed, len(reviews)]), self.labeller.scan
        trials = {**trials, **self._try(reviews, trials)}
        # Past the limit, half are the newest, which the model has not seen, and half any others.
        keys, half = list(taught), self.model.capacity // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        lessons = {key: reviews[key] for key in sorted([*older, *keys[-half:]])}
        room = min(_NEIGHBOURS_EACH * len(lessons), self.model.capacity - len(lessons))
        self.model.train(lessons | self._beside(reviews, before, room, rng), rng)
        for_clips, folders = self._untested(), [c for c in self._clips if not c.tracked]
        if trials:
            for_pictures = for_clips.tried(trials, reviews, scan, folders)
        else:  # only clips are reviewed, so the detector keeps the classes that it knows
            for_pictures = for_clips.trusting(np.ones_like(for_clips.trust))
        if len(folders) < len(self._clips):
            for_clips = for_clips.calibrated((scan(key), boxes) for key, boxes in lessons.items())
        labels = self.labeller.label(for_clips, for_pictures, reviews)
        return Outcome(labels, for_pictures if trials else for_clips, trials)

    def learn_from_suggestions(self) -> Outcome:
        """Until a frame is reviewed, imported proposals stand in for reviews."""
        suggested = self.labeller.suggested
        rough = {key: boxes.but(score=ACCEPTED) for key, boxes in suggested.items()}
        labels, scorer, _ = self.learn_from(rough, [Boxes.of() for _ in self._clips], {}, rough)
        for clip in (clip for clip in self._clips if not clip.tracked):
            own = {k.position: b for k, b in suggested.items() if k.clip == clip.number}
            found = labels[clip.number]
            exact = (boxes.objects.but(frame=at, track=NO_TRACK) for at, boxes in own.items())
            labels[clip.number] = Boxes.concat([found[~np.isin(found.frame, list(own))], *exact])
        return Outcome(labels, scorer, {})

    @property
    def _clips(self) -> Sequence[Clip]:
        return self.labeller.clips

    def _untested(self) -> Scorer:
        return Scorer.untested(self.first.counterparts, self.model, self.first.sure)

    def _try(self, reviews: Lessons, trials: Trials) -> Trials:
        """The model's guesses at the pictures that it is about to learn from."""
        new = [k for k in reviews if k not in trials and not self._clips[k.clip].tracked]
        scans = map(self.labeller.scan, new[-MOST:] if self.model.knows.any() else [])
        guesses = {scan.key: self.model.detect(scan).clipped(*scan.size) for scan in scans}
        return {key: guesses.get(key) for key in new}

    def _beside(
        self, reviews: Lessons, before: Sequence[Boxes], most: int, rng: np.random.Generator
    ) -> dict[FrameKey, Boxes]:
        """Some of the `neighbours`. With no model, the labels may be of other settings."""
        if not (self.model.knows.any() and most):
            return {}
        clips = zip(self._clips, self.labeller.cuts, before, strict=True)
        found = [lesson for clip in clips for lesson in neighbours(*clip, reviews).items()]
        return dict(found[n] for n in rng.permutation(len(found))[:most])

    def _pseudo_labels(
        self, clips: Sequence[Clip], labels: list[Boxes], rng: np.random.Generator
    ) -> Lessons:
        """Doubtful detections become ignore regions: they are not known to be background."""
        keys = [FrameKey(clip.number, index) for clip in clips for index in range(len(clip))]
        lessons = {}
        for key in (keys[n] for n in rng.permutation(len(keys))[: self.model.capacity]):
            detected = self.first.detected(self.labeller.scan(key))
            doubtful = detected[detected.score >= _DOUBTFUL_SCORE].but(ignore=True)
            own = labels[key.clip]
            lessons[key] = Boxes.concat([own[own.frame == key.position], doubtful])
        return lessons

    def _agreement(self, before: list[Boxes], after: list[Boxes]) -> float:
        counts = Counts()
        for clip, old, new in zip(self._clips, before, after, strict=True):
            if clip.tracked:
                counts += tally(new.by_frame(len(clip)), old.by_frame(len(clip)), 0.5)
        return counts.f1
