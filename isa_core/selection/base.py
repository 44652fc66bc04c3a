"""The input and output of a selection strategy."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.media.clip import Chunk, Clip, FrameKey
from isa_core.selection.params import DEFAULTS, SelectionParams
from isa_core.selection.uncertainty import Uncertainty, assess

Choice = dict[FrameKey, str]
"""Frames, each with a key of `REASONS`."""


@dataclass
class SelectionContext:
    clips: Sequence[Clip]
    cuts: Sequence[Sequence[int]]
    """For each clip, the frames at which another shot begins."""
    labels: Sequence[Boxes]
    """Of each clip, in frame order."""
    asked: Set[FrameKey]
    """These count against the budget."""
    reviewed: Set[FrameKey]
    budget: int
    """For all rounds together."""
    has_target: bool
    to_confirm: int | None
    """How many more random frames are likely to show that the target is reached, if any are."""
    seed: int
    embeddings: Callable[[int], Array | None] = lambda _: None
    """(images, channels) for a folder of images, or None until all are scanned."""
    batch: int | None = None
    """The most frames in a round."""
    order: str = "shuffled"
    labelled: Sequence[Chunk] | None = None
    """The chunks that have labels so far, or None if all have."""
    worth: int | None = None
    """How many more frames would save more work than they cost, if the session ends by that."""
    class_weights: Array | None = None
    """(classes,) how much an error in each counts."""
    params: SelectionParams = DEFAULTS

    @cached_property
    def uncertainty(self) -> list[Uncertainty]:
        clips = zip(self.clips, self.labels, self.masks(self.reviewed), strict=True)
        return [assess(*clip, len(self.reviewed), self.params.uncertainty) for clip in clips]

    @cached_property
    def unseen(self) -> list[Clip]:
        """Those that nobody has been asked about."""
        seen = {key.clip for key in self.asked | self.reviewed}
        return [clip for clip in self.clips if len(clip) and clip.number not in seen]

    @cached_property
    def lengths(self) -> list[int]:
        return [len(clip) for clip in self.clips]

    @property
    def budget_left(self) -> int:
        return self.budget - len(self.asked)

    def audit_round(self, usual: int) -> Choice:
        """A round of random frames alone, if two of the `usual` size could confirm the target."""
        if self.to_confirm is None or self.to_confirm > min(self.budget_left, 2 * usual):
            return {}
        size = min(usual, math.ceil(self.params.audit_margin * self.to_confirm))
        return self.draw(min(self.budget_left, max(self.params.min_round, size)))

    def masks(self, keys: Set[FrameKey]) -> list[Array]:
        """For each clip, (frames,) true at the `keys`."""
        masks = [np.zeros(length, bool) for length in self.lengths]
        for key in keys:
            masks[key.clip][key.position] = True
        return masks

    def draw(self, count: int) -> Choice:
        """A stratified sample: one frame from each of `count` equal parts of the free frames."""
        free = np.flatnonzero(~np.concatenate(self.masks(self.asked | self.reviewed)))
        edges = np.linspace(0, len(free), min(count, len(free)) + 1).round().astype(int)
        rng = np.random.default_rng([self.seed, len(self.asked)])
        free = np.roll(free, rng.integers(1 + len(free)))  # the parts differ in size by one frame
        picks = free[[rng.integers(start, stop) for start, stop in pairwise(edges)]]
        return dict.fromkeys(self.keys(picks), RANDOM)

    def keys(self, indices: Array) -> list[FrameKey]:
        """From indices into the concatenation of all clips."""
        starts = np.cumsum([0, *self.lengths])
        clips = np.searchsorted(starts, indices, "right") - 1
        return list(map(FrameKey, clips.tolist(), (indices - starts[clips]).tolist()))


SPREAD, CUT, RANDOM, REQUESTED = "spread", "cut", "random", "wish"
VARIETY, BATCH = "variety", "batch"
NEW_CLASS, NO_ZONE = "class", "zone"

REASONS = {
    SPREAD: "It is far from any reviewed frame.",
    CUT: "It is next to a cut.",
    RANDOM: "It was drawn at random, to measure the quality of the labels.",
    REQUESTED: "Someone asked for it.",
    VARIETY: "It stands for images that are unlike the reviewed ones.",
    BATCH: "It is next in the order that was set.",
    NEW_CLASS: "It was reviewed before a class was added, and its other boxes are checked.",
    NO_ZONE: "It was reviewed while a part of it was ignored, and its other boxes are checked.",
    "new": "It has an object that nobody has confirmed.",
    "end": "An object appears or disappears near it.",
    "crossing": "Objects cross or hide each other.",
    "bend": "An object leaves the straight line between its reviewed boxes.",
    "faint": "An object is hard to detect.",
}
