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
        ledger = self.learn()
        if ledger.open_round is None:
            settings = self._workspace.settings()
            with self._workspace.reading() as tables:
                choice = next_frames(self._workspace.clips, tables, ledger, settings)
            if choice:
                open_round(self._workspace, choice)
                ledger = self._ledger()
        publish(self._workspace, ledger, self._progress)

    def learn(self) -> Ledger:
        """Brings the labels up to date, also with answers that arrive meanwhile."""
        while not (ledger := self._ledger()).labels_are_current:
            from isa_core.rounds.relabelling import relabel  # torch, only when there is work

            relabel(self._workspace, ledger, self._progress)
        return ledger

    def _ledger(self) -> Ledger:
        with self._workspace.reading() as tables:
            return Ledger.read(tables)
