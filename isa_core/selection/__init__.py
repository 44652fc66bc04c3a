"""Choosing the key frames of the next round."""

from typing import Protocol

from isa_core.selection import adaptive
from isa_core.selection.base import Choice, SelectionContext
from isa_core.selection.schedules import Batches, Schedule, even_round, hierarchical_round


class Strategy(Protocol):
    def choose(self, context: SelectionContext) -> Choice:
        """Frames that are neither asked for nor reviewed, within the budget. Empty when done."""


STRATEGIES: dict[str, Strategy] = {
    "adaptive": adaptive,
    "even": Schedule(even_round),
    "hierarchical": Schedule(hierarchical_round),
    "iterative": Batches("50", two_stages=False),
    "two-stage": Batches("6%", two_stages=True),
}
