"""Putting what a file says into the database, once, beside a copy of the file."""

import re
from pathlib import Path

from exchange.files import write_whole
from exchange.submission import Submission
from exchange.words import counted
from isa_core.review.revisions import relate
from isa_core.store.edit_counts import marks_for
from isa_core.store.edits import EXACT, unchanged
from isa_core.store.records import (
    ACCEPTANCES,
    FrameAnnotations,
    Relations,
    Return,
    Role,
    Sender,
    Skipped,
)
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


def copy_name(submission: Submission, digest: str) -> str:
    return f"{digest[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', submission.name)[-120:]}"


def is_known(tables: Tables, sender: Sender, digest: str, roles: tuple[Role, ...]) -> bool:
    """A copy of a known file is no news. A file put back to its own earlier content is, and so
    is a copy of one whose next version came under another name."""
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
    skipped: Skipped | None = None,
) -> int:
    """Safe beside a running engine: one short transaction. Returns how many frames were news."""
    digest = submission.digest()
    with workspace.writing() as tables:
        if role in ("return", "part") and is_known(tables, sender, digest, (role,)):
            return 0
        news, revised = _news(tables, sender, role, annotations, skipped or {})
        if not news and role != "return":  # a return is noted, so that it is not read again
            return 0
        file = Return(sender.sent_as, digest, copy_name(submission, digest), sender.overrules, role)
        workspace.returns.mkdir(exist_ok=True)
        write_whole(workspace.returns / file.copy, submission.content)
        relations: Relations = {}
        if news and role in ("return", "part") and not sender.overrules:
            relations = relate(tables, annotations, sender, bool(tables.copies(digest)))
        tables.add_return(file, news, marks_for, relations, skipped or {})
        frames = len({key for key, _ in news})
        message = f"Ingested {counted(frames, 'frame')} from {sender.sent_as}"
        if role == "unseen":
            message += ", with nothing saved or ticked"
        if people := sorted({annotator for _, annotator in news if annotator}):
            message += f", by {', '.join(people)}"
        if revised:
            message += f". It differs from its earlier version on {revised}; both are in returns/"
        tables.log(f"{message}.")
    return frames


def _news(
    tables: Tables, sender: Sender, role: Role, annotations: FrameAnnotations, skipped: Skipped
) -> tuple[FrameAnnotations, int]:
    """Of a file that was saved again, only the frames that changed. Also counts those."""
    if sender.overrules:
        return annotations, 0
    if role in ACCEPTANCES:  # an answer may have come in meanwhile
        answered = tables.answered()
        return {said: b for said, b in annotations.items() if said[0] not in answered}, 0
    histories = tables.answers(sender.sent_as, proposals=role == "proposals")
    earlier = {(key, a.annotator): a for key, past in histories.items() for a in past}
    news = {
        said: boxes
        for said, boxes in annotations.items()
        if said not in earlier
        or earlier[said].skipped != skipped.get(said, {})
        or not unchanged(earlier[said].boxes, boxes, EXACT)
    }
    return news, len(news.keys() & earlier.keys())
