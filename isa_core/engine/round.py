"""The round itself. Whoever makes an `Engine` holds the session's engine lock."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from isa_core.engine.attention import Attentive
from isa_core.engine.chunks import due, stale, without_proposals
from isa_core.engine.select import next_frames
from isa_core.progress import Progress
from isa_core.review.inbox import Inbox
from isa_core.review.requests import open_round, publish
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace
from isa_core.training.card import is_whole

if TYPE_CHECKING:
    from isa_core.engine.executor import Executor
    from isa_core.engine.runtime import Equipment
    from isa_core.engine.workshop import Workshop


class _HandedIn(Exception):
    """People are waiting for the next request."""


class Engine(ExitStack):
    """Each stage reads what is left to do from the database, and stores its work in transactions.
    So after a crash at any point, the next step carries on. Leaving it ends its use of a cluster.
    """

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        super().__init__()
        self._workspace, self._progress = workspace, progress
        self._inbox = Inbox(workspace, progress)
        self._detectors: dict[object, Any] = {}
        self._cluster: str | None = None

    def ask(self) -> None:
        """Ingest, train, label, choose, ask: whatever the next request needs, and no more."""
        workspace = self._workspace
        workspace.settings()  # a mistake in isa.toml stops the step before any work
        self._inbox.scan()
        while not (state := self._state()).open_round:
            self._train_and_label(state)
            settings = workspace.settings()
            with workspace.reading() as tables:
                if (now := SessionState.read(tables)).revision != state.revision:
                    continue  # more answers or footage came meanwhile
                choice = next_frames(workspace.clips, tables, now, settings)
            if choice:
                bare = without_proposals(choice, now)
                sketches = self._workshop(now).detect_single_frames(bare) if bare else {}
                open_round(workspace, choice, sketches, now.additions)
            elif now.labels_are_current:
                break
            else:
                self.label_all()
        publish(workspace, self._state(), self._progress)

    def step(self) -> None:
        """`ask`, and then carry what people did to the rest of the footage."""
        self.ask()
        state = self._state()
        if state.annotation_version or state.trained:
            self.work_ahead()

    def work_ahead(self, rung: Callable[[], bool] | None = None) -> bool:
        """While a round is open: scan, train and label for the next. False: nothing was due.

        With `rung`, which says whether a file has changed, it ingests what arrives meanwhile, and
        gives way as soon as the round is submitted.
        """
        workspace, state, progress = self._workspace, self._state(), self._progress
        settings = workspace.settings()
        if state.labels_are_current or not state.open_round:
            return False
        tasks = due(stale(workspace.clips, state, settings), state.chunk_versions)
        if not tasks and state.model_is_current:
            return False
        if rung:
            progress = Attentive(progress, rung, settings.scan_interval, self._look())
        with suppress(_HandedIn):
            self._workshop(state, progress).label(tasks)
        return True

    def label_all(self) -> None:
        """Brings every frame's labels up to date, also with answers that arrive meanwhile."""
        while not (state := self._state()).labels_are_current:
            tasks = stale(self._workspace.clips, state, self._workspace.settings())
            self._workshop(state).label(tasks)

    def rebuild(self) -> None:
        """Trains the model again if its files were deleted or damaged."""
        trained = (state := self._state()).trained
        if trained and trained.model and not is_whole(self._workspace.models / trained.model):
            self._workshop(state).train()

    def _train_and_label(self, state: SessionState) -> None:
        """People wait for few labels, and before their first answer for none."""
        if state.labels_are_current:
            return
        workspace, settings = self._workspace, self._workspace.settings()
        if settings.labels_first and not state.rounds:
            self.label_all()
        elif state.annotation_version:
            workshop = self._workshop(state)
            tasks = due(stale(workspace.clips, state, settings), state.chunk_versions)
            workshop.label(tasks if workshop.is_quick(tasks) else [])

    def _look(self) -> Callable[[], None]:
        told: set[object] = set(self._inbox.scan().items())

        def look() -> None:
            for path, cause in self._inbox.scan().items() - told:
                told.add((path, cause))
                self._progress.say(f"Problem: {path}: {cause}")
            if not (state := self._state()).open_round:
                raise _HandedIn
            publish(self._workspace, state, self._progress)

        return look

    def _workshop(self, state: SessionState, progress: Progress | None = None) -> "Workshop":
        from isa_core.engine.workshop import Workshop  # torch, only when there is work

        progress = progress or self._progress
        return Workshop(self._workspace, state, progress, self._detectors, self._hire)

    def _hire(self, equipment: "Equipment") -> "Executor":
        from isa_core.engine.executor import LocalExecutor

        address = equipment.setup.settings.cluster
        if address != self._cluster:
            self.close()
            self._cluster = None
        if address == "none":
            return LocalExecutor(equipment)
        from isa_core.engine.ray import connection  # Ray, only when it is asked for

        if not self._cluster:
            self.enter_context(connection.connected(address, self._progress))
            self._cluster = address
        from isa_core.engine.ray.executor import RayExecutor

        return RayExecutor(equipment)

    def _state(self) -> SessionState:
        with self._workspace.reading() as tables:
            return SessionState.read(tables)
