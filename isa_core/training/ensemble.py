"""What the detector and the model together find in a frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.class_names import to_classes
from isa_core.media.clip import Clip, FrameKey
from isa_core.training import fusion
from isa_core.training.calibration import Calibration, HoldoutImage, fit_calibration, logit_bias
from isa_core.training.holdout import MOST, HoldoutPredictions
from isa_core.training.model import Model, TrainingSet

_STORED_NAMES = ("for_clips", "for_pictures")
_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
_OF_USUAL_AGREEMENT = 0.8


@dataclass(frozen=True)
class Ensemble:
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    model: Model | None
    detector_weight: Array
    """(classes,) the detector's share of the say."""
    thresholds: Array
    """(classes,) the fused scores that come out as `sure`."""
    sure: float
    detector_f1: Array
    """(classes,) the detector's F1 on the reviewed frames, or 1 without any."""
    logit_biases: Mapping[int, Array] = field(default_factory=dict)
    """By folder, (images, classes) what is added to the logits of the fused scores."""

    @classmethod
    def untested(
        cls, counterparts: list[list[int]], model: Model | None, sure: float
    ) -> "Ensemble":
        """With nothing reviewed: an equal say for both, and one threshold for every class."""
        half, thresholds = np.full(len(counterparts), 0.5), np.full(len(counterparts), sure)
        return cls(
            counterparts, model, half, thresholds, sure, np.ones_like(half)
        ).with_detector_weight(half)

    def with_detector_weight(self, detector_weight: Array) -> "Ensemble":
        """With that share for the detector, in the classes that both of them know."""
        if not self.model:
            return replace(self, detector_weight=np.ones_like(detector_weight))
        return replace(
            self,
            detector_weight=np.where(self.model.knows, detector_weight * self._detector_helps, 1.0),
        )

    def calibrated(self, reviewed: Iterable[tuple[FrameFeatures, Boxes]]) -> "Ensemble":
        """For clips: with the trust and the thresholds that suit these frames."""
        detected, predicted, truths = [], [], []
        for scan, boxes in reviewed:
            detected.append(self.detected(scan))
            predicted.append(self._predicted(scan))
            truths.append(boxes)
        classes = len(self.counterparts)
        detector_f1 = fusion.agreement(detected, truths, classes, self.sure)
        detector_weight = self.with_detector_weight(
            fusion.weight_from_f1(detector_f1)
        ).detector_weight
        fused = [
            fusion.fuse(a, b, detector_weight) for a, b in zip(detected, predicted, strict=True)
        ]
        thresholds = fusion.calibrate(fused, truths, classes, self.sure)
        return replace(
            self, detector_weight=detector_weight, thresholds=thresholds, detector_f1=detector_f1
        )

    def tried(
        self,
        holdout: HoldoutPredictions,
        reviews: TrainingSet,
        scan_of: Callable[[FrameKey], FrameFeatures],
        folders: Sequence[Clip],
    ) -> "Ensemble":
        """For unrelated images: with what would have saved the most edits on the `holdout`."""
        recent = [
            HoldoutImage(key, self.detected(scan_of(key)), holdout[key] or Boxes.of(), reviews[key])
            for key in [key for key in holdout if key in reviews][-MOST:]
        ]
        tested = [trial for trial in recent if holdout[trial.key] is not None]
        recent, classes = tested or recent, len(self.counterparts)
        shares = _SHARES if tested else (1.0, 0.0)
        trusts = dict.fromkeys(
            tuple(self.with_detector_weight(np.full(classes, s)).detector_weight) for s in shares
        )
        fits = [
            fit_calibration(recent, np.array(detector_weight), self.sure)
            for detector_weight in trusts
        ]
        # Ties go to the detector, unless it has saved nothing: then any other guess is better.
        best: list[tuple[float, Calibration]] = []
        for label in range(classes):
            options = [(t[label], odds[label]) for t, odds in zip(trusts, fits, strict=True)]
            best.append(max(options, key=lambda o: (o[1].saved, o[0] if o[1].saved else -o[0])))
        keys = [trial.key for trial in recent]
        logit_biases = {
            clip.number: np.column_stack(
                [logit_bias(o, keys, clip.number, len(clip)) for _, o in best]
            )
            for clip in folders
        }
        detector_weight, thresholds = np.array([(share, odds.threshold) for share, odds in best]).T
        detected, truths = [t.detected for t in recent], [t.truth for t in recent]
        detector_f1 = fusion.agreement(detected, truths, classes, self.sure)
        return replace(
            self,
            detector_weight=detector_weight,
            thresholds=thresholds,
            detector_f1=detector_f1,
            logit_biases=logit_biases,
        )

    def with_domain_fallback(
        self, samples: Iterable[tuple[FrameFeatures, Boxes | None]]
    ) -> "Ensemble":
        """For footage of which nothing is reviewed, from a few frames and their imported boxes.

        Heads that have learnt one scene can be blind in another. If these frames are strange to
        them, the detector takes back each class in which they agree with it less than is usual.
        """
        shared = self._detector_helps & (self.detector_weight < 1)
        if not (self.model and shared.any()):
            return self
        scans, suggested = zip(*samples, strict=True)
        if 2 * sum(map(self.model.is_in_domain, scans)) > len(scans):
            return self
        found = [
            boxes[boxes.score >= self.sure] for boxes in map(self.candidates, scans, suggested)
        ]
        f1 = fusion.agreement(list(map(self.detected, scans)), found, len(shared), self.sure)
        unproven = ~np.isin(np.arange(len(shared)), Boxes.concat(found).label)
        lost = shared & (unproven | (f1 < _OF_USUAL_AGREEMENT * self.detector_f1))
        thresholds = np.where(lost, self.sure, self.thresholds)
        return replace(
            self, detector_weight=np.where(lost, 1, self.detector_weight), thresholds=thresholds
        )

    def candidates(self, scan: FrameFeatures, suggested: Boxes | None = None) -> Boxes:
        fused = fusion.fuse(self.detected(scan), self._predicted(scan), self.detector_weight)
        if scan.key.position < len(self.logit_biases.get(scan.key.clip, ())):
            shifts = self.logit_biases[scan.key.clip][scan.key.position, fused.label]
            fused = fused.but(score=expit(logit(fused.score) + shifts))
        fused = fusion.rescale(fused, self.thresholds, self.sure)
        return fusion.join(fused, suggested, self.sure) if suggested else fused

    def detected(self, scan: FrameFeatures) -> Boxes:
        """By the pretrained detector alone."""
        return to_classes(scan.xyxy, scan.probabilities, self.counterparts).clipped(*scan.size)

    @property
    def _detector_helps(self) -> Array:
        """(classes,) true where it knows the class, and the model has not replaced it."""
        replaced = self.model and self.model.replaces_detector
        return np.array([bool(known) and not replaced for known in self.counterparts])

    def _predicted(self, scan: FrameFeatures) -> Boxes:
        if self.model and (self.detector_weight < 1).any():
            return self.model.detect(scan).clipped(*scan.size)
        return Boxes.of()


class Ensembles(NamedTuple):
    for_clips: Ensemble
    for_images: Ensemble

    def as_bytes(self) -> bytes:
        """Without the model."""
        arrays = {f"leaning {clip}": own for clip, own in self.for_images.logit_biases.items()}
        for name, ensemble in zip(_STORED_NAMES, self, strict=True):
            arrays[name] = np.stack(
                [ensemble.detector_weight, ensemble.thresholds, ensemble.detector_f1]
            )
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def restore(cls, saved: bytes, blank: Ensemble) -> "Ensembles | None":
        """With the model of `blank`. None if that is for other classes."""
        arrays, ensembles = load(saved), []
        for name in _STORED_NAMES:
            detector_weight, thresholds, detector_f1 = arrays.pop(name)
            ensembles.append(
                replace(
                    blank,
                    detector_weight=detector_weight,
                    thresholds=thresholds,
                    detector_f1=detector_f1,
                )
            )
        logit_biases = {int(name.split()[1]): own for name, own in arrays.items()}
        restored = cls(ensembles[0], replace(ensembles[1], logit_biases=logit_biases))
        return restored if len(detector_weight) == len(blank.detector_weight) else None
