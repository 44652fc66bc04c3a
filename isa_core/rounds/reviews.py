"""Which of the answers about a frame stands."""

from collections.abc import Sequence
from typing import NamedTuple

from exchange.boxes import Boxes
from isa_core.rounds.edits import EXACT, same, unchanged, unmoved
from isa_core.store.records import Answer

ACCEPTED = 0.4
"""Trust in the corners of a proposal that was left alone: it was only close enough."""


class Review(NamedTuple):
    answer: Answer
    proposed: Boxes
    rivals: list[Answer]
    """Other files' different edits. Any at all are a conflict, which a person must settle."""
    history: Sequence[Answer]

    @property
    def boxes(self) -> Boxes:
        return self.answer.boxes

    def as_lesson(self) -> Boxes:
        """The boxes, with a score that says how far the corners of each can be trusted."""
        score = self.boxes.score.copy()
        score[unmoved(self.proposed, self.boxes)[1]] = ACCEPTED
        return self.boxes.but(score=score)


def settle(history: Sequence[Answer], proposed: Boxes) -> Review:
    """A file's new version replaces its old one. Between files, an edit beats leaving the
    frame alone, and then the newer beats the older. A file that overrules wipes the slate."""
    answers: list[Answer] = []
    for answer in history:
        answers = [*(old for old in answers if not _replaces(answer, old)), answer]
    if len(answers) == 1:
        return Review(answers[0], proposed, [], history)
    edited = [a for a in answers if not same(a.boxes, proposed)]
    nudged = [a for a in answers if not unchanged(proposed, a.boxes, EXACT)]
    standing = (edited or nudged or answers)[-1]
    rivals = [a for a in edited if not same(a.boxes, standing.boxes)]
    return Review(standing, proposed, rivals, history)


def _replaces(new: Answer, old: Answer) -> bool:
    """One file may hold two people's answers, and one name may be used by two people."""
    same_person = new.annotator == old.annotator
    if new.file.overrules:
        return same_person or new.file != old.file
    return same_person and new.file.sent_as == old.file.sent_as
