"""What a session's screen gives its pages, and the messages that they send back."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message

from isa_core import Session, Status
from isa_core.api import ConflictView, Event, Footage, Problem, RoundFrame


@dataclass(frozen=True)
class SessionSnapshot:
    """All that the pages show, apart from the engine's progress."""

    status: Status
    frames: list[RoundFrame]
    problems: list[Problem | ConflictView]
    events: list[Event]
    footage: Footage

    @property
    def unsettled(self) -> list[Problem | ConflictView]:
        """The problems that need a decision. A notice only informs."""
        return [p for p in self.problems if isinstance(p, ConflictView) or p.kind != "notice"]

    @classmethod
    def read(cls, session: Session, last: "SessionSnapshot | None") -> "SessionSnapshot":
        """The labels are read again only when they have changed."""
        view = session.view
        current = last and last.footage.version == view.version()
        footage = last.footage if last and current else view.footage()
        return cls(session.status(), view.round(), view.problems(), view.events(), footage)


@dataclass
class ApplyChange(Message):
    """Asks the screen to make this call, show any text that it returns, and wake the engine."""

    call: Callable[[], object]


@dataclass
class ShowFrame(Message):
    clip: int
    position: int
