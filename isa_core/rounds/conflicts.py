"""Answers that edit one frame differently."""

from dataclasses import dataclass
from typing import NamedTuple

from isa_core.media.clip import FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Return
from isa_core.store.workspace import Workspace

_FRAMES_NAMED = 20


class Side(NamedTuple):
    file: Return
    annotator: str | None

    def __str__(self) -> str:
        return self.file.sent_as + (f" (by {self.annotator})" if self.annotator else "")


@dataclass(frozen=True)
class Conflict:
    used: Side
    other: Side
    frames: list[FrameKey]

    def about(self, workspace: Workspace) -> str:
        return (
            f"Conflict on {workspace.name_frames(self.frames, _FRAMES_NAMED)}: {self.used} and "
            f"{self.other} edit the boxes differently. The first is used for now."
        )

    def message(self, workspace: Workspace, session: str) -> str:
        sides = (self.used, self.other)
        copies = dict.fromkeys(str(workspace.returns / side.file.copy) for side in sides)
        who = " --annotator NAME" if self.used.file.sent_as == self.other.file.sent_as else ""
        return (
            f"{self.about(workspace)} Both are kept, in {' and '.join(copies)}. Name the right "
            f"one: isa decide settle {session} FILE{who}. Or hand in a better file with --overrule."
        )


def find_conflicts(ledger: Ledger) -> list[Conflict]:
    """One for each pair of files, or of people in a file, that disagree."""
    disputed: dict[tuple[Side, ...], list[FrameKey]] = {}
    for key, review in sorted(ledger.reviews.items()):
        for rival in review.rivals:
            sides = tuple(Side(answer.file, answer.annotator) for answer in (review.answer, rival))
            disputed.setdefault(sides, []).append(key)
    return [Conflict(used, other, frames) for (used, other), frames in disputed.items()]
