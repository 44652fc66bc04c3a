"""Storing a file's annotations once, with a copy of the file; and holding a file for later."""

import re
from contextlib import suppress
from pathlib import Path, PurePosixPath

from exchange import returns
from exchange.errors import BadFile
from exchange.files import write_whole
from exchange.names import find_token
from exchange.submission import Submission
from exchange.words import counted
from isa_core.review.revisions import relate
from isa_core.store.edits import EXACT, unchanged
from isa_core.store.records import ACCEPTANCES, FrameAnnotations, Return, Role, Sender, Skipped
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace


def name_of(path: Path, workspace: Workspace) -> str:
    """The same for a file in the session wherever the session is moved to."""
    path = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    inside = path.is_relative_to(workspace.root)
    return printable(path.relative_to(workspace.root).as_posix() if inside else str(path))


def printable(text: str) -> str:
    """A file's name need not be valid Unicode, and SQLite's text must be."""
    return text.encode(errors="backslashreplace").decode()


def _copy_name(submission: Submission, digest: str) -> str:
    return f"{digest[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', submission.name)[-120:]}"


def is_known(tables: Tables, sender: Sender, digest: str, roles: tuple[Role, ...]) -> bool:
    """True for a copy of an ingested file. False for a file that was put back to its own earlier
    content, and for a copy of one whose next version came under another name."""
    if sender.overrules or sender.empty:
        return False
    versions = [file for file in tables.versions(sender.sent_as) if file.role not in ACCEPTANCES]
    if versions:
        return versions[-1].digest == digest and versions[-1].role in roles
    copies = any(file.role == roles[0] for file in tables.copies(digest))
    return copies and not tables.was_revised(digest)


def store(
    workspace: Workspace,
    submission: Submission,
    sender: Sender,
    role: Role,
    annotations: FrameAnnotations,
    skipped: Skipped,
) -> int:
    """Safe beside a running engine: one short transaction. Returns how many frames were new."""
    digest = submission.digest()
    with workspace.writing() as tables:
        if role in ("return", "part") and is_known(tables, sender, digest, (role,)):
            return 0
        changed, revised = _changed(tables, sender, role, annotations, skipped)
        if not changed and role != "return":  # a return is noted, so that it is not read again
            return 0
        file = Return(
            sender.sent_as, digest, _copy_name(submission, digest), sender.overrules, role
        )
        workspace.returns.mkdir(exist_ok=True)
        write_whole(workspace.returns / file.copy, submission.content)
        may_revise = changed and role in ("return", "part") and not sender.overrules
        is_copy = bool(tables.copies(digest))
        relations = relate(tables, annotations, sender, is_copy) if may_revise else {}
        tables.add_return(file, changed, relations, skipped)
        frames = len({key for key, _ in changed})
        message = f"Ingested {counted(frames, 'frame')} from {sender.sent_as}"
        if role == "unseen":
            message += ", with nothing saved or ticked"
        if people := sorted({annotator for _, annotator in changed if annotator}):
            message += f", by {', '.join(people)}"
        if revised:
            message += f". It differs from its earlier version on {revised}; both are in returns/"
        tables.log(f"{message}.")
    return frames


def hold(workspace: Workspace, submission: Submission, sender: Sender) -> None:
    """Keeps a copy of a file with an unknown class, so that it need not be submitted again."""
    copy = workspace.held / _copy_name(submission, submission.digest())
    with workspace.writing() as tables:
        workspace.held.mkdir(exist_ok=True)
        write_whole(copy, submission.content)
        tables.hold(copy.name, sender)


def read_held(copy: Path, sender: Sender) -> Submission:
    return Submission(PurePosixPath(sender.sent_as).name, Submission.read(copy).content)


def release(workspace: Workspace, copy: Path) -> None:
    with workspace.writing() as tables:
        tables.release(copy.name)
    copy.unlink(missing_ok=True)


def release_superseded(workspace: Workspace, sent_as: str, ingested: FrameAnnotations) -> None:
    """Releases the held versions of an ingested file, if it covers all of their frames."""
    with workspace.reading() as tables:
        held = {name: by for name, by in tables.held().items() if by.sent_as == sent_as}
    tokens = {workspace.token(key) for key, _ in ingested}
    for name, sender in held.items():
        with suppress(BadFile):
            members = returns.parse(read_held(workspace.held / name, sender)).members
            if all(find_token(p.file_name, tokens) for m in members for p in m.document.pictures):
                release(workspace, workspace.held / name)


def _changed(
    tables: Tables, sender: Sender, role: Role, annotations: FrameAnnotations, skipped: Skipped
) -> tuple[FrameAnnotations, int]:
    """Of a file that was saved again, only the frames that changed. Also counts those."""
    if sender.overrules:
        return annotations, 0
    if role in ACCEPTANCES:  # an answer may have come in meanwhile
        answered = tables.answered()
        return {entry: b for entry, b in annotations.items() if entry[0] not in answered}, 0
    histories = tables.answers(sender.sent_as, proposals=role == "proposals")
    earlier = {(key, a.annotator): a for key, past in histories.items() for a in past}
    changed = {
        entry: boxes
        for entry, boxes in annotations.items()
        if entry not in earlier
        or earlier[entry].skipped != skipped.get(entry, {})
        or not unchanged(earlier[entry].boxes, boxes, EXACT)
    }
    return changed, len(changed.keys() & earlier.keys())
