"""One reading of all that a session's screen shows, apart from the engine's progress."""

from dataclasses import dataclass

from isa_core import Session, Status
from isa_core.api.footage import Footage
from isa_core.api.views import Dispute, Event, RoundFrame
from isa_core.store.records import Problem


@dataclass(frozen=True)
class Glance:
    status: Status
    frames: list[RoundFrame]
    troubles: list[Problem | Dispute]
    events: list[Event]
    footage: Footage

    @classmethod
    def take(cls, session: Session, last: "Glance | None") -> "Glance":
        """The labels are read again only when they have changed."""
        view = session.view
        current = last and last.footage.version == view.version()
        footage = last.footage if last and current else view.footage()
        return cls(session.status(), view.round(), view.troubles(), view.events(), footage)
