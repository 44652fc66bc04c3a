"""What a strategy chooses from."""

import math
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.media.clip import Chunk, Clip, FrameKey

Choice = dict[FrameKey, str]
"""Frames, each with a key of `REASONS`."""

SMALLEST_ROUND = 3
_PROOF_MARGIN = 1.3


@dataclass(frozen=True)
class SelectionContext:
    clips: Sequence[Clip]
    cuts: Sequence[Sequence[int]]
    """For each clip, the frames at which another shot begins."""
    labels: Callable[[], list[Boxes]]
    """The best so far, for each clip. Reading them takes time."""
    asked: Set[FrameKey]
    """These count against the budget."""
    reviewed: Set[FrameKey]
    budget: int
    """For all rounds together."""
    has_target: bool
    to_prove: int | None
    """How many more random frames are likely to show that the target is reached, if any are."""
    seed: int
    embeddings: Callable[[int], Array | None] = lambda _: None
    """(images, channels) what a folder's images are like, once they are all scanned."""
    batch: int | None = None
    """The most frames in a round."""
    order: str = "shuffled"
    labelled: Sequence[Chunk] | None = None
    """What has labels so far, unless everything has."""

    @cached_property
    def lengths(self) -> list[int]:
        return [len(clip) for clip in self.clips]

    @property
    def left(self) -> int:
        """Of the budget."""
        return self.budget - len(self.asked)

    def proof(self, usual: int) -> Choice:
        """A round of random frames alone, if two of the `usual` size could prove the target."""
        if self.to_prove is None or self.to_prove > min(self.left, 2 * usual):
            return {}
        size = min(usual, math.ceil(_PROOF_MARGIN * self.to_prove))
        return self.draw(min(self.left, max(SMALLEST_ROUND, size)))

    def marks(self, keys: Set[FrameKey]) -> list[Array]:
        """For each clip, (frames,) true at the `keys`."""
        marks = [np.zeros(length, bool) for length in self.lengths]
        for key in keys:
            marks[key.clip][key.position] = True
        return marks

    def draw(self, count: int) -> Choice:
        """One free frame at random from each of `count` equal stretches of the free frames."""
        taken = np.concatenate(self.marks(self.asked | self.reviewed))
        free = np.flatnonzero(~taken)
        edges = np.linspace(0, len(free), min(count, len(free)) + 1).round().astype(int)
        rng = np.random.default_rng([self.seed, len(self.asked)])
        free = np.roll(free, rng.integers(1 + len(free)))  # the stretches differ by one frame
        picks = free[[rng.integers(start, stop) for start, stop in pairwise(edges)]]
        return dict.fromkeys(self.keys(picks), RANDOM)

    def keys(self, places: Array) -> list[FrameKey]:
        """Of frames that are counted through all the clips."""
        starts = np.cumsum([0, *self.lengths])
        clips = np.searchsorted(starts, places, "right") - 1
        return list(map(FrameKey, clips.tolist(), (places - starts[clips]).tolist()))


SPREAD, CUT, RANDOM, WISH = "spread", "cut", "random", "wish"
VARIETY, BATCH = "variety", "batch"

REASONS = {
    SPREAD: "It is far from any reviewed frame.",
    CUT: "It is next to a cut.",
    RANDOM: "It was drawn at random, to measure the quality of the labels.",
    WISH: "Someone asked for it.",
    VARIETY: "It stands for images that are unlike the reviewed ones.",
    BATCH: "It is next in the order that was set.",
    "new": "It has an object that nobody has confirmed.",
    "end": "An object appears or disappears near it.",
    "crossing": "Objects cross or hide each other.",
    "bend": "An object leaves the straight line between its reviewed boxes.",
    "faint": "An object is hard to detect.",
}
