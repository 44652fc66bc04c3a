"""Lay the whole budget out evenly, then ask for it from coarse to fine."""

from bisect import bisect_left
from collections.abc import Sequence, Set

from isa_core.media.clip import FrameKey
from isa_core.sampling import apportion, end_to_end

MIN_ROUNDS = 3
_FIRST_ROUND_GAPS = 6
"""The first round, whose proposals are the worst, cuts a clip into at most this many pieces."""


def choose(lengths: Sequence[int], asked: Set[FrameKey], budget: int) -> list[FrameKey]:
    rounds = plan(lengths, budget)
    # After a change of budget or strategy, frames already asked for are off the plan.
    # Each then stands in for the planned frame nearest to it.
    free: dict[int, list[int]] = {clip: [] for clip in range(len(lengths))}
    planned = {key for keys in rounds for key in keys}
    for key in sorted(planned - asked):
        free[key.clip].append(key.position)
    for key in sorted(asked - planned):
        if slots := free[key.clip]:
            after = bisect_left(slots, key.position)
            slots.remove(
                min(slots[max(0, after - 1) : after + 1], key=lambda s: abs(s - key.position))
            )
    still_due = {FrameKey(clip, slot) for clip, slots in free.items() for slot in slots}
    due = next(filter(None, ([key for key in keys if key in still_due] for keys in rounds)), [])
    return due[: max(0, budget - len(asked))]


def plan(lengths: Sequence[int], budget: int) -> list[list[FrameKey]]:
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
    while len(rounds) < min(MIN_ROUNDS, sum(counts)):
        level = next(level for level, keys in enumerate(rounds) if len(keys) > 1)
        keys = rounds[level]
        rounds[level : level + 1] = [keys[::3], [k for n, k in enumerate(keys) if n % 3]]
    return rounds
