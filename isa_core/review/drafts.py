"""What is saved in a round's folder, and not submitted."""

import contextlib
from collections.abc import Iterator

from exchange import returns
from exchange.boxes import Boxes
from exchange.errors import BadFile
from exchange.files import digest
from exchange.submission import Submission
from isa_core.media.clip import FrameKey
from isa_core.review.validation import SubmissionValidator
from isa_core.store.records import Round
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def find_drafts(workspace: Workspace, state: SessionState, round_: Round) -> dict[FrameKey, Boxes]:
    """As the files are now, with or without an engine running."""
    drafts: dict[FrameKey, Boxes] = {}
    for judge, submission in _saved_files(workspace, state, round_):
        with contextlib.suppress(BadFile):
            drafts |= judge.drafts(returns.parse(submission).members)
    return drafts


def find_saved(workspace: Workspace, state: SessionState, round_: Round) -> set[FrameKey]:
    """The frames that an editor has saved, with or without a change."""
    saved: set[FrameKey] = set()
    for judge, submission in _saved_files(workspace, state, round_):
        with contextlib.suppress(BadFile):
            saved |= judge.frames_in(submission)
    return saved


def _saved_files(
    workspace: Workspace, state: SessionState, round_: Round
) -> Iterator[tuple[SubmissionValidator, Submission]]:
    """A draft may be caught in mid-save, so its faults are none until it is submitted."""
    with workspace.reading() as tables:
        sent = tables.sent()
        ingested = {file.digest for file in tables.returns() if file.role == "return"}
    judge = SubmissionValidator(workspace, state, sent)
    for path in workspace.folder(round_.number).inventory().in_place:
        try:
            submission = Submission.read(path)
        except BadFile:
            continue
        if digest(submission.content) not in sent and submission.digest() not in ingested:
            yield judge, submission
