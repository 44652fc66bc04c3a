"""Drafts: edits that are saved in a round's folder and not submitted."""

from collections.abc import Iterator
from contextlib import suppress

from exchange import returns
from exchange.boxes import Boxes
from exchange.errors import BadFile
from exchange.files import digest
from exchange.submission import Submission
from isa_core.media.clip import FrameKey
from isa_core.review.parsing import UnknownClass
from isa_core.review.storing import name_of
from isa_core.review.validation import SubmissionValidator
from isa_core.store.records import Round
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def find_drafts(workspace: Workspace, state: SessionState, round_: Round) -> dict[FrameKey, Boxes]:
    """Reads the files as they are now, so it needs no running engine."""
    drafts: dict[FrameKey, Boxes] = {}
    for validator, name, members in _saved_files(workspace, state, round_):
        for member in members:
            with suppress(BadFile):
                try:
                    listings = validator.read([member], name)
                except UnknownClass:  # drawing a box of a new class is an edit too
                    listings = validator.read([member], name, skip_unknown=True)
                    if len(listings) == 1:
                        drafts[listings[0].key] = listings[0].boxes
                drafts |= validator.drafts(listings)
    return drafts


def find_saved(workspace: Workspace, state: SessionState, round_: Round) -> set[FrameKey]:
    """The frames that an editor has saved, with or without a change."""
    saved: set[FrameKey] = set()
    for validator, name, members in _saved_files(workspace, state, round_):
        with suppress(BadFile):
            saved |= {one.key for one in validator.read(members, name, skip_unknown=True)}
    return saved


def _saved_files(
    workspace: Workspace, state: SessionState, round_: Round
) -> Iterator[tuple[SubmissionValidator, str, list[returns.Member]]]:
    """A draft may be half written, so its errors are ignored until it is submitted."""
    with workspace.reading() as tables:
        sent = tables.sent()
        ingested = {file.digest for file in tables.returns() if file.role == "return"}
    validator = SubmissionValidator(workspace, state, sent)
    for path in workspace.folder(round_.number).inventory().in_place:
        with suppress(BadFile):
            submission = Submission.read(path)
            if digest(submission.content) not in sent and submission.digest() not in ingested:
                yield validator, name_of(path, workspace), returns.parse(submission).members
