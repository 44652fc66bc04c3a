"""One reading of all that a session's screen shows, apart from the engine's progress."""

from dataclasses import dataclass

from isa_core import Session, Status
from isa_core.store.records import Problem
from isa_core.views.footage import Footage
from isa_core.views.views import Dispute, Event, RoundFrame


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
