"""Scoring labels against ground truth: counts, IDF1, average precision and region scores."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import iou, neighbourhoods, share_inside
from isa_core.matching import best_edges, match, unmatched_rows

CHECK_COST = 0.25
"""The work of looking at a box, where drawing or deleting one is 1."""


@dataclass(frozen=True)
class Counts:
    """True positives, false positives and false negatives."""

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
class Matches:
    """One frame's true positives, false positives and false negatives."""

    right: Boxes
    false: Boxes
    missed: Boxes

    @property
    def counts(self) -> Counts:
        return Counts(len(self.right), len(self.false), len(self.missed))


def match_to_truth(labels: Boxes, truth: Boxes, tolerance: float) -> Matches:
    """`tolerance` is an IoU. An unmatched label that is mostly in an ignore region is dropped."""
    labels, objects = labels.objects, truth.objects
    hits, found = match(labels, objects, tolerance)
    unmatched = labels[unmatched_rows(len(labels), hits)]
    fp = unmatched[ignored_share(unmatched, truth) <= 0.5]
    return Matches(labels[hits], fp, objects[unmatched_rows(len(objects), found)])


def ignored_share(boxes: Boxes, truth: Boxes) -> Array:
    """The largest share of each box that lies inside one ignore region."""
    if not truth.ignore.any():
        return np.zeros(len(boxes))
    regions = truth[truth.ignore]
    return (share_inside(boxes.xyxy, regions.xyxy) * regions.ignores(boxes.label)).max(axis=1)


def truth_for(frames: Sequence[Boxes], label: int) -> list[Boxes]:
    """The ground truth of one class: its own boxes, and every ignore region."""
    return [boxes[(boxes.label == label) | boxes.ignore] for boxes in frames]


def count_errors(labels: list[Boxes], truth: list[Boxes], tolerance: float) -> Counts:
    """Summed over frames."""
    pairs = zip(labels, truth, strict=True)
    return sum((match_to_truth(*pair, tolerance).counts for pair in pairs), Counts())


def count_identities(labels: Sequence[Boxes], truth: Sequence[Boxes]) -> Counts:
    """For one clip, at IoU 0.5, the counts whose F1 is the IDF1 of Ristani et al. (2016).

    Tracks are matched one to one, and a box is right only where it lies on its track's partner.
    """
    pairs, boxes, true_boxes = [np.zeros((0, 2), int)], 0, 0
    for found, true in zip(labels, truth, strict=True):
        matches, objects = match_to_truth(found, true, 0.5), true.objects
        kept = Boxes.concat([matches.right, matches.false])
        boxes, true_boxes = boxes + len(kept), true_boxes + len(objects)
        for rows, near in neighbourhoods(kept.xyxy, objects.xyxy):
            a, b = kept[rows], objects[near]
            ours, theirs = np.nonzero((iou(a.xyxy, b.xyxy) >= 0.5) & (a.label[:, None] == b.label))
            pairs.append(np.column_stack([a.track[ours], b.track[theirs]]))
    tracks = np.concatenate(pairs)
    edges, shared = np.unique(tracks[(tracks != NO_TRACK).all(axis=1)], axis=0, return_counts=True)
    right = int(shared[best_edges(edges[:, 0], edges[:, 1], shared)].sum()) if len(edges) else 0
    return Counts(right, boxes - right, true_boxes - right)


IOU_LEVELS = np.linspace(0.5, 0.95, 10)
_RECALL_LEVELS = np.linspace(0, 1, 101)
_MAX_PER_FRAME = 100


def average_precision(labels: Sequence[Boxes], truth: Sequence[Boxes]) -> Array | None:
    """For one class's boxes, frame by frame: COCO AP at each of `IOU_LEVELS`. None if no truth."""
    true_boxes = sum(len(boxes.objects) for boxes in truth)
    if not true_boxes:
        return None
    ranked = [b[np.argsort(-b.score, kind="stable")[:_MAX_PER_FRAME]] for b in labels]
    outcomes = np.hstack([_outcomes(*pair) for pair in zip(ranked, truth, strict=True)])
    outcomes = outcomes[:, np.argsort(-Boxes.concat(ranked).score, kind="stable")]
    averages = []
    for level in outcomes:
        tp = np.cumsum(level[level != 0] > 0)
        precision = tp / np.arange(1, len(tp) + 1)
        envelope = np.append(np.maximum.accumulate(precision[::-1])[::-1], 0)
        averages.append(envelope[np.searchsorted(tp / true_boxes, _RECALL_LEVELS)].mean())
    return np.array(averages)


def _outcomes(ranked: Boxes, truth: Boxes) -> Array:
    """(levels, labels) 1 for TP, -1 for FP, 0 for ignored. Higher scores are matched first."""
    outcomes = np.where(ignored_share(ranked, truth) >= IOU_LEVELS[:, None], 0, -1)
    overlaps = iou(ranked.xyxy, truth.objects.xyxy[::-1])  # COCO gives a tie to the later box
    free = np.ones((len(IOU_LEVELS), overlaps.shape[1]), bool)
    for row, overlap in enumerate(overlaps if overlaps.size else []):
        available = overlap * free
        found = np.flatnonzero(available.max(axis=1) >= IOU_LEVELS)
        free[found, available.argmax(axis=1)[found]] = False
        outcomes[found, row] = 1
    return outcomes


def region_scores(labels: Sequence[Boxes], truth: Sequence[Boxes]) -> tuple[float, float]:
    """SIU and region IoU for one class's boxes, with the sums pooled over the frames.

    A heat map is the boxes' scores, summed and clipped to 1. Ignore regions are left out,
    except where a true box lies over them.
    """
    frames = (_region_areas(*pair) for pair in zip(labels, truth, strict=True))
    difference, shared, union = sum(frames, np.zeros(3))
    return (float(1 - difference / union), float(shared / union)) if union else (1.0, 1.0)


def _region_areas(labels: Boxes, truth: Boxes) -> Array:
    """Heat is constant between box edges, so a grid along those edges gives exact areas."""
    corners = np.vstack([labels.xyxy, truth.xyxy])
    if not len(corners):
        return np.zeros(3)
    xs, ys = np.unique(corners[:, 0::2]), np.unique(corners[:, 1::2])

    def heat(boxes: Boxes) -> Array:
        grid = np.zeros((len(ys) - 1, len(xs) - 1))
        across, down = xs.searchsorted(boxes.xyxy[:, 0::2]), ys.searchsorted(boxes.xyxy[:, 1::2])
        for (left, right), (top, bottom), score in zip(across, down, boxes.score, strict=True):
            grid[top:bottom, left:right] += score
        return grid.clip(0, 1)

    predicted, true = heat(labels), heat(truth.objects.but(score=1))
    counted = (true > 0) | (heat(truth[truth.ignore].but(score=1)) == 0)
    areas = np.outer(np.diff(ys), np.diff(xs)) * counted
    parts = np.abs(predicted - true), (predicted > 0) & (true > 0), (predicted > 0) | (true > 0)
    return np.array([(part * areas).sum() for part in parts])
