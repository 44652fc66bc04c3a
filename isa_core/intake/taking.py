"""Taking in one file."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import names_a_frame
from exchange.parcel import Parcel
from isa_core.intake import holding
from isa_core.intake.statements import Counting, Judge
from isa_core.intake.storing import is_known, store
from isa_core.media.clip import FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Role, Sender
from isa_core.store.workspace import Workspace


class Taken(NamedTuple):
    frames: int = 0
    """How many were news."""
    drafts: frozenset[FrameKey] = frozenset()


class Taker:
    """Each method stores all that counts in a file, or nothing and raises `BadFile`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def _sent(self) -> set[str]:
        with self._workspace.reading() as tables:
            return tables.sent()

    @cached_property
    def _judge(self) -> Judge:
        """Only once a file turns out to be new."""
        with self._workspace.reading() as tables:
            ledger = Ledger.read(tables)
        return Judge(self._workspace, ledger, self._sent)

    def handed_in(self, parcel: Parcel, sender: Sender) -> Taken:
        if self._is_known(parcel, sender, ("return",)):
            return Taken()
        statements = self._judge.handed_in(parcel, sender)
        frames = store(self._workspace, parcel, sender, "return", statements)
        holding.release_mended(self._workspace, sender.sent_as, statements)
        return Taken(frames)

    def in_place(self, path: Path, sender: Sender, counting: Counting) -> Taken:
        try:
            parcel = Parcel.read(path)
            # An untouched file says nothing, even if it has been copied over an edited one.
            if self._is_untouched(parcel) or self._is_known(parcel, sender, ("return", "part")):
                return Taken()
            verdict = self._judge.in_place(parcel, sender, counting)
        except BadFile:
            # A sidecar that cannot be read may be ticked. Any other draft is judged at hand-in.
            is_sidecar = names_a_frame(path.name) and path.suffix.lower() in (".json", ".xml")
            if is_sidecar or counting != "marks":
                raise
            return Taken()
        if not verdict.statements:
            return Taken(0, verdict.drafts)
        role: Role = "return" if verdict.whole else "part"
        return Taken(store(self._workspace, parcel, sender, role, verdict.statements))

    def accept(self, request: Path, among: set[FrameKey], sender: Sender) -> Taken:
        parcel = Parcel.read(request)
        statements = self._judge.untouched(parcel, among, sender)
        return Taken(store(self._workspace, parcel, sender, "accepted", statements))

    def is_edited(self, request: Path) -> bool:
        """A request that cannot be read was edited too, and its editor must hear what is wrong."""
        try:
            parcel = Parcel.read(request)
            return not self._is_untouched(parcel) and self._judge.has_edits(parcel)
        except BadFile:
            return True

    def _is_untouched(self, parcel: Parcel) -> bool:
        return digest(parcel.content) in self._sent

    def _is_known(self, parcel: Parcel, sender: Sender, roles: tuple[Role, ...]) -> bool:
        with self._workspace.reading() as tables:
            return is_known(tables, sender, parcel.digest(), roles)
