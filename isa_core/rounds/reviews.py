"""Which of the answers about a frame stands."""

from collections.abc import Sequence
from typing import NamedTuple

from exchange.boxes import Boxes
from isa_core.rounds.edits import EXACT, same, unmoved
from isa_core.store.records import Answer

ACCEPTED = 0.4
"""Trust in the corners of a proposal that was left alone: it was only close enough."""


class Review(NamedTuple):
    answer: Answer
    proposed: Boxes
    rivals: list[Answer]
    """Other files' different edits. Any at all are a conflict, which a person must settle."""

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
    latest: dict[str, Answer] = {}
    for answer in history:
        if answer.file.overrules:
            latest.clear()
        latest.pop(answer.file.sent_as, None)
        latest[answer.file.sent_as] = answer
    answers = list(latest.values())
    if len(answers) == 1:
        return Review(answers[0], proposed, [])
    edited = [a for a in answers if not same(a.boxes, proposed)]
    nudged = [a for a in answers if not same(a.boxes, proposed, EXACT)]
    standing = (edited or nudged or answers)[-1]
    return Review(standing, proposed, [a for a in edited if not same(a.boxes, standing.boxes)])
