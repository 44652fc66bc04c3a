"""Ingesting one file, and caching the outcome so that each file is read once."""

import os
from collections.abc import Callable, Hashable
from functools import cached_property
from pathlib import Path
from typing import Literal, NamedTuple

from exchange.errors import BadFile
from exchange.files import digest
from exchange.folder import RoundFolder
from exchange.names import names_a_frame
from exchange.stability import signature, wait_until_stable
from exchange.submission import Submission, companions
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.review.parsing import UnknownClass
from isa_core.review.plausibility import MaybeUnopened
from isa_core.review.revisions import in_order_of_saving
from isa_core.review.storing import is_known, name_of, printable, release_superseded, store
from isa_core.review.validation import (
    Counting,
    Misplaced,
    SubmissionValidator,
    Untouched,
    Validated,
)
from isa_core.store.records import Problem, Role, Sender
from isa_core.store.workspace import Workspace

_EXPORT_SUFFIXES = (
    *(".json", ".xml", ".txt", ".csv", ".tsv", ".xlsx"),
    *(".zip", ".tar", ".tgz", ".gz", ".bz2", ".xz", ".7z", ".rar"),
)


def may_be_export(path: Path) -> bool:
    """Outside `done/`, people also keep scripts and notes, which are nobody's problem."""
    return path.suffix.lower() in _EXPORT_SUFFIXES or names_a_frame(path.name)


class Outcome(NamedTuple):
    frames: int = 0
    """How many were new."""
    drafts: frozenset[FrameKey] = frozenset()
    draft_error: BadFile | None = None
    accepts: frozenset[FrameKey] = frozenset()
    """The frames of an untouched file that someone put into `done/`."""
    refusal: Problem | None = None
    notes: tuple[str, ...] = ()


Outcomes = dict[Path, Outcome]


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
        return SubmissionValidator(self._workspace, self._workspace.state(), self._sent)

    def submitted(self, submission: Submission, sender: Sender, confirmed: bool = False) -> Outcome:
        if self._is_known(submission, sender):
            with self._workspace.reading() as tables:
                own = tables.answers_in(submission.digest()).keys()
                return Outcome(notes=_about_withdrawn(len(own & tables.amendments().withdrawn)))
        result = self._validator.submitted(submission, sender, confirmed)
        outcome = self._store(submission, sender, result, record_empty=True)
        release_superseded(self._workspace, sender.sent_as, result.annotations)
        return outcome

    def in_done(self, path: Path, sender: Sender) -> Outcome:
        """A single untouched file was put there on purpose. A copy of the whole folder, as it is
        or zipped, has such files whether or not anyone looked at them."""
        submission = Submission.read(path)
        try:
            known = self._is_known(submission, sender)
            return Outcome() if known else self.submitted(submission, sender)
        except Untouched as untouched:
            if submission.is_zip:
                raise
            is_alone = path.parent.name.lower() == "done"
            return Outcome(accepts=untouched.frames if is_alone else frozenset())

    def in_place(self, path: Path, sender: Sender, counting: Counting) -> Outcome:
        try:
            submission = Submission.read(path)
            # An untouched file says nothing, even if it has been copied over an edited one.
            if self._is_untouched(submission) or self._is_known(submission, sender, "part"):
                return Outcome()
            result = self._validator.in_place(submission, sender, counting)
        except BadFile as error:
            # A sidecar that cannot be read may be ticked. Other drafts are checked on submission.
            is_sidecar = names_a_frame(path.name) and path.suffix.lower() in (".json", ".xml")
            if is_sidecar or counting != "ticks":
                raise
            return Outcome(draft_error=error if may_be_export(path) else None)
        outcome = self._store(submission, sender, result)
        return outcome._replace(drafts=result.drafts, draft_error=result.error)

    def stray(self, path: Path, sender: Sender) -> Outcome:
        submission = Submission.read(path)
        if self._is_known(submission, sender):
            return Outcome()
        return self._store(submission, sender, self._validator.stray(submission, sender))

    def accept(self, request: Path, among: set[FrameKey], sender: Sender, role: Role) -> Outcome:
        submission = Submission.read(request)
        result = self._validator.untouched(submission, among, sender)
        return Outcome(store(self._workspace, submission, sender, role, result).frames)

    def is_edited(self, request: Path) -> bool:
        """An unreadable request counts as edited, so that its error is reported."""
        try:
            submission = Submission.read(request)
            name = name_of(request, self._workspace)
            return not self._is_untouched(submission) and self._validator.has_edits(
                submission, name
            )
        except BadFile:
            return True

    def _store(
        self, submission: Submission, sender: Sender, result: Validated, record_empty: bool = False
    ) -> Outcome:
        """With `record_empty`, a file counts as known from then on even if it has no frames."""
        parts: dict[Role, Validated] = {
            "unseen": result._replace(annotations=result.unseen, regroupings=())
        }
        parts["return" if result.whole else "part"] = result
        stored = [
            store(self._workspace, submission, sender, role, part)
            for role, part in parts.items()
            if part.annotations or part.regroupings or (record_empty and role == "return")
        ]
        notes = *(note for one in stored for note in one.notes), *_about_withdrawn(result.withdrawn)
        return Outcome(sum(one.frames for one in stored), notes=notes)

    def _is_untouched(self, submission: Submission) -> bool:
        return digest(submission.content) in self._sent

    def _is_known(self, submission: Submission, sender: Sender, *also: Role) -> bool:
        with self._workspace.reading() as tables:
            return is_known(tables, sender, submission.digest(), ("return", *also))


class OutcomeCache:
    """A file is read again only if it has changed, or if it is not in use and the session has."""

    def __init__(self) -> None:
        self.session: Hashable = None
        """Changes whenever a file's outcome could."""
        self._known: dict[Path, tuple[Hashable, Hashable, Outcome]] = {}

    def update(self, paths: list[Path], how: str, ingest: Callable[[Path], Outcome]) -> Outcomes:
        """Calls `ingest` for each file that is new and complete. Only those have `frames` and
        `notes`."""
        parts = {path: _dependencies(path) for path in paths}
        states = {path: (how, *map(signature, [path, *parts[path]])) for path in paths}
        outcomes = {p: self._known[p][2] for p in paths if self._is_current(p, states[p])}
        fresh = [path for path in paths if path not in outcomes]
        wait_until_stable(part for path in fresh if os.path.isdir(path) for part in parts[path])  # noqa: PTH112
        stable = wait_until_stable(fresh)
        for path in in_order_of_saving(stable):
            try:
                outcomes[path] = ingest(path)
            except BadFile as error:
                outcomes[path] = Outcome(refusal=refusal(path, error))
            state = how, stable[path], *states[path][2:]
            self._known[path] = state, self.session, outcomes[path]._replace(frames=0, notes=())
        for path in fresh:
            if path not in outcomes and signature(path):
                unfinished = BadFile("it is still being written.", "Wait until it is complete.")
                outcomes[path] = Outcome(refusal=refusal(path, unfinished))
        return {path: outcomes[path] for path in paths if path in outcomes}

    def _is_current(self, path: Path, state: Hashable) -> bool:
        was, session, outcome = self._known.get(path, (None, None, Outcome()))
        return was == state and (outcome == Outcome() or session == self.session)


def refusal(path: Path, error: BadFile) -> Problem:
    where, cause, remedy = map(printable, (str(path), error.cause, error.remedy))
    if isinstance(error, UnknownClass):
        remedy += "\nOnce the session has the class, this file is used without being sent again."
        return Problem("class", where, cause, remedy, error.name, error.nearest)
    kinds: dict[type, Literal["empty", "stray"]] = {MaybeUnopened: "empty", Misplaced: "stray"}
    return Problem(kinds.get(type(error), "file"), where, cause, remedy)


def _about_withdrawn(frames: int) -> tuple[str, ...]:
    left = f"Left out {counted(frames, 'frame')} whose boxes were withdrawn."
    return (f"{left} To use them after all, submit the file with --overrule.",) * bool(frames)


def _dependencies(path: Path) -> list[Path]:
    """The other files that reading it depends on."""
    if not os.path.isdir(path):  # noqa: PTH112 (never raises)
        return companions(path)
    files = RoundFolder(path).inventory()
    labels = [*files.returns, *files.in_place]
    return [*labels, *dict.fromkeys(file.parent for file in labels)]  # a new DONE changes a folder
