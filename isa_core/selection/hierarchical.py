"""Hierarchical Correction as in Le et al.: every Dth frame, with D halved each round."""

from collections.abc import Sequence, Set

from isa_core.media.clip import FrameKey
from isa_core.sampling import apportion, centred


def first_distance(frames: int) -> int:
    """The paper's D0."""
    parts = 12 if frames <= 100 else 24 if frames < 1000 else 48
    return max(1, frames // parts)


def choose(lengths: Sequence[int], asked: Set[FrameKey], budget: int) -> list[FrameKey]:
    """A round that the budget cannot pay for in full is thinned evenly."""
    left = budget - len(asked)
    distances = [first_distance(length) for length in lengths]
    while left > 0:
        due = [
            [key for i in range(0, length, distance) if (key := FrameKey(clip, i)) not in asked]
            for clip, (length, distance) in enumerate(zip(lengths, distances, strict=True))
        ]
        if any(due):
            shares = apportion(left, [len(keys) for keys in due])
            return [
                keys[pick]
                for keys, share in zip(due, shares, strict=True)
                for pick in centred(share, len(keys))
            ]
        if max(distances) == 1:
            break
        distances = [max(1, distance // 2) for distance in distances]
    return []
