"""What the detector and the head together find in a frame."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.adaptation import fusion
from isa_core.adaptation.head import Head
from isa_core.detection.cache import Scan
from isa_core.detection.vocabulary import to_classes


@dataclass(frozen=True)
class Scorer:
    counterparts: list[list[int]]
    """For each class, the detector's labels that mean it."""
    head: Head | None
    trust: Array
    """(classes,) the detector's share of the say."""
    thresholds: Array
    """(classes,) the fused scores that come out as `sure`."""
    sure: float

    @classmethod
    def untested(cls, counterparts: list[list[int]], head: Head | None, sure: float) -> "Scorer":
        """With nothing reviewed: an equal say for both, and one threshold for every class."""
        trust = np.where(head.knows, 0.5, 1.0) if head else np.ones(len(counterparts))
        return cls(counterparts, head, trust, np.full(len(counterparts), sure), sure)

    def calibrated(self, reviewed: Iterable[tuple[Scan, Boxes]]) -> "Scorer":
        """With the trust and the thresholds that suit these frames."""
        detected, learnt, truths = [], [], []
        for scan, boxes in reviewed:
            detected.append(self.detected(scan))
            learnt.append(self._learnt(scan))
            truths.append(boxes)
        classes = len(self.counterparts)
        earned = fusion.earned_trust(detected, truths, classes, self.sure)
        trust = np.where(self.head.knows, earned, 1.0) if self.head else self.trust
        fused = [fusion.fuse(a, b, trust) for a, b in zip(detected, learnt, strict=True)]
        thresholds = fusion.calibrate(fused, truths, classes, self.sure)
        return replace(self, trust=trust, thresholds=thresholds)

    def candidates(self, scan: Scan) -> Boxes:
        fused = fusion.fuse(self.detected(scan), self._learnt(scan), self.trust)
        fused = fusion.rescale(fused, self.thresholds, self.sure)
        return fusion.join(fused, scan.suggested, self.sure) if scan.suggested else fused

    def detected(self, scan: Scan) -> Boxes:
        """By the pretrained detector alone."""
        return to_classes(scan.xyxy, scan.probabilities, self.counterparts).clipped(*scan.size)

    def _learnt(self, scan: Scan) -> Boxes:
        return self.head.detect(scan).clipped(*scan.size) if self.head else Boxes.of()
