"""Right, false and missed boxes."""

from collections.abc import Sequence
from dataclasses import dataclass

from exchange.boxes import Array, Boxes
from isa_core.geometry import share_inside
from isa_core.matching import match, others


@dataclass(frozen=True)
class Counts:
    right: int = 0
    false: int = 0
    missed: int = 0

    def __add__(self, other: "Counts") -> "Counts":
        return Counts(
            self.right + other.right, self.false + other.false, self.missed + other.missed
        )

    @property
    def errors(self) -> int:
        return self.false + self.missed

    @property
    def true_boxes(self) -> int:
        return self.right + self.missed

    @property
    def precision(self) -> float:
        return self.right / max(1, self.right + self.false)

    @property
    def recall(self) -> float:
        return self.right / max(1, self.true_boxes)

    @property
    def f1(self) -> float:
        """1 where there was nothing to find and nothing was found."""
        return 2 * self.right / (2 * self.right + self.errors) if self.right or self.errors else 1.0


@dataclass(frozen=True)
class Verdict:
    """One frame's labels, judged against its truth."""

    right: Boxes
    false: Boxes
    missed: Boxes

    @property
    def counts(self) -> Counts:
        return Counts(len(self.right), len(self.false), len(self.missed))


def judge(labels: Boxes, truth: Boxes, tolerance: float) -> Verdict:
    """A label that matches nothing but lies in an ignore region is neither right nor false."""
    labels, objects = labels.objects, truth.objects
    hits, found = match(labels, objects, tolerance)
    unmatched = labels[others(len(labels), hits)]
    return Verdict(
        labels[hits], unmatched[~_ignored(unmatched, truth)], objects[others(len(objects), found)]
    )


def _ignored(boxes: Boxes, truth: Boxes) -> Array:
    """Which boxes lie more than half inside one of the ignore regions, of whatever class."""
    return share_inside(boxes.xyxy, truth.xyxy[truth.ignore]).max(axis=1, initial=0) > 0.5


def truth_for(frames: Sequence[Boxes], label: int) -> list[Boxes]:
    """What one class is judged against: its own boxes, and every ignore region."""
    return [boxes[(boxes.label == label) | boxes.ignore] for boxes in frames]


def tally(labels: list[Boxes], truth: list[Boxes], tolerance: float) -> Counts:
    """Summed over frames."""
    pairs = zip(labels, truth, strict=True)
    return sum((judge(ours, true, tolerance).counts for ours, true in pairs), Counts())
