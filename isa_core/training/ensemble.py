"""The pretrained detector and the trained model as one detector, with per-class weights."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.class_names import learn_counterparts, to_classes
from isa_core.media.clip import FrameKey
from isa_core.training import fusion
from isa_core.training.calibration import fit_calibration
from isa_core.training.holdout import MAX_IMAGES, HoldoutPredictions
from isa_core.training.model import Model, TrainingSet
from isa_core.training.params import DEFAULTS, TrainingParams
from isa_core.zones import outside_zones

_STORED_NAMES = ("for_clips", "for_pictures")
_COUNTERPARTS = "counterparts"
_STORED_ROWS = ("detector_weight", "thresholds", "detector_f1")


@dataclass(frozen=True)
class Ensemble:
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    model: Model | None
    detector_weight: Array
    """(classes,) from 0 to 1. The model has the rest."""
    thresholds: Array
    """(classes,) the fused scores that are rescaled to `score_threshold`."""
    score_threshold: float
    """The score threshold that later stages apply to every class."""
    detector_f1: Array
    """(classes,) on the reviewed frames, or 1 without any."""
    params: TrainingParams = DEFAULTS

    @classmethod
    def uncalibrated(
        cls,
        counterparts: list[list[int]],
        model: Model | None,
        score_threshold: float,
        params: TrainingParams = DEFAULTS,
    ) -> "Ensemble":
        """Before any review: the weights for F1 = 1, and one threshold for every class."""
        f1 = np.ones(len(counterparts))
        weight = fusion.weight_from_f1(f1, params.fusion)
        ensemble = cls(
            counterparts,
            model,
            weight,
            np.full_like(f1, score_threshold),
            score_threshold,
            f1,
            params,
        )
        return ensemble.with_detector_weight(weight)

    def with_detector_weight(self, weight: Array) -> "Ensemble":
        """It applies to the classes that both know. The others go to the one that knows them."""
        knows = self.model.knows if self.model else False
        return replace(self, detector_weight=np.where(knows, weight * self._detector_helps, 1.0))

    def with_learnt_counterparts(
        self, reviewed: Iterable[tuple[FrameFeatures, Boxes]]
    ) -> "Ensemble":
        """A class whose name the detector lacks gets the label whose boxes match it best."""
        if all(self.counterparts) or (self.model and self.model.replaces_detector):
            return self
        frames = [(frame.xyxy, frame.probabilities, boxes) for frame, boxes in reviewed]
        learnt = learn_counterparts(frames, len(self.counterparts), self.score_threshold)
        counterparts = [own or new for own, new in zip(self.counterparts, learnt, strict=True)]
        return self.uncalibrated(counterparts, self.model, self.score_threshold, self.params)

    def calibrated(self, reviewed: Iterable[tuple[FrameFeatures, Boxes]]) -> "Ensemble":
        """For clips: with weights and thresholds fitted to these frames."""
        detected, predicted, truth, params = [], [], [], self.params.fusion
        for frame, boxes in reviewed:
            detected.append(self.detected(frame))
            predicted.append(next(self._predicted([frame])))
            truth.append(boxes)
        f1 = self._f1(detected, truth)
        weight = self.with_detector_weight(fusion.weight_from_f1(f1, params)).detector_weight
        fused = self._fused(detected, predicted, weight)
        thresholds = fusion.calibrate(fused, truth, len(f1), self.score_threshold, params)
        return replace(self, detector_weight=weight, thresholds=thresholds, detector_f1=f1)

    def calibrated_on_holdout(
        self,
        holdout: HoldoutPredictions,
        reviews: TrainingSet,
        features_of: Callable[[FrameKey], FrameFeatures],
    ) -> "Ensemble":
        """For unrelated images: with the weights and thresholds that save most on the `holdout`."""
        params, classes = self.params.calibration, len(self.counterparts)
        recent = [key for key in holdout if key in reviews][-MAX_IMAGES:]
        with_predictions = [key for key in recent if holdout[key] is not None]
        keys = with_predictions or recent
        detected = [self.detected(features_of(key)) for key in keys]
        predicted, truth = [holdout[key] or Boxes.of() for key in keys], [reviews[k] for k in keys]
        examples = np.bincount(Boxes.concat(reviews.values()).objects.label, minlength=classes)
        fits, doubt = {}, params.doubt * np.exp(-examples / params.doubt_boxes)
        for candidate in params.detector_weights if with_predictions else (1.0, 0.0):
            weight = self.with_detector_weight(np.full(classes, candidate)).detector_weight
            if tuple(weight) not in fits:
                fused = self._fused(detected, predicted, weight)
                fits[tuple(weight)] = fit_calibration(
                    fused, truth, self.score_threshold, (1 - weight) * doubt, params
                )
        # Ties go to the detector, unless it has saved nothing: then the model can only be better.
        options = ([(w[c], own[c]) for w, own in fits.items()] for c in range(classes))
        best = [
            max(own, key=lambda o: (o[1].edits_saved, o[0] if o[1].edits_saved else -o[0]))
            for own in options
        ]
        weight, thresholds = np.array([(w, fit.threshold) for w, fit in best]).T
        if sum(fit.edits_saved for _, fit in best) < params.min_saved:
            is_guess = (weight < 1) & (examples < params.doubt_boxes)
            thresholds[is_guess] = params.threshold_range[1]
        fitted = replace(self, detector_weight=weight, thresholds=thresholds)
        return replace(fitted, detector_f1=self._f1(detected, truth))

    def with_domain_fallback(
        self, samples: Iterable[tuple[FrameFeatures, Boxes | None]]
    ) -> "Ensemble":
        """For footage with no reviewed frame, from a few of its frames and their imported boxes.

        Heads trained on one scene can miss everything in another. If the frames are out of domain,
        a class falls back to the detector where the ensemble agrees with it less than reviews did.
        """
        shared = self._detector_helps & (self.detector_weight < 1)
        if not (self.model and shared.any()):
            return self
        frames, imported = zip(*samples, strict=True)
        if 2 * sum(map(self.model.is_in_domain, frames)) > len(frames):
            return self
        found = [
            own[own.score >= self.score_threshold] for own in self.candidates(frames, imported)
        ]
        f1 = self._f1(list(map(self.detected, frames)), found)
        absent = ~np.isin(np.arange(len(shared)), Boxes.concat(found).label)
        fall_back = shared & (absent | (f1 < self.params.fusion.min_relative_f1 * self.detector_f1))
        weight = np.where(fall_back, 1, self.detector_weight)
        thresholds = np.where(fall_back, self.score_threshold, self.thresholds)
        return replace(self, detector_weight=weight, thresholds=thresholds)

    def candidates(
        self, frames: Sequence[FrameFeatures], suggested: Iterable[Boxes | None] = repeat(None)
    ) -> Iterator[Boxes]:
        """Fused boxes of any score. Imported ones replace those they match, above the threshold."""
        params, score = self.params.fusion, (1 + self.score_threshold) / 2
        predictions = self._predicted(frames)
        for frame, predicted, given in zip(frames, predictions, suggested, strict=False):
            boxes = fusion.fuse(self.detected(frame), predicted, self.detector_weight, params)
            boxes = fusion.rescale(boxes, self.thresholds, self.score_threshold)
            if self.model:
                own = self.detector_weight[boxes.label] < 1
                boxes = Boxes.concat([self.model.refine(frame, boxes[own]), boxes[~own]])
            if given:
                imported = given.objects.but(score=score, track=NO_TRACK)
                boxes = fusion.supplemented(imported, boxes, params)
            yield boxes

    def detected(self, frame: FrameFeatures) -> Boxes:
        """By the pretrained detector alone."""
        return to_classes(frame.xyxy, frame.probabilities, self.counterparts).clipped(*frame.size)

    @property
    def _detector_helps(self) -> Array:
        """(classes,) true where it knows the class, and the model has not replaced it."""
        replaced = self.model and self.model.replaces_detector
        return np.array([bool(known) and not replaced for known in self.counterparts])

    def _predicted(self, frames: Sequence[FrameFeatures]) -> Iterator[Boxes]:
        if not (self.model and (self.detector_weight < 1).any()):
            return repeat(Boxes.of())
        found = zip(frames, self.model.detect(frames), strict=True)
        return (outside_zones(boxes.clipped(*frame.size), frame.zones) for frame, boxes in found)

    def _fused(self, detected: list[Boxes], predicted: list[Boxes], weight: Array) -> list[Boxes]:
        pairs = zip(detected, predicted, strict=True)
        return [fusion.fuse(a, b, weight, self.params.fusion) for a, b in pairs]

    def _f1(self, detected: list[Boxes], truth: list[Boxes]) -> Array:
        classes = len(self.counterparts)
        return fusion.f1_by_class(
            detected, truth, classes, self.score_threshold, self.params.fusion
        )


class Ensembles(NamedTuple):
    for_clips: Ensemble
    for_images: Ensemble

    def as_bytes(self) -> bytes:
        """Without the model. The keys are part of the session format."""
        arrays = {}
        for name, ensemble in zip(_STORED_NAMES, self, strict=True):
            arrays[name] = np.stack([getattr(ensemble, row) for row in _STORED_ROWS])
        pairs = [(c, label) for c, own in enumerate(self.for_clips.counterparts) for label in own]
        arrays[_COUNTERPARTS] = np.array(pairs, np.int64).reshape(-1, 2)
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def restore(cls, saved: bytes, blank: Ensemble) -> "Ensembles | None":
        """With the model and the parameters of `blank`. None if that is for other classes."""
        arrays = load(saved)
        rows = [dict(zip(_STORED_ROWS, arrays[name], strict=True)) for name in _STORED_NAMES]
        if (classes := len(blank.thresholds)) != len(rows[0]["thresholds"]):
            return None
        if (pairs := arrays.get(_COUNTERPARTS)) is not None:
            counterparts = [pairs[pairs[:, 0] == c, 1].tolist() for c in range(classes)]
            blank = replace(blank, counterparts=counterparts)
        return cls(replace(blank, **rows[0]), replace(blank, **rows[1]))
