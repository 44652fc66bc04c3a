"""Resolving the answers about a frame to the one that is used."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from exchange.boxes import ACCEPTED_WEIGHT, Boxes
from isa_core.store.edits import EXACT, same, unchanged, unmoved
from isa_core.store.records import Answer, Decision, FrameRequest
from isa_core.zones import Zone


class Review(NamedTuple):
    answer: Answer
    boxes: Boxes
    """The answer's, after any decisions about their tracks."""
    proposed: Boxes
    conflicting: list[Answer]
    """Other files' different edits. Any at all are a conflict, which a person must settle."""
    history: Sequence[Answer]
    """Without the answers that were withdrawn."""
    accepted_by: Decision | None = None
    unreviewed_classes: frozenset[int] = frozenset()
    """Those that nobody was looking for, of which it says nothing."""
    unreviewed_zones: tuple[Zone, ...] = ()
    """Those that were ignored at the time, and have been removed since."""

    @property
    def is_complete(self) -> bool:
        return not (self.unreviewed_classes or self.unreviewed_zones)

    @property
    def moment(self) -> tuple[int, int]:
        """The newest answer and decision that it rests on."""
        by = self.accepted_by
        return (by.after_answer, by.number) if by else (self.answer.number, 0)

    def answering(self, request: FrameRequest) -> "Review | None":
        """What it was after that request, if it has been requested again since."""
        shown, accepted = self.answer.shown, self.accepted_by
        if self.answer.request == request.number or (
            not shown and (accepted or not request.was_reviewed)
        ):
            return self
        own = [answer for answer in self.history if answer.request == request.number]
        return settle(own, {}) if own else None

    def weighted_boxes(self) -> Boxes:
        """The boxes, with a lower weight for the proposals that were left unchanged."""
        weight = self.boxes.weight.copy()
        if not (self.answer.shown and self.answer.shown.was_reviewed):
            weight[unmoved(self.proposed, self.boxes)[1]] = ACCEPTED_WEIGHT
        return self.boxes.but(weight=weight)


def settle(history: Sequence[Answer], chosen: Mapping[int, int]) -> Review:
    """Between the `live_answers`, an edit wins over an unchanged frame, and then the newest."""
    answers = live_answers(history, chosen)
    if len(answers) == 1:
        return Review(answers[0], answers[0].boxes, answers[0].proposed, [], history)
    numbers = {answer.number for answer in answers}
    open_relations = [
        (answer.number, earlier, relation)
        for answer in answers
        for earlier, relation in answer.relations.items()
        if earlier in numbers
    ]
    overriding = {later for later, _, relation in open_relations if relation == "overrides"}
    edited = [a for a in answers if a.number in overriding or not same(a.boxes, a.proposed)]
    nudged = edited or [a for a in answers if not unchanged(a.proposed, a.boxes, EXACT)]
    used = (nudged or answers)[-1]
    claims = {a.number for a in edited} | {n for pair in open_relations for n in pair[:2]}
    conflicting = [a for a in answers if a.number in claims and not same(a.boxes, used.boxes)]
    return Review(used, used.boxes, used.proposed, conflicting, history)


def live_answers(history: Sequence[Answer], chosen: Mapping[int, int]) -> list[Answer]:
    """Those that no new version of their file or second look has replaced, no file has overruled,
    and that have lost no conflict. `chosen` is from `winners`."""
    answers: list[Answer] = []
    winner = max(
        (a for a in history if a.number in chosen), key=lambda a: chosen[a.number], default=None
    )
    for answer in history:
        if winner and answer is not winner and answer.number <= chosen[winner.number]:
            continue
        answers = [*(old for old in answers if not _replaces(answer, old)), answer]
    return answers


def winners(decisions: Sequence[Decision]) -> dict[int, int]:
    """The answers that won a conflict, each with the newest answer at that time."""
    return {answer: d.after_answer for d in decisions if d.kind == "settle" for answer in d.answers}


def _replaces(new: Answer, old: Answer) -> bool:
    """One file may hold two people's answers, and one name may be used by two people."""
    same_person = new.annotator == old.annotator
    if new.shown and old.number <= new.shown.after_answer:  # it was shown, and corrected
        return True
    if new.file.overrules:
        return same_person or new.file != old.file
    if old.number in new.relations:
        return new.relations[old.number] == "replaces"
    return same_person and new.file.sent_as == old.file.sent_as
