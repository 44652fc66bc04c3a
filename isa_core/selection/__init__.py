"""Choosing the key frames of the next round."""

from collections.abc import Sequence, Set
from typing import Protocol

from isa_core.media.clip import FrameKey
from isa_core.selection import even, hierarchical


class Strategy(Protocol):
    def choose(self, lengths: Sequence[int], asked: Set[FrameKey], budget: int) -> list[FrameKey]:
        """Frames not in `asked`, within the budget for all rounds together. None: it is done."""


STRATEGIES: dict[str, Strategy] = {"even": even, "hierarchical": hierarchical}
