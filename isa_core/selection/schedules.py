"""Strategies that are laid out in advance: even, hierarchical, and fixed batches."""

from bisect import bisect_left
from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey
from isa_core.sampling import apportion, end_to_end, thin
from isa_core.selection.base import BATCH, SPREAD, Choice, SelectionContext
from isa_core.settings.values import count_of

_MIN_ROUNDS = 3
_FIRST_ROUND_GAPS = 6
"""The first round, whose proposals are the worst, cuts a clip into at most this many pieces."""


@dataclass(frozen=True)
class Schedule:
    plan: Callable[[Sequence[int], Set[FrameKey], int], list[FrameKey]]
    """The next round, from the clips' lengths, the frames asked for and the budget."""

    def choose(self, context: SelectionContext) -> Choice:
        """Plans as if nothing had been imported, and then leaves out the imported frames."""
        passed = set(context.asked)
        while keys := self.plan(context.lengths, passed, context.budget):
            if due := [key for key in keys if key not in context.reviewed]:
                return _with_random_frames(context, thin(due, context.batch or len(due)), SPREAD)
            passed.update(keys)
        return {}


def even_round(lengths: Sequence[int], asked: Set[FrameKey], budget: int) -> list[FrameKey]:
    """Spreads the whole budget evenly, and asks for it from coarse to fine."""
    rounds = _even_plan(lengths, budget)
    # After a change of budget or strategy, frames already asked for are off the plan.
    # Each then stands in for the planned frame nearest to it.
    planned = {key for keys in rounds for key in keys}
    free = sorted(planned - asked)
    for key in sorted(asked - planned):
        after = bisect_left(free, key)
        if near := [slot for slot in free[max(0, after - 1) : after + 1] if slot.clip == key.clip]:
            del free[bisect_left(free, min(near, key=lambda s: abs(s.position - key.position)))]
    still_due = set(free)
    due = next(filter(None, ([key for key in keys if key in still_due] for keys in rounds)), [])
    return due[: max(0, budget - len(asked))]


def _even_plan(lengths: Sequence[int], budget: int) -> list[list[FrameKey]]:
    """Every round's frames. Each round halves the gaps that the rounds before it left."""
    counts = apportion(budget, lengths)
    strides = [4, 2, 1]
    while max(counts) - 1 > strides[0] * _FIRST_ROUND_GAPS:
        strides.insert(0, 2 * strides[0])
    rounds: list[list[FrameKey]] = [[] for _ in strides]
    for clip, (length, count) in enumerate(zip(lengths, counts, strict=True)):
        for step, position in enumerate(end_to_end(count, length)):
            level = next(level for level, stride in enumerate(strides) if step % stride == 0)
            if step == count - 1:
                level = 0
            elif level == 0 and step > 0 and count - 1 - step < strides[1]:
                level = 1  # so near the last frame, it would only double the first round's work
            rounds[level].append(FrameKey(clip, position))
    rounds = [keys for keys in rounds if keys]
    while len(rounds) < min(_MIN_ROUNDS, sum(counts)):
        level = next(level for level, keys in enumerate(rounds) if len(keys) > 1)
        keys = rounds[level]
        rounds[level : level + 1] = [keys[::3], [k for n, k in enumerate(keys) if n % 3]]
    return rounds


def first_distance(frames: int) -> int:
    """The paper's D0."""
    parts = 12 if frames <= 100 else 24 if frames < 1000 else 48
    return max(1, frames // parts)


def hierarchical_round(lengths: Sequence[int], asked: Set[FrameKey], budget: int) -> list[FrameKey]:
    """Hierarchical Correction of Le et al.: every Dth frame, with D halved each round.
    A round that exceeds the budget is thinned evenly."""
    left = budget - len(asked)
    distances = [first_distance(length) for length in lengths]
    while left > 0:
        due = [
            [key for i in range(0, length, distance) if (key := FrameKey(clip, i)) not in asked]
            for clip, (length, distance) in enumerate(zip(lengths, distances, strict=True))
        ]
        if any(due):
            shares = apportion(left, [len(keys) for keys in due])
            return [key for part in map(thin, due, shares) for key in part]
        if max(distances) == 1:
            break
        distances = [max(1, distance // 2) for distance in distances]
    return []


@dataclass(frozen=True)
class Batches:
    """The batch schedules of Adhikari and Huttunen: fixed batches, or two stages."""

    default_size: str
    """As the setting `batch_size`."""
    two_stages: bool

    def choose(self, context: SelectionContext) -> Choice:
        size = context.batch or count_of(self.default_size, sum(context.lengths))
        if self.two_stages and context.asked:
            size = context.budget_left
        taken = np.concatenate(context.masks(context.asked | context.reviewed))
        order = _order(context)
        due = context.keys(order[~taken[order]][: max(0, min(size, context.budget_left))])
        return _with_random_frames(context, due, BATCH)


def _order(context: SelectionContext) -> Array:
    """Indices into the concatenation of all clips."""
    frames = sum(context.lengths)
    if context.order == "shuffled":
        return np.random.default_rng(context.seed).permutation(frames)
    if context.order == "original":
        return np.arange(frames)
    clips = zip(context.labels, context.lengths, strict=True)
    objects = np.concatenate([np.bincount(boxes.frame, minlength=n) for boxes, n in clips])
    return np.argsort(-objects, kind="stable")


def _with_random_frames(context: SelectionContext, due: list[FrameKey], reason: str) -> Choice:
    """With a quality target, adds half as many random frames, from the second round on."""
    if not (due and context.has_target and context.reviewed):
        return dict.fromkeys(due, reason)
    if audit := context.audit_round(len(due)):
        return audit
    drawn = context.draw(min(len(due) // 2, context.budget_left // 3))
    due = [key for key in due if key not in drawn]
    room = min(context.budget_left, context.batch or context.budget_left) - len(drawn)
    return dict.fromkeys(thin(due, room), reason) | drawn
