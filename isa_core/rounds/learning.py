"""Training: the paper's two recurrent annotation processes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exchange.boxes import Boxes
from isa_core.adaptation.model import Lessons, Model
from isa_core.adaptation.scoring import Scorer, Scorers
from isa_core.adaptation.trials import MOST, Trials
from isa_core.detection.features import Features
from isa_core.evaluation.counts import tally
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.rounds.reviews import ACCEPTED
from isa_core.settings import Settings

_NEIGHBOURS_EACH = 2
"""Frames of propagated boxes that are trained on, for each reviewed one."""
_SETTLED_F1 = 0.99
_DOUBTFUL_SCORE = 0.5

Label = Callable[[Scorers], Lessons]
"""Labels the frames that self-training works on."""


class Outcome(NamedTuple):
    scorers: Scorers
    trials: Trials


class Course(NamedTuple):
    """What to train on."""

    reviews: Lessons
    taught: Collection[FrameKey]
    """Of those, oldest first."""
    neighbours: Callable[[], Lessons]
    share: float
    """Of a whole training. The model has had the rest already."""


@dataclass(frozen=True)
class Learner:
    features: Features
    model: Model
    """It is trained in place."""
    first: Scorer
    """For footage of which nothing is known: the detector's, or an exported model's."""
    settings: Settings
    progress: Progress

    def self_train(self, label: Label) -> Outcome:
        """Automatic Recurrent Annotation, until the labels settle.

        Unrelated pictures have no tracks that could mend their labels, so they take no part.
        """
        if not any(self.first.counterparts) and not self.model.knows.any():
            self.progress.say(
                "The detector knows none of the classes, so there are no boxes until the first "
                "frames are drawn."
            )
            return Outcome(Scorers(self.first, self.first), {})
        return Outcome([*self.iterations(label, _SETTLED_F1)][-1], {})

    def iterations(self, label: Label, settled: float) -> Iterator[Scorers]:
        """Before self-training, and after each time of training on the labels."""
        yield (scorers := Scorers(self.first, self.first))
        before: Lessons = {}
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            labels = label(scorers)
            if not any(map(len, labels.values())):
                return
            if before:
                agreement = tally(list(labels.values()), list(before.values()), 0.5).f1
                self.progress.say(
                    f"Self-training {iteration - 1}: {sum(map(len, labels.values()))} boxes, "
                    f"{agreement:.1%} as before."
                )
                if agreement >= settled:
                    return
            rng, before = np.random.default_rng([self.settings.seed, 0, iteration]), labels
            self.model.train(self._pseudo_labels(labels, rng), rng)
            yield (scorers := Scorers(self._untested(), self.first))

    def learn_from(self, course: Course, trials: Trials) -> Outcome:
        """One turn of Interactive Recurrent Annotation.

        `trials` are the pictures that the model has learnt from.
        """
        reviews, clips, scan = course.reviews, self.features.clips, self.features.get
        rng = np.random.default_rng([self.settings.seed, len(reviews)])
        trials = {**trials, **self._try(reviews, trials)}
        # Past the limit, half are the newest, which the model has not seen, and half any others.
        keys, half = list(course.taught), self.model.capacity // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        lessons = {key: reviews[key] for key in sorted([*older, *keys[-half:]])}
        if course.share:
            room = min(_NEIGHBOURS_EACH * len(lessons), self.model.capacity - len(lessons))
            self.model.train(lessons | self._some(course.neighbours, room, rng), rng, course.share)
        for_clips, folders = self._untested(), [clip for clip in clips if not clip.tracked]
        if trials:
            for_pictures = for_clips.tried(trials, reviews, scan, folders)
        else:  # only clips are reviewed, so the detector keeps the classes that it knows
            for_pictures = for_clips.trusting(np.ones_like(for_clips.trust))
        if len(folders) < len(clips):
            for_clips = for_clips.calibrated((scan(key), boxes) for key, boxes in lessons.items())
        return Outcome(Scorers(for_clips, for_pictures), trials)

    def learn_from_suggestions(self, suggested: Lessons) -> Outcome:
        """Until a frame is reviewed, imported proposals stand in for reviews."""
        rough = as_reviews(suggested)
        return Outcome(self.learn_from(Course(rough, rough, dict, 1), {}).scorers, {})

    def _untested(self) -> Scorer:
        return Scorer.untested(self.first.counterparts, self.model, self.first.sure)

    def _try(self, reviews: Lessons, trials: Trials) -> Trials:
        """The model's guesses at the pictures that it is about to learn from."""
        new = [k for k in reviews if k not in trials and not self.features.clips[k.clip].tracked]
        scans = map(self.features.get, new[-MOST:] if self.model.knows.any() else [])
        guesses = {scan.key: self.model.detect(scan).clipped(*scan.size) for scan in scans}
        return {key: guesses.get(key) for key in new}

    def _some(
        self, neighbours: Callable[[], Lessons], most: int, rng: np.random.Generator
    ) -> dict[FrameKey, Boxes]:
        """With no model, the last labels may be of other settings."""
        found = list(neighbours().items()) if self.model.knows.any() and most else []
        return dict(found[n] for n in rng.permutation(len(found))[:most])

    def _pseudo_labels(self, labels: Lessons, rng: np.random.Generator) -> Lessons:
        """Doubtful detections become ignore regions: they are not known to be background."""
        keys, lessons = list(labels), {}
        for key in (keys[n] for n in rng.permutation(len(keys))[: self.model.capacity]):
            detected = self.first.detected(self.features.get(key))
            doubtful = detected[detected.score >= _DOUBTFUL_SCORE].but(ignore=True)
            lessons[key] = Boxes.concat([labels[key], doubtful])
        return lessons


def as_reviews(suggested: Lessons) -> dict[FrameKey, Boxes]:
    return {key: boxes.but(score=ACCEPTED) for key, boxes in suggested.items()}
