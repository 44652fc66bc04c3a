"""The schedules of Adhikari and Huttunen: fixed batches in some order, or two stages."""

from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array
from isa_core.selection.reasons import BATCH
from isa_core.selection.schedule import with_random_frames
from isa_core.selection.situation import Choice, Situation
from isa_core.settings.values import count_of


@dataclass(frozen=True)
class Batches:
    usual_size: str
    """As the setting `batch_size`."""
    two_stages: bool

    def choose(self, situation: Situation) -> Choice:
        size = situation.batch or count_of(self.usual_size, sum(situation.lengths))
        if self.two_stages and situation.asked:
            size = situation.left
        taken = np.concatenate(situation.marks(situation.asked | situation.reviewed))
        order = _order(situation)
        due = situation.keys(order[~taken[order]][: max(0, min(size, situation.left))])
        return with_random_frames(situation, due, BATCH)


def _order(situation: Situation) -> Array:
    """Of all the frames, counted through the clips."""
    frames = sum(situation.lengths)
    if situation.order == "shuffled":
        return np.random.default_rng(situation.seed).permutation(frames)
    if situation.order == "original":
        return np.arange(frames)
    clips = zip(situation.labels(), situation.lengths, strict=True)
    objects = np.concatenate([np.bincount(boxes.frame, minlength=n) for boxes, n in clips])
    return np.argsort(-objects, kind="stable")
