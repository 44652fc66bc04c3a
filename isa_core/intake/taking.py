"""Taking in one file."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import names_a_frame
from exchange.parcel import Parcel
from isa_core.intake import holding
from isa_core.intake.statements import Counting, Judge, Untouched, Verdict
from isa_core.intake.storing import is_known, store
from isa_core.media.clip import FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Role, Sender, Statements
from isa_core.store.workspace import Workspace

_EXPORT_SUFFIXES = (
    *(".json", ".xml", ".txt", ".csv", ".tsv", ".xlsx"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"),
)


def may_be_export(path: Path) -> bool:
    """Outside `done/`, people also keep scripts and notes, which are nobody's problem."""
    return path.suffix.lower() in _EXPORT_SUFFIXES or names_a_frame(path.name)


class Taken(NamedTuple):
    frames: int = 0
    """How many were news."""
    drafts: frozenset[FrameKey] = frozenset()
    fault: BadFile | None = None
    """Why a draft could not be used as it is."""
    accepts: frozenset[FrameKey] = frozenset()
    """The frames of an untouched file that someone put into `done/`."""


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

    def handed_in(self, parcel: Parcel, sender: Sender, confirmed: bool = False) -> Taken:
        if self._is_known(parcel, sender, ("return",)):
            return Taken()
        verdict = self._judge.handed_in(parcel, sender, confirmed)
        frames = self._store(parcel, sender, verdict, noted=True)
        holding.release_mended(self._workspace, sender.sent_as, verdict.statements)
        return Taken(frames)

    def in_done(self, path: Path, sender: Sender) -> Taken:
        """A single untouched file was put there on purpose. A copy of the whole folder, as it is
        or zipped, has such files whether or not anyone looked at them."""
        parcel = Parcel.read(path)
        try:
            return self.handed_in(parcel, sender)
        except Untouched as untouched:
            if parcel.is_zip:
                raise
            return (
                Taken(accepts=untouched.frames) if path.parent.name.lower() == "done" else Taken()
            )

    def in_place(self, path: Path, sender: Sender, counting: Counting) -> Taken:
        try:
            parcel = Parcel.read(path)
            # An untouched file says nothing, even if it has been copied over an edited one.
            if self._is_untouched(parcel) or self._is_known(parcel, sender, ("return", "part")):
                return Taken()
            verdict = self._judge.in_place(parcel, sender, counting)
        except BadFile as error:
            # A sidecar that cannot be read may be ticked. Any other draft is judged at hand-in.
            is_sidecar = names_a_frame(path.name) and path.suffix.lower() in (".json", ".xml")
            if is_sidecar or counting != "marks":
                raise
            return Taken(fault=error if may_be_export(path) else None)
        return Taken(self._store(parcel, sender, verdict), verdict.drafts, verdict.fault)

    def stray(self, path: Path, sender: Sender) -> Taken:
        parcel = Parcel.read(path)
        if self._is_known(parcel, sender, ("return",)):
            return Taken()
        return Taken(self._store(parcel, sender, self._judge.stray(parcel, sender)))

    def accept(self, request: Path, among: set[FrameKey], sender: Sender, role: Role) -> Taken:
        parcel = Parcel.read(request)
        statements = self._judge.untouched(parcel, among, sender)
        return Taken(store(self._workspace, parcel, sender, role, statements))

    def is_edited(self, request: Path) -> bool:
        """A request that cannot be read was edited too, and its editor must hear what is wrong."""
        try:
            parcel = Parcel.read(request)
            return not self._is_untouched(parcel) and self._judge.has_edits(parcel)
        except BadFile:
            return True

    def _store(self, parcel: Parcel, sender: Sender, verdict: Verdict, noted: bool = False) -> int:
        """A `noted` file is known from then on, even if it says nothing."""
        parts: dict[Role, Statements] = {"unseen": verdict.unseen}
        parts["return" if verdict.whole else "part"] = verdict.statements
        return sum(
            store(self._workspace, parcel, sender, role, statements, verdict.skipped)
            for role, statements in parts.items()
            if statements or (noted and role == "return")
        )

    def _is_untouched(self, parcel: Parcel) -> bool:
        return digest(parcel.content) in self._sent

    def _is_known(self, parcel: Parcel, sender: Sender, roles: tuple[Role, ...]) -> bool:
        with self._workspace.reading() as tables:
            return is_known(tables, sender, parcel.digest(), roles)
