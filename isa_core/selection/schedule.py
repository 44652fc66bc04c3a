"""Strategies that are laid out in advance, whatever the labels look like."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from isa_core.media.clip import FrameKey
from isa_core.sampling import centred
from isa_core.selection.base import SPREAD, Choice, SelectionContext


@dataclass(frozen=True)
class Schedule:
    plan: Callable[[Sequence[int], Set[FrameKey], int], list[FrameKey]]
    """The next round, from the clips' lengths, the frames asked for and the budget."""

    def choose(self, context: SelectionContext) -> Choice:
        due = self._due(context)
        kept = centred(min(len(due), context.batch or len(due)), len(due))
        return with_random_frames(context, [due[place] for place in kept], SPREAD)

    def _due(self, context: SelectionContext) -> list[FrameKey]:
        """It plans as if nothing had been imported, and imported frames are left out."""
        passed = set(context.asked)
        while keys := self.plan(context.lengths, passed, context.budget):
            if due := [key for key in keys if key not in context.reviewed]:
                return due
            passed.update(keys)
        return []


def with_random_frames(context: SelectionContext, due: list[FrameKey], reason: str) -> Choice:
    """Only a target adds any: half as many again, from the second round on."""
    if not (due and context.has_target and context.reviewed):
        return dict.fromkeys(due, reason)
    if proof := context.proof(len(due)):
        return proof
    drawn = context.draw(min(len(due) // 2, context.left // 3))
    due = [key for key in due if key not in drawn]
    room = min(context.left, context.batch or context.left) - len(drawn)
    kept = centred(min(len(due), room), len(due))
    return {due[place]: reason for place in kept} | drawn
