"""`Session.view`: the latest round, what is wrong, the event log, and the footage."""

from collections.abc import Hashable
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from isa_core.api.footage import Footage, read_footage
from isa_core.api.images import Pictures
from isa_core.review.accepting import find_unconfirmed
from isa_core.review.conflicts import Side, find_conflicts
from isa_core.review.drafts import find_drafts
from isa_core.review.skipped import find_skipped
from isa_core.store.edit_counts import edits_of
from isa_core.store.edits import Edits, count_edits
from isa_core.store.records import Problem
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


@dataclass(frozen=True)
class RoundFrame:
    token: str
    clip: int
    frame_index: int
    state: Literal["waiting", "draft", "reviewed"]
    annotator: str | None
    """Who reviewed it, or else whose folder it is in."""
    proposed: int
    edits: Edits
    reason: str
    """Why it was asked for, as a key of `REASONS`."""


class Dispute(NamedTuple):
    about: str
    sides: tuple[Side, Side]
    frames: list[str]


class Event(NamedTuple):
    at: datetime
    message: str


class Views:
    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    def round(self) -> list[RoundFrame]:
        """The frames of the latest round, with drafts as they are on disk now."""
        with self._workspace.reading() as tables:
            snapshot = SessionState.read(tables)
        if not snapshot.rounds:
            return []
        drafts, frames = find_drafts(self._workspace, snapshot, snapshot.rounds[-1]), []
        for key, annotator in snapshot.rounds[-1].frames.items():
            state: Literal["waiting", "draft", "reviewed"] = "waiting"
            proposed, edits = snapshot.proposals[key], Edits()
            if review := snapshot.reviews.get(key):
                state, edits = "reviewed", edits_of([review])
                annotator = review.answer.annotator or annotator
            elif key in drafts:
                state, edits = "draft", count_edits(proposed, drafts[key])
            token, reason = self._workspace.token(key), snapshot.rounds[-1].reasons[key]
            frames.append(RoundFrame(token, *key, state, annotator, len(proposed), edits, reason))
        return frames

    def unconfirmed(self) -> list[str]:
        """Why submitting the open round as it stands would need confirmation, if it would."""
        with self._workspace.reading() as tables:
            round_ = SessionState.read(tables).open_round
        if not round_:
            return []
        return find_unconfirmed(self._workspace, round_, None).reasons(self._workspace)

    def troubles(self) -> list[Problem | Dispute]:
        """`Status.problems`, with what it takes to settle each."""
        workspace = self._workspace
        with workspace.reading() as tables:
            problems, state = tables.problems(), SessionState.read(tables)
        disputes = (
            Dispute(c.about(workspace), (c.used, c.other), list(map(workspace.token, c.frames)))
            for c in find_conflicts(state)
        )
        return [*problems, *find_skipped(workspace, state), *disputes]

    def events(self, most: int = 200) -> list[Event]:
        """The newest, oldest first, in local time."""
        with self._workspace.reading() as tables:
            return [
                Event(datetime.fromisoformat(at).replace(tzinfo=UTC).astimezone(), message)
                for at, message in tables.events(most)
            ]

    def version(self) -> Hashable:
        """Cheap, and equal to the `version` of a `footage()` that is still current."""
        with self._workspace.reading() as tables:
            return tables.version()

    def footage(self) -> Footage:
        return read_footage(self._workspace)

    def images(self) -> Pictures:
        return Pictures(self._workspace)
