"""Adding to the log of decisions: what each means for the engine, and when it cannot be undone."""

from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product

from exchange.errors import IsaError
from exchange.names import class_key
from isa_core.media.excerpts import overlap
from isa_core.progress import Progress
from isa_core.store.decisions import builds_on
from isa_core.store.labels import store_ids
from isa_core.store.records import TRACK_STATEMENTS, Decision, Effect
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace

_EFFECTS: dict[str, tuple[Effect, Effect]] = {
    "accept": ("train", "train"),
    "settle": ("train", "train"),
    "fix": (None, "forget"),
    "withdraw": ("forget", "train"),
    "delete": ("train", "train"),
    "relabel": ("train", "train"),
    "add_class": ("relabel", "forget"),
    "absent": ("relabel", "forget"),
    "merge_class": ("forget", "forget"),
    "remove_class": ("forget", "forget"),
    "remove_source": ("forget", "train"),
    "zone": ("forget", "relabel"),
    "remove_zone": ("relabel", "forget"),
}
"""Of making each kind, and of undoing it. The other kinds give the engine nothing to learn."""


@dataclass(frozen=True)
class Entry:
    """One write transaction. Its methods return a message that says what they did."""

    workspace: Workspace
    tables: Tables
    state: SessionState
    """As it was at the start."""
    messages: list[str]

    def add(self, decision: Decision, note: str = "") -> str:
        self.tables.add_decision(decision, self._effect(decision, undone=False))
        if decision.kind in TRACK_STATEMENTS:
            store_ids(self.tables, [decision.clip])
        return self.report(decision.summary + note)

    def undo(self, decision: Decision) -> str:
        for later in (other for other in self.state.decisions if builds_on(other, decision)):
            raise IsaError(
                f"Decision {later.number} changed the same track afterwards. Undo that first."
            )
        self.tables.undo_decision(decision.number, self._effect(decision, undone=True))
        self._check_consistent()
        if decision.kind in TRACK_STATEMENTS:
            store_ids(self.tables, [decision.clip], decision.before)
        return self.report(f"Undone: {decision.summary}")

    def report(self, message: str) -> str:
        self.tables.log(message)
        self.messages.append(message)
        return message

    def _effect(self, decision: Decision, undone: bool) -> Effect:
        state, effect = self.state, _EFFECTS.get(decision.kind, (None, None))[undone]
        if decision.kind in ("delete", "relabel"):
            frames = decision.boxes.frame.tolist()
            return effect if any((decision.clip, at) in state.reviews for at in frames) else None
        if decision.kind == "remove_source" and all(
            key.clip != decision.clip for key in state.reviews
        ):
            effect = "train"
        has_begun = state.trained or state.annotation_version or decision.kind == "accept"
        return effect if has_begun else None

    def _check_consistent(self) -> None:
        """A later change may have taken the place that an undoing would fill again."""
        names, removed = self.tables.classes().current(), self.tables.amendments().removed_clips
        if not names:
            raise IsaError("That would leave no class. Add another first.")
        keys = list(map(class_key, names))
        for name in (name for name in names if keys.count(class_key(name)) > 1):
            raise IsaError(f"Another class is called {name!r} by now. Rename that one first.")
        restored = self.state.history.amendments.removed_clips - removed
        for a, b in product((self.workspace.stored_clips[n] for n in restored), self.state.clips):
            if overlap(a, b):
                raise IsaError(f"{a.source} and {b.source} have the same frames. Remove one first.")


@dataclass(frozen=True)
class Log:
    workspace: Workspace
    progress: Progress

    @contextmanager
    def entry(self, seen: Hashable = None) -> Iterator[Entry]:
        """`seen` is the `Footage.version` that the person looked at. If the labels have changed
        since, nothing is done."""
        with self.workspace.writing() as tables:
            if seen not in (None, tables.version()):
                raise IsaError(
                    "The labels changed just now, so nothing was done. Look, and try again."
                )
            yield (entry := Entry(self.workspace, tables, SessionState.read(tables), []))
        for message in entry.messages:
            self.progress.say(message)
