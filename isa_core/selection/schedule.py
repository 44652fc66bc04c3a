"""Strategies that are laid out in advance, whatever the labels look like."""

from collections.abc import Callable, Sequence, Set
from dataclasses import dataclass

from isa_core.media.clip import FrameKey
from isa_core.selection.reasons import SPREAD
from isa_core.selection.shares import centred
from isa_core.selection.situation import Choice, Situation


@dataclass(frozen=True)
class Schedule:
    plan: Callable[[Sequence[int], Set[FrameKey], int], list[FrameKey]]
    """The next round, from the clips' lengths, the frames asked for and the budget."""

    def choose(self, situation: Situation) -> Choice:
        due = self._due(situation)
        kept = centred(min(len(due), situation.batch or len(due)), len(due))
        return with_random_frames(situation, [due[place] for place in kept], SPREAD)

    def _due(self, situation: Situation) -> list[FrameKey]:
        """It plans as if nothing had been imported, and imported frames are left out."""
        passed = set(situation.asked)
        while keys := self.plan(situation.lengths, passed, situation.budget):
            if due := [key for key in keys if key not in situation.reviewed]:
                return due
            passed.update(keys)
        return []


def with_random_frames(situation: Situation, due: list[FrameKey], reason: str) -> Choice:
    """Only a target adds any: half as many again, from the second round on."""
    if not (due and situation.has_target and situation.reviewed):
        return dict.fromkeys(due, reason)
    if proof := situation.proof(len(due)):
        return proof
    drawn = situation.draw(min(len(due) // 2, situation.left // 3))
    due = [key for key in due if key not in drawn]
    room = min(situation.left, situation.batch or situation.left) - len(drawn)
    kept = centred(min(len(due), room), len(due))
    return {due[place]: reason for place in kept} | drawn
