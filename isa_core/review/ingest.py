"""Ingesting one file."""

from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import names_a_frame
from exchange.submission import Submission
from isa_core.media.clip import FrameKey
from isa_core.review import holding
from isa_core.review.storing import is_known, store
from isa_core.review.validation import Counting, SubmissionValidator, Untouched, Validated
from isa_core.store.records import FrameAnnotations, Role, Sender
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_EXPORT_SUFFIXES = (
    *(".json", ".xml", ".txt", ".csv", ".tsv", ".xlsx"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"),
)


def may_be_export(path: Path) -> bool:
    """Outside `done/`, people also keep scripts and notes, which are nobody's problem."""
    return path.suffix.lower() in _EXPORT_SUFFIXES or names_a_frame(path.name)


class Ingested(NamedTuple):
    frames: int = 0
    """How many were news."""
    drafts: frozenset[FrameKey] = frozenset()
    fault: BadFile | None = None
    """Why a draft could not be used as it is."""
    accepts: frozenset[FrameKey] = frozenset()
    """The frames of an untouched file that someone put into `done/`."""


class Ingester:
    """Each method stores all that counts in a file, or nothing and raises `BadFile`."""

    def __init__(self, workspace: Workspace) -> None:
        self._workspace = workspace

    @cached_property
    def _sent(self) -> set[str]:
        with self._workspace.reading() as tables:
            return tables.sent()

    @cached_property
    def _validator(self) -> SubmissionValidator:
        """Only once a file turns out to be new."""
        with self._workspace.reading() as tables:
            state = SessionState.read(tables)
        return SubmissionValidator(self._workspace, state, self._sent)

    def handed_in(
        self, submission: Submission, sender: Sender, confirmed: bool = False
    ) -> Ingested:
        if self._is_known(submission, sender, ("return",)):
            return Ingested()
        verdict = self._validator.handed_in(submission, sender, confirmed)
        frames = self._store(submission, sender, verdict, noted=True)
        holding.release_mended(self._workspace, sender.sent_as, verdict.annotations)
        return Ingested(frames)

    def in_done(self, path: Path, sender: Sender) -> Ingested:
        """A single untouched file was put there on purpose. A copy of the whole folder, as it is
        or zipped, has such files whether or not anyone looked at them."""
        submission = Submission.read(path)
        try:
            return self.handed_in(submission, sender)
        except Untouched as untouched:
            if submission.is_zip:
                raise
            return (
                Ingested(accepts=untouched.frames)
                if path.parent.name.lower() == "done"
                else Ingested()
            )

    def in_place(self, path: Path, sender: Sender, counting: Counting) -> Ingested:
        try:
            submission = Submission.read(path)
            # An untouched file says nothing, even if it has been copied over an edited one.
            if self._is_untouched(submission) or self._is_known(
                submission, sender, ("return", "part")
            ):
                return Ingested()
            verdict = self._validator.in_place(submission, sender, counting)
        except BadFile as error:
            # A sidecar that cannot be read may be ticked. Any other draft is judged at hand-in.
            is_sidecar = names_a_frame(path.name) and path.suffix.lower() in (".json", ".xml")
            if is_sidecar or counting != "marks":
                raise
            return Ingested(fault=error if may_be_export(path) else None)
        return Ingested(self._store(submission, sender, verdict), verdict.drafts, verdict.fault)

    def stray(self, path: Path, sender: Sender) -> Ingested:
        submission = Submission.read(path)
        if self._is_known(submission, sender, ("return",)):
            return Ingested()
        return Ingested(self._store(submission, sender, self._validator.stray(submission, sender)))

    def accept(self, request: Path, among: set[FrameKey], sender: Sender, role: Role) -> Ingested:
        submission = Submission.read(request)
        annotations = self._validator.untouched(submission, among, sender)
        return Ingested(store(self._workspace, submission, sender, role, annotations))

    def is_edited(self, request: Path) -> bool:
        """A request that cannot be read was edited too, and its editor must hear what is wrong."""
        try:
            submission = Submission.read(request)
            return not self._is_untouched(submission) and self._validator.has_edits(submission)
        except BadFile:
            return True

    def _store(
        self, submission: Submission, sender: Sender, verdict: Validated, noted: bool = False
    ) -> int:
        """A `noted` file is known from then on, even if it says nothing."""
        parts: dict[Role, FrameAnnotations] = {"unseen": verdict.unseen}
        parts["return" if verdict.whole else "part"] = verdict.annotations
        return sum(
            store(self._workspace, submission, sender, role, annotations, verdict.skipped)
            for role, annotations in parts.items()
            if annotations or (noted and role == "return")
        )

    def _is_untouched(self, submission: Submission) -> bool:
        return digest(submission.content) in self._sent

    def _is_known(self, submission: Submission, sender: Sender, roles: tuple[Role, ...]) -> bool:
        with self._workspace.reading() as tables:
            return is_known(tables, sender, submission.digest(), roles)
