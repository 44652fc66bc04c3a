"""Training: the paper's two recurrent annotation processes."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exchange.boxes import ACCEPTED_WEIGHT, Boxes
from isa_core.detection.features import FeatureSource
from isa_core.media.clip import FrameKey
from isa_core.metrics import count_errors
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.holdout import MOST, HoldoutPredictions
from isa_core.training.model import Model, TrainingSet

_NEIGHBOURS_EACH = 2
"""Frames of propagated boxes that are trained on, for each reviewed one."""
_SETTLED_F1 = 0.99
_DOUBTFUL_SCORE = 0.5

Label = Callable[[Ensembles], TrainingSet]
"""Labels the frames that self-training works on."""


class TrainingResult(NamedTuple):
    ensembles: Ensembles
    holdout: HoldoutPredictions


class TrainingPlan(NamedTuple):
    """What to train on."""

    reviews: TrainingSet
    taught: Collection[FrameKey]
    """Of those, oldest first."""
    neighbours: Callable[[], TrainingSet]
    share: float
    """Of a whole training. The model has had the rest already."""


@dataclass(frozen=True)
class RecurrentTrainer:
    features: FeatureSource
    model: Model
    """It is trained in place."""
    first: Ensemble
    """For footage of which nothing is known: the detector's, or an exported model's."""
    settings: Settings
    progress: Progress

    def self_train(self, label: Label) -> TrainingResult:
        """Automatic Recurrent Annotation, until the labels settle.

        Unrelated images have no tracks that could mend their labels, so they take no part.
        """
        if not any(self.first.counterparts) and not self.model.knows.any():
            self.progress.say(
                "The detector knows none of the classes, so there are no boxes until the first "
                "frames are drawn."
            )
            return TrainingResult(Ensembles(self.first, self.first), {})
        return TrainingResult([*self.iterations(label, _SETTLED_F1)][-1], {})

    def iterations(self, label: Label, settled: float) -> Iterator[Ensembles]:
        """Before self-training, and after each time of training on the labels."""
        yield (ensembles := Ensembles(self.first, self.first))
        before: TrainingSet = {}
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            labels = label(ensembles)
            if not any(map(len, labels.values())):
                return
            if before:
                agreement = count_errors(list(labels.values()), list(before.values()), 0.5).f1
                self.progress.say(
                    f"Self-training {iteration - 1}: {sum(map(len, labels.values()))} boxes, "
                    f"{agreement:.1%} as before."
                )
                if agreement >= settled:
                    return
            rng, before = np.random.default_rng([self.settings.seed, 0, iteration]), labels
            self.model.train(self._pseudo_labels(labels, rng), rng)
            yield (ensembles := Ensembles(self._untested(), self.first))

    def learn_from(self, course: TrainingPlan, holdout: HoldoutPredictions) -> TrainingResult:
        """One turn of Interactive Recurrent Annotation.

        `holdout` are the images that the model has learnt from.
        """
        reviews, clips, scan = course.reviews, self.features.clips, self.features.get
        rng = np.random.default_rng([self.settings.seed, len(reviews)])
        holdout = {**holdout, **self._try(reviews, holdout)}
        # Past the limit, half are the newest, which the model has not seen, and half any others.
        keys, half = list(course.taught), self.model.capacity // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        training_set = {key: reviews[key] for key in sorted([*older, *keys[-half:]])}
        if course.share:
            room = min(
                _NEIGHBOURS_EACH * len(training_set), self.model.capacity - len(training_set)
            )
            self.model.train(
                training_set | self._some(course.neighbours, room, rng), rng, course.share
            )
        for_clips, folders = self._untested(), [clip for clip in clips if not clip.tracked]
        if holdout:
            for_images = for_clips.tried(holdout, reviews, scan, folders)
        else:  # only clips are reviewed, so the detector keeps the classes that it knows
            for_images = for_clips.with_detector_weight(np.ones_like(for_clips.detector_weight))
        if len(folders) < len(clips):
            for_clips = for_clips.calibrated(
                (scan(key), boxes) for key, boxes in training_set.items()
            )
        return TrainingResult(Ensembles(for_clips, for_images), holdout)

    def learn_from_suggestions(self, suggested: TrainingSet) -> TrainingResult:
        """Until a frame is reviewed, imported proposals stand in for reviews."""
        rough = as_reviews(suggested)
        return TrainingResult(
            self.learn_from(TrainingPlan(rough, rough, dict, 1), {}).ensembles, {}
        )

    def _untested(self) -> Ensemble:
        return Ensemble.untested(self.first.counterparts, self.model, self.first.sure)

    def _try(self, reviews: TrainingSet, holdout: HoldoutPredictions) -> HoldoutPredictions:
        """The model's guesses at the images that it is about to learn from."""
        new = [k for k in reviews if k not in holdout and not self.features.clips[k.clip].tracked]
        scans = map(self.features.get, new[-MOST:] if self.model.knows.any() else [])
        guesses = {scan.key: self.model.detect(scan).clipped(*scan.size) for scan in scans}
        return {key: guesses.get(key) for key in new}

    def _some(
        self, neighbours: Callable[[], TrainingSet], most: int, rng: np.random.Generator
    ) -> dict[FrameKey, Boxes]:
        """With no model, the last labels may be of other settings."""
        found = list(neighbours().items()) if self.model.knows.any() and most else []
        return dict(found[n] for n in rng.permutation(len(found))[:most])

    def _pseudo_labels(self, labels: TrainingSet, rng: np.random.Generator) -> TrainingSet:
        """Doubtful detections become ignore regions: they are not known to be background."""
        keys, training_set = list(labels), {}
        for key in (keys[n] for n in rng.permutation(len(keys))[: self.model.capacity]):
            detected = self.first.detected(self.features.get(key))
            doubtful = detected[detected.score >= _DOUBTFUL_SCORE].but(ignore=True)
            training_set[key] = Boxes.concat([labels[key].but(weight=labels[key].score), doubtful])
        return training_set


def as_reviews(suggested: TrainingSet) -> dict[FrameKey, Boxes]:
    return {key: boxes.but(weight=ACCEPTED_WEIGHT) for key, boxes in suggested.items()}
