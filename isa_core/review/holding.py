"""Submitted files that wait for a class. A copy is kept, so that they need not be sent again."""

from pathlib import Path, PurePosixPath

from exchange import returns
from exchange.errors import BadFile
from exchange.files import write_whole
from exchange.names import find_token
from exchange.submission import Submission
from isa_core.review.storing import copy_name
from isa_core.store.records import FrameAnnotations, Sender
from isa_core.store.workspace import Workspace


def hold(workspace: Workspace, submission: Submission, sender: Sender) -> Path:
    copy = workspace.held / copy_name(submission, submission.digest())
    with workspace.writing() as tables:
        workspace.held.mkdir(exist_ok=True)
        write_whole(copy, submission.content)
        tables.hold(copy.name, sender)
    return copy


def read_held(copy: Path, sender: Sender) -> Submission:
    return Submission(PurePosixPath(sender.sent_as).name, Submission.read(copy).content)


def release(workspace: Workspace, copy: Path) -> None:
    with workspace.writing() as tables:
        tables.release(copy.name)
    copy.unlink(missing_ok=True)


def release_mended(workspace: Workspace, sent_as: str, taken: FrameAnnotations) -> None:
    """Lets go of earlier versions of a file that went in, if it covers all of their frames."""
    with workspace.reading() as tables:
        held = {name: by for name, by in tables.held().items() if by.sent_as == sent_as}
    tokens = {workspace.token(key) for key, _ in taken}
    for name, sender in held.items():
        try:
            members = returns.parse(read_held(workspace.held / name, sender)).members
        except BadFile:
            continue
        if all(find_token(p.file_name, tokens) for m in members for p in m.document.pictures):
            release(workspace, workspace.held / name)
