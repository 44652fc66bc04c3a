"""The schedules of Adhikari and Huttunen: fixed batches in some order, or two stages."""

from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array
from isa_core.selection.base import BATCH, Choice, SelectionContext
from isa_core.selection.schedule import with_random_frames
from isa_core.settings.values import count_of


@dataclass(frozen=True)
class Batches:
    usual_size: str
    """As the setting `batch_size`."""
    two_stages: bool

    def choose(self, context: SelectionContext) -> Choice:
        size = context.batch or count_of(self.usual_size, sum(context.lengths))
        if self.two_stages and context.asked:
            size = context.left
        taken = np.concatenate(context.marks(context.asked | context.reviewed))
        order = _order(context)
        due = context.keys(order[~taken[order]][: max(0, min(size, context.left))])
        return with_random_frames(context, due, BATCH)


def _order(context: SelectionContext) -> Array:
    """Of all the frames, counted through the clips."""
    frames = sum(context.lengths)
    if context.order == "shuffled":
        return np.random.default_rng(context.seed).permutation(frames)
    if context.order == "original":
        return np.arange(frames)
    clips = zip(context.labels(), context.lengths, strict=True)
    objects = np.concatenate([np.bincount(boxes.frame, minlength=n) for boxes, n in clips])
    return np.argsort(-objects, kind="stable")
