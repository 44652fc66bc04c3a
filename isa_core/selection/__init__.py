"""Choosing the key frames of the next round."""

from typing import Protocol

from isa_core.selection import adaptive, even, hierarchical
from isa_core.selection.base import Choice, SelectionContext
from isa_core.selection.batches import Batches
from isa_core.selection.schedule import Schedule


class Strategy(Protocol):
    def choose(self, context: SelectionContext) -> Choice:
        """Frames that are neither asked for nor reviewed, within the budget. None: it is done."""


STRATEGIES: dict[str, Strategy] = {
    "adaptive": adaptive,
    "even": Schedule(even.choose),
    "hierarchical": Schedule(hierarchical.choose),
    "iterative": Batches("50", two_stages=False),
    "two-stage": Batches("6%", two_stages=True),
}
