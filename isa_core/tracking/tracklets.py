"""Tracklets: runs of boxes on consecutive frames that are one object beyond doubt."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, neighbourhoods, occlusion_by_frame, to_state
from isa_core.tracking.appearance import Detections
from isa_core.tracking.params import TrackletParams


@dataclass(frozen=True)
class Nodes:
    """Every box of a shot that a track may pass through, in frame order."""

    boxes: Boxes
    embeddings: Array
    flow: Array
    is_confident: Array

    @classmethod
    def of(cls, frames: Sequence[Detections], min_score: float) -> "Nodes":
        boxes = Boxes.concat(found.boxes.but(frame=at) for at, found in enumerate(frames))
        embeddings = np.concatenate([found.embeddings for found in frames])
        flow = np.concatenate([found.flow for found in frames])
        return cls(boxes, embeddings, flow, boxes.score >= min_score)

    def __getitem__(self, rows: Array) -> "Nodes":
        return Nodes(
            self.boxes[rows], self.embeddings[rows], self.flow[rows], self.is_confident[rows]
        )

    @cached_property
    def state(self) -> Array:
        return to_state(self.boxes.xyxy)

    @cached_property
    def covered(self) -> Array:
        """(n,) the share of each confident box that lies in another, and 1 for the rest."""
        shares = np.ones(len(self.boxes))
        shares[self.is_confident] = occlusion_by_frame(self.boxes[self.is_confident])
        return shares

    @cached_property
    def shadowed(self) -> Array:
        """(n,) the largest IoU of each box with a higher-scoring one, of which it may be a copy."""
        boxes, largest = self.boxes, np.zeros(len(self.boxes))
        for own in boxes.rows_by_frame():
            for rows, near in neighbourhoods(boxes.xyxy[own], boxes.xyxy[own]):
                a, b = own[rows], own[near]
                overlap = iou(boxes.xyxy[a], boxes.xyxy[b]) * (
                    boxes.score[a, None] < boxes.score[b]
                )
                largest[a] = overlap.max(axis=1, initial=0)
        return largest


@dataclass(frozen=True)
class Chains:
    """Disjoint sequences of nodes, each in frame order: tracklets, or whole tracks."""

    rows: Array
    """The nodes of all of them, one chain after the other."""
    edges: Array
    """(chains + 1,) where each starts in `rows`."""

    @classmethod
    def of(cls, following: Array, kept: Array | None = None) -> "Chains":
        """From each node's successor, or -1. With `kept`, only of those nodes."""
        first, linked = np.arange(len(following)), np.flatnonzero(following >= 0)
        first[following[linked]] = linked
        while not np.array_equal(further := first[first], first):
            first = further
        rows = np.argsort(first, kind="stable")
        rows = rows if kept is None else rows[kept[rows]]
        return cls(rows, np.append(np.flatnonzero(np.diff(first[rows], prepend=-1)), len(rows)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    @cached_property
    def numbers(self) -> Array:
        """The chain of each of `rows`."""
        return np.repeat(np.arange(len(self)), np.diff(self.edges))

    @property
    def firsts(self) -> Array:
        return self.rows[self.edges[:-1]]

    @property
    def lasts(self) -> Array:
        return self.rows[self.edges[1:] - 1]


def link_neighbours(nodes: Nodes, params: TrackletParams) -> tuple[Array, Array]:
    """(n,) each node's successor on the next frame, or -1: where it is clear, and where it also
    stays clear of the ends of other tracklets, which a track may need to change to."""
    count = len(nodes.boxes)
    a, b, overlap = _overlaps(nodes, params.rival_iou)
    clear = overlap >= params.min_iou
    for own, other in ((a, b), (b, a)):
        strength = overlap * nodes.boxes.score[other]
        order = np.lexsort((-strength, own))
        is_best = np.diff(own[order], prepend=-1) != 0
        runner_up = np.append(strength[order][1:] * ~is_best[1:], 0)
        clear[order] &= is_best & (strength[order] >= runner_up + params.margin)
    following, preceding = np.full((2, count), -1)
    following[a[clear]], preceding[b[clear]] = b[clear], a[clear]
    ends = (following[a] < 0) & nodes.is_confident[a] & (preceding[b] >= 0)
    starts = (preceding[b] < 0) & nodes.is_confident[b]
    cut = following.copy()
    cut[np.append(preceding[b[ends]], a[starts])] = -1
    return following, cut


def _overlaps(nodes: Nodes, min_iou: float) -> tuple[Array, Array, Array]:
    """The pairs of one class on consecutive frames, and their IoU with or without the flow."""
    boxes, pairs, overlaps = nodes.boxes, [np.zeros((2, 0), int)], [np.zeros(0)]
    moved_back = boxes.xyxy - np.tile(nodes.flow, 2)
    for before, after in pairwise(boxes.rows_by_frame()):
        if boxes.frame[after[0]] == boxes.frame[before[0]] + 1:
            for rows, near in neighbourhoods(boxes.xyxy[before], boxes.xyxy[after]):
                a, b = before[rows], after[near]
                best = np.maximum(*(iou(boxes.xyxy[a], own[b]) for own in (boxes.xyxy, moved_back)))
                found = np.nonzero((best >= min_iou) & (boxes.label[a, None] == boxes.label[b]))
                pairs.append(np.stack([a[found[0]], b[found[1]]]))
                overlaps.append(best[found])
    a, b = np.hstack(pairs)
    return a, b, np.concatenate(overlaps)
