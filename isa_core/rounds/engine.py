"""The round itself. Whoever makes an `Engine` holds the session's engine lock."""

from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import TYPE_CHECKING, Any

from isa_core.adaptation.storage import is_whole
from isa_core.intake.scanning import Intake
from isa_core.progress import Progress
from isa_core.rounds.asking import open_round, publish
from isa_core.rounds.attention import Attentive
from isa_core.rounds.choosing import next_frames
from isa_core.rounds.ledger import Ledger
from isa_core.rounds.stretches import due, stale, without_proposals
from isa_core.store.workspace import Workspace

if TYPE_CHECKING:
    from isa_core.rounds.crew import Crew
    from isa_core.rounds.equipment import Equipment
    from isa_core.rounds.workshop import Workshop


class _HandedIn(Exception):
    """People are waiting for the next request."""


class Engine(ExitStack):
    """Each stage reads what is left to do from the database, and stores its work in transactions.
    So after a crash at any point, the next step carries on. Leaving it ends its use of a cluster.
    """

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        super().__init__()
        self._workspace, self._progress = workspace, progress
        self._intake = Intake(workspace, progress)
        self._detectors: dict[object, Any] = {}
        self._cluster: str | None = None

    def ask(self) -> None:
        """Take in, train, label, choose, ask: whatever the next request needs, and no more."""
        workspace = self._workspace
        workspace.settings()  # a mistake in isa.toml stops the step before any work
        self._intake.scan()
        while not (ledger := self._ledger()).open_round:
            self._train_and_label(ledger)
            settings = workspace.settings()
            with workspace.reading() as tables:
                if (now := Ledger.read(tables)).revision != ledger.revision:
                    continue  # more answers or footage came meanwhile
                choice = next_frames(workspace.clips, tables, now, settings)
            if choice:
                bare = without_proposals(choice, now)
                sketches = self._workshop(now).sketch(bare) if bare else {}
                open_round(workspace, choice, sketches, now.additions)
            elif now.labels_are_current:
                break
            else:
                self.label_all()
        publish(workspace, self._ledger(), self._progress)

    def step(self) -> None:
        """`ask`, and then carry what people did to the rest of the footage."""
        self.ask()
        ledger = self._ledger()
        if ledger.taught or ledger.learnt:
            self.work_ahead()

    def work_ahead(self, rung: Callable[[], bool] | None = None) -> bool:
        """While a round is open: scan, train and label for the next. False: nothing was due.

        With `rung`, which says whether a file has changed, it takes in what arrives meanwhile, and
        gives way as soon as the round is handed in.
        """
        workspace, ledger, progress = self._workspace, self._ledger(), self._progress
        settings = workspace.settings()
        if ledger.labels_are_current or not ledger.open_round:
            return False
        tasks = due(stale(workspace.clips, ledger, settings), ledger.stamps)
        if not tasks and ledger.has_learnt_all:
            return False
        if rung:
            progress = Attentive(progress, rung, settings.scan_interval, self._look())
        with suppress(_HandedIn):
            self._workshop(ledger, progress).label(tasks)
        return True

    def label_all(self) -> None:
        """Brings every frame's labels up to date, also with answers that arrive meanwhile."""
        while not (ledger := self._ledger()).labels_are_current:
            tasks = stale(self._workspace.clips, ledger, self._workspace.settings())
            self._workshop(ledger).label(tasks)

    def rebuild(self) -> None:
        """Trains the model again if its files were deleted or damaged."""
        learnt = (ledger := self._ledger()).learnt
        if learnt and learnt.model and not is_whole(self._workspace.models / learnt.model):
            self._workshop(ledger).train()

    def _train_and_label(self, ledger: Ledger) -> None:
        """People wait for few labels, and before their first answer for none."""
        if ledger.labels_are_current:
            return
        workspace, settings = self._workspace, self._workspace.settings()
        if settings.labels_first and not ledger.rounds:
            self.label_all()
        elif ledger.taught:
            workshop = self._workshop(ledger)
            tasks = due(stale(workspace.clips, ledger, settings), ledger.stamps)
            workshop.label(tasks if workshop.is_quick(tasks) else [])

    def _look(self) -> Callable[[], None]:
        told: set[object] = set(self._intake.scan().items())

        def look() -> None:
            for path, cause in self._intake.scan().items() - told:
                told.add((path, cause))
                self._progress.say(f"Problem: {path}: {cause}")
            if not (ledger := self._ledger()).open_round:
                raise _HandedIn
            publish(self._workspace, ledger, self._progress)

        return look

    def _workshop(self, ledger: Ledger, progress: Progress | None = None) -> "Workshop":
        from isa_core.rounds.workshop import Workshop  # torch, only when there is work

        progress = progress or self._progress
        return Workshop(self._workspace, ledger, progress, self._detectors, self._hire)

    def _hire(self, equipment: "Equipment") -> "Crew":
        from isa_core.rounds.crew import Alone

        address = equipment.setup.settings.cluster
        if address != self._cluster:
            self.close()
            self._cluster = None
        if address == "none":
            return Alone(equipment)
        from isa_core.cluster import connection  # Ray, only when it is asked for

        if not self._cluster:
            self.enter_context(connection.connected(address, self._progress))
            self._cluster = address
        from isa_core.cluster.workers import Workers

        return Workers(equipment)

    def _ledger(self) -> Ledger:
        with self._workspace.reading() as tables:
            return Ledger.read(tables)
