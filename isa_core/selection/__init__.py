"""Choosing the key frames of the next round."""

from typing import Protocol

from isa_core.selection import adaptive, even, hierarchical
from isa_core.selection.batches import Batches
from isa_core.selection.schedule import Schedule
from isa_core.selection.situation import Choice, Situation


class Strategy(Protocol):
    def choose(self, situation: Situation) -> Choice:
        """Frames that are neither asked for nor reviewed, within the budget. None: it is done."""


STRATEGIES: dict[str, Strategy] = {
    "adaptive": adaptive,
    "even": Schedule(even.choose),
    "hierarchical": Schedule(hierarchical.choose),
    "iterative": Batches("50", two_stages=False),
    "two-stage": Batches("6%", two_stages=True),
}
