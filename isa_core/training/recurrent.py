"""The two recurrent annotation processes of Le et al.: automatic (ARA) and interactive (IRA)."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

import numpy as np

from exchange.boxes import ACCEPTED_WEIGHT, Boxes
from exchange.words import counted
from isa_core.detection.features import FeatureSource
from isa_core.media.clip import FrameKey
from isa_core.metrics import count_errors
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training.checkpoints import TrainedModel
from isa_core.training.ensemble import Ensemble, Ensembles
from isa_core.training.heads import Heads
from isa_core.training.holdout import MAX_IMAGES, HoldoutPredictions
from isa_core.training.model import Model, TrainingSet
from isa_core.zones import outside_zones

_COUNTERPART_FRAMES = 40

PseudoLabeller = Callable[[TrainedModel], TrainingSet]
"""Labels the frames that self-training works on."""


@dataclass(frozen=True)
class RecurrentTrainer:
    features: FeatureSource
    start: TrainedModel
    """Its model is trained in place."""
    settings: Settings
    progress: Progress

    def self_train(self, label: PseudoLabeller) -> TrainedModel:
        """Automatic Recurrent Annotation. Unrelated images take no part, as they have no tracks
        that could correct their labels."""
        if not any(self._prior.counterparts) and not self._model.knows.any():
            self.progress.say(
                "The detector knows none of the classes, so there are no boxes until the first "
                "frames are drawn."
            )
            return self.start
        return [*self.iterations(label)][-1]

    def iterations(self, label: PseudoLabeller) -> Iterator[TrainedModel]:
        """Before self-training, and after each time of training on the pseudo-labels."""
        yield (model := self.start)
        before: TrainingSet = {}
        for iteration in range(1, self.settings.training.self_training_iterations + 1):
            labels = label(model)
            if not (boxes := sum(map(len, labels.values()))):
                return
            if before:
                both = [key for key in labels if key in before]  # each model skips other frames
                new, old = ([own[key] for key in both] for own in (labels, before))
                agreement = count_errors(new, old, 0.5).f1
                self.progress.say(
                    f"Self-training {iteration - 1}: {counted(boxes, 'box')}, "
                    f"{agreement:.1%} as before."
                )
                if agreement >= self._prior.params.self_training.converged_f1:
                    return
            rng, before = np.random.default_rng([self.settings.seed, 0, iteration]), labels
            self._model.train(self._pseudo_labels(labels, rng), rng)
            yield (model := TrainedModel(self._model, Ensembles(self._uncalibrated(), self._prior)))

    def train_on_reviews(
        self,
        reviewed: TrainingSet,
        keys: Sequence[FrameKey],
        share: float = 1,
    ) -> TrainedModel:
        """One turn of Interactive Recurrent Annotation: a `share` of a whole training's steps.

        It trains on the `keys` of `reviewed`, oldest first. Then it calibrates the ensembles.
        """
        clips, features_of = self.features.clips, self.features.get
        rng = np.random.default_rng([self.settings.seed, len(reviewed)])
        holdout = {**self.start.holdout, **self._predict_new_images(reviewed)}
        # Past the limit, half are the newest, which the model has not seen, and half any others.
        half = self._model.capacity // 2
        older = [keys[n] for n in rng.permutation(len(keys[:-half]))[:half]]
        chosen = {key: reviewed[key] for key in sorted([*older, *keys[-half:]])}
        if share:
            self._model.train(chosen, rng, share)
            if isinstance(self._model, Heads):
                self._model.train_classifier(reviewed, holdout)
        recent = ((features_of(key), reviewed[key]) for key in keys[-_COUNTERPART_FRAMES:])
        for_clips = self._uncalibrated().with_learnt_counterparts(recent)
        if holdout:
            for_images = for_clips.calibrated_on_holdout(holdout, reviewed, features_of)
        else:  # only clips are reviewed, so the detector keeps the classes that it knows
            named = np.array(list(map(bool, self._prior.counterparts)))
            for_images = for_clips.with_detector_weight(named)
        if any(clip.tracked and len(clip) for clip in clips):
            for_clips = for_clips.calibrated((features_of(k), boxes) for k, boxes in chosen.items())
        return TrainedModel(self._model, Ensembles(for_clips, for_images), holdout)

    def train_on_proposals(self, imported: TrainingSet) -> TrainedModel:
        """Until a frame is reviewed, imported proposals stand in for reviewed boxes."""
        rough = {key: boxes.but(weight=ACCEPTED_WEIGHT) for key, boxes in imported.items()}
        return self.train_on_reviews(rough, list(rough))._replace(holdout={})

    @property
    def _model(self) -> Model:
        return self.start.model

    @property
    def _prior(self) -> Ensemble:
        """Without reviewed frames: the detector alone, or an exported model's own ensemble."""
        return self.start.ensembles.for_images

    def _uncalibrated(self) -> Ensemble:
        prior = self._prior
        return Ensemble.uncalibrated(
            prior.counterparts, self._model, prior.score_threshold, prior.params
        )

    def _predict_new_images(self, reviewed: TrainingSet) -> HoldoutPredictions:
        """On the unrelated images that the model is about to be trained on for the first time."""
        clips, known = self.features.clips, self.start.holdout
        new = [key for key in reviewed if key not in known and not clips[key.clip].tracked]
        predicted, model = {}, self._model
        for frame in map(self.features.get, new[-MAX_IMAGES:] if model.knows.any() else []):
            (boxes,) = model.detect([frame])
            boxes = model.refine(frame, boxes).clipped(*frame.size)
            predicted[frame.key] = outside_zones(boxes, frame.zones)
        return {key: predicted.get(key) for key in new}

    def _pseudo_labels(self, labels: TrainingSet, rng: np.random.Generator) -> TrainingSet:
        """Each box is weighted by its score, and the other likely detections are ignore regions."""
        keys, chosen = list(labels), {}
        for key in (keys[n] for n in rng.permutation(len(keys))[: self._model.capacity]):
            detected = self._prior.detected(self.features.get(key))
            doubtful = detected[
                detected.score >= self._prior.params.self_training.ignore_score
            ].but(ignore=True)
            chosen[key] = Boxes.concat([labels[key].but(weight=labels[key].score), doubtful])
        return chosen
