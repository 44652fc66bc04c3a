"""Answers that edit one frame differently."""

from dataclasses import dataclass
from typing import NamedTuple

from isa_core.media.clip import FrameKey
from isa_core.store.records import Answer, Return
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_FRAMES_NAMED = 20


class Side(NamedTuple):
    file: Return
    annotator: str | None
    version: str = ""
    """Which of the two it is, where both sides came under one name."""

    def __str__(self) -> str:
        notes = filter(None, (self.annotator and f"by {self.annotator}", self.version))
        return self.file.sent_as + "".join(f" ({note})" for note in notes)

    @property
    def copy(self) -> str:
        """The path of the file's copy, relative to the session's folder."""
        return f"returns/{self.file.copy}"


@dataclass(frozen=True)
class Conflict:
    used: Side
    other: Side
    frames: list[FrameKey]

    def about(self, workspace: Workspace) -> str:
        return (
            f"Conflict on {workspace.name_frames(self.frames, _FRAMES_NAMED)}: {self.used} and "
            f"{self.other} have different boxes. The first is used for now."
        )

    def message(self, workspace: Workspace, session: str) -> str:
        sides = (self.used, self.other)
        copies = dict.fromkeys(str(workspace.returns / side.file.copy) for side in sides)
        who = " --annotator NAME" if self.used.file == self.other.file else ""
        return (
            f"{self.about(workspace)} Both are kept, in {' and '.join(copies)}. Name the right "
            f"one: isa decide settle {session} FILE{who}. Or submit a better file with --overrule."
        )


def find_conflicts(state: SessionState) -> list[Conflict]:
    """One for each pair of files, or of people in a file, that disagree."""
    disputed: dict[tuple[Side, ...], list[FrameKey]] = {}
    for key, review in sorted(state.reviews.items()):
        for rival in review.conflicting:
            sides = _side(review.answer, rival), _side(rival, review.answer)
            disputed.setdefault(sides, []).append(key)
    return [Conflict(used, other, frames) for (used, other), frames in disputed.items()]


def _side(answer: Answer, other: Answer) -> Side:
    version = ""
    if answer.file.sent_as == other.file.sent_as and answer.file != other.file:
        version = "earlier save" if answer.number < other.number else "later save"
    return Side(answer.file, answer.annotator, version)
