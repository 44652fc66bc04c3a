"""The round itself. Whoever makes an `Engine` holds the session's engine lock."""

from isa_core.intake.scanning import Intake
from isa_core.progress import Progress
from isa_core.rounds.asking import open_round, publish
from isa_core.rounds.choosing import next_frames
from isa_core.rounds.ledger import Ledger
from isa_core.store.workspace import Workspace


class Engine:
    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._intake = Intake(workspace, progress)

    def step(self) -> None:
        """Take in, train, label, choose, ask.

        Each stage reads what is left to do from the database and ends in one transaction, so
        after a crash at any point the next step carries on.
        """
        self._workspace.settings()  # a mistake in isa.toml stops the step before any work
        self._intake.scan()
        while (ledger := self.learn()).open_round is None:
            settings = self._workspace.settings()
            with self._workspace.reading() as tables:
                if tables.additions() != ledger.additions:
                    continue  # the newest footage has no labels yet
                choice = next_frames(self._workspace.clips, tables, ledger, settings)
            if choice:
                open_round(self._workspace, choice, ledger.additions)
                ledger = self._ledger()
            break
        publish(self._workspace, ledger, self._progress)

    def learn(self) -> Ledger:
        """Brings the labels up to date, also with answers that arrive meanwhile."""
        while not (ledger := self._ledger()).labels_are_current:
            from isa_core.rounds.relabelling import relabel  # torch, only when there is work

            relabel(self._workspace, ledger, self._progress)
        return ledger

    def rebuild(self) -> None:
        """Trains the model again if its files were deleted."""
        with self._workspace.reading() as tables:
            name = tables.model()
        if name and not (self._workspace.models / name).exists():
            from isa_core.rounds.relabelling import relabel

            relabel(self._workspace, self._ledger(), self._progress)

    def _ledger(self) -> Ledger:
        with self._workspace.reading() as tables:
            return Ledger.read(tables)
