"""What the detector and the model together find in a frame."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from isa_core.adaptation import fusion
from isa_core.adaptation.model import Lessons, Model
from isa_core.adaptation.odds import Odds, Trial, fit_odds, leaning
from isa_core.adaptation.trials import MOST, Trials
from isa_core.detection.cache import Scan
from isa_core.detection.vocabulary import to_classes
from isa_core.media.clip import Clip, FrameKey

_SHARES = (1.0, 0.75, 0.5, 0.25, 0.0)
_OF_USUAL_AGREEMENT = 0.8


@dataclass(frozen=True)
class Scorer:
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    model: Model | None
    trust: Array
    """(classes,) the detector's share of the say."""
    thresholds: Array
    """(classes,) the fused scores that come out as `sure`."""
    sure: float
    merit: Array
    """(classes,) the detector's F1 on the reviewed frames, or 1 without any."""
    leanings: Mapping[int, Array] = field(default_factory=dict)
    """By folder, (pictures, classes) what is added to the logits of the fused scores."""

    @classmethod
    def untested(cls, counterparts: list[list[int]], model: Model | None, sure: float) -> "Scorer":
        """With nothing reviewed: an equal say for both, and one threshold for every class."""
        half, thresholds = np.full(len(counterparts), 0.5), np.full(len(counterparts), sure)
        return cls(counterparts, model, half, thresholds, sure, np.ones_like(half)).trusting(half)

    def trusting(self, trust: Array) -> "Scorer":
        """With that share for the detector, in the classes that both of them know."""
        if not self.model:
            return replace(self, trust=np.ones_like(trust))
        return replace(self, trust=np.where(self.model.knows, trust * self._detector_helps, 1.0))

    def calibrated(self, reviewed: Iterable[tuple[Scan, Boxes]]) -> "Scorer":
        """For clips: with the trust and the thresholds that suit these frames."""
        detected, learnt, truths = [], [], []
        for scan, boxes in reviewed:
            detected.append(self.detected(scan))
            learnt.append(self._learnt(scan))
            truths.append(boxes)
        classes = len(self.counterparts)
        merit = fusion.agreement(detected, truths, classes, self.sure)
        trust = self.trusting(fusion.earned_trust(merit)).trust
        fused = [fusion.fuse(a, b, trust) for a, b in zip(detected, learnt, strict=True)]
        thresholds = fusion.calibrate(fused, truths, classes, self.sure)
        return replace(self, trust=trust, thresholds=thresholds, merit=merit)

    def tried(
        self,
        trials: Trials,
        reviews: Lessons,
        scan_of: Callable[[FrameKey], Scan],
        folders: Sequence[Clip],
    ) -> "Scorer":
        """For unrelated pictures: with what would have saved the most edits on the `trials`."""
        recent = [
            Trial(key, self.detected(scan_of(key)), trials[key] or Boxes.of(), reviews[key])
            for key in [key for key in trials if key in reviews][-MOST:]
        ]
        tested = [trial for trial in recent if trials[trial.key] is not None]
        recent, classes = tested or recent, len(self.counterparts)
        shares = _SHARES if tested else (1.0, 0.0)
        trusts = dict.fromkeys(tuple(self.trusting(np.full(classes, s)).trust) for s in shares)
        fits = [fit_odds(recent, np.array(trust), self.sure) for trust in trusts]
        # Ties go to the detector, unless it has saved nothing: then any other guess is better.
        best: list[tuple[float, Odds]] = []
        for label in range(classes):
            options = [(t[label], odds[label]) for t, odds in zip(trusts, fits, strict=True)]
            best.append(max(options, key=lambda o: (o[1].saved, o[0] if o[1].saved else -o[0])))
        keys = [trial.key for trial in recent]
        leanings = {
            clip.number: np.column_stack(
                [leaning(o, keys, clip.number, len(clip)) for _, o in best]
            )
            for clip in folders
        }
        trust, thresholds = np.array([(share, odds.threshold) for share, odds in best]).T
        detected, truths = [t.detected for t in recent], [t.truth for t in recent]
        merit = fusion.agreement(detected, truths, classes, self.sure)
        return replace(self, trust=trust, thresholds=thresholds, merit=merit, leanings=leanings)

    def wary(self, samples: Iterable[Scan]) -> "Scorer":
        """For footage of which nothing is reviewed, from a few of its frames.

        Heads that have learnt one scene can be blind in another. If these frames are strange to
        them, the detector takes back each class in which they agree with it less than is usual.
        """
        shared = self._detector_helps & (self.trust < 1)
        if not (self.model and shared.any()):
            return self
        scans = list(samples)
        if 2 * sum(map(self.model.is_at_home, scans)) > len(scans):
            return self
        found = [boxes[boxes.score >= self.sure] for boxes in map(self.candidates, scans)]
        f1 = fusion.agreement(list(map(self.detected, scans)), found, len(shared), self.sure)
        unproven = ~np.isin(np.arange(len(shared)), Boxes.concat(found).label)
        lost = shared & (unproven | (f1 < _OF_USUAL_AGREEMENT * self.merit))
        thresholds = np.where(lost, self.sure, self.thresholds)
        return replace(self, trust=np.where(lost, 1, self.trust), thresholds=thresholds)

    def candidates(self, scan: Scan) -> Boxes:
        fused = fusion.fuse(self.detected(scan), self._learnt(scan), self.trust)
        if scan.key.position < len(self.leanings.get(scan.key.clip, ())):
            shifts = self.leanings[scan.key.clip][scan.key.position, fused.label]
            fused = fused.but(score=expit(logit(fused.score) + shifts))
        fused = fusion.rescale(fused, self.thresholds, self.sure)
        return fusion.join(fused, scan.suggested, self.sure) if scan.suggested else fused

    def detected(self, scan: Scan) -> Boxes:
        """By the pretrained detector alone."""
        return to_classes(scan.xyxy, scan.probabilities, self.counterparts).clipped(*scan.size)

    @property
    def _detector_helps(self) -> Array:
        """(classes,) true where it knows the class, and the model has not replaced it."""
        replaced = self.model and self.model.replaces_detector
        return np.array([bool(known) and not replaced for known in self.counterparts])

    def _learnt(self, scan: Scan) -> Boxes:
        if self.model and (self.trust < 1).any():
            return self.model.detect(scan).clipped(*scan.size)
        return Boxes.of()


class Scorers(NamedTuple):
    for_clips: Scorer
    for_pictures: Scorer

    def as_bytes(self) -> bytes:
        """Without the model."""
        arrays = {f"leaning {clip}": own for clip, own in self.for_pictures.leanings.items()}
        for name, scorer in self._asdict().items():
            arrays[name] = np.stack([scorer.trust, scorer.thresholds, scorer.merit])
        return save({name: np.ascontiguousarray(array) for name, array in arrays.items()})

    @classmethod
    def restore(cls, saved: bytes, blank: Scorer) -> "Scorers | None":
        """With the model of `blank`. None if that is for other classes."""
        arrays, scorers = load(saved), []
        for name in cls._fields:
            trust, thresholds, merit = arrays.pop(name)
            scorers.append(replace(blank, trust=trust, thresholds=thresholds, merit=merit))
        leanings = {int(name.split()[1]): own for name, own in arrays.items()}
        restored = cls(scorers[0], replace(scorers[1], leanings=leanings))
        return restored if len(trust) == len(blank.trust) else None
