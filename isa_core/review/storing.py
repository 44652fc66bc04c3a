"""Storing a file's annotations once, with a copy of the file; and holding a file for later."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exchange import returns
from exchange.errors import BadFile
from exchange.files import write_whole
from exchange.names import find_token
from exchange.submission import Submission
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.review.reading import round_in
from isa_core.review.revisions import relate
from isa_core.review.validation import Validated
from isa_core.store.edits import EXACT, unchanged
from isa_core.store.history import History
from isa_core.store.labels import store_ids
from isa_core.store.records import ACCEPTANCES, Decision, FrameAnnotations, Return, Role, Sender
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


class Stored(NamedTuple):
    frames: int = 0
    """How many were new."""
    notes: tuple[str, ...] = ()
    """What was taken from an edited export, as sentences."""


def is_known(tables: Tables, sender: Sender, digest: str, roles: tuple[Role, ...]) -> bool:
    """True for a copy of an ingested file. False for a file that was put back to its own earlier
    content, for a copy of one whose next version came under another name, and for one that answers
    a later round just as an earlier one was answered."""
    if sender.overrules or sender.empty:
        return False
    versions = [file for file in tables.versions(sender.sent_as) if file.role not in ACCEPTANCES]
    if versions:
        return versions[-1].digest == digest and versions[-1].role in roles
    if not any(file.role == roles[0] for file in tables.copies(digest)):
        return False
    newest = {key: number for number, key in sorted(tables.answers_in(digest).items())}
    again = (r for r in tables.requests(newest).values() if r.round == round_in(sender.sent_as))
    return not (any(r.after_answer >= newest[r.key] for r in again) or tables.was_revised(digest))


def store(
    workspace: Workspace, submission: Submission, sender: Sender, role: Role, result: Validated
) -> Stored:
    """Safe beside a running engine: one short transaction."""
    digest, contexts = submission.digest(), result.contexts
    with workspace.writing() as tables:
        if role in ("return", "part") and is_known(tables, sender, digest, (role,)):
            return Stored()
        changed, revised = _changed(tables, sender, role, result)
        if not changed and role != "return":  # a return is noted, so that it is not read again
            return Stored()
        file = Return(
            sender.sent_as, digest, _copy_name(submission, digest), sender.overrules, role
        )
        workspace.returns.mkdir(exist_ok=True)
        write_whole(workspace.returns / file.copy, submission.content)
        may_revise = changed and role in ("return", "part") and not sender.overrules
        is_copy, first = bool(tables.copies(digest)), tables.newest_answer() + 1
        relations = (
            relate(tables, result.annotations, contexts, sender, is_copy) if may_revise else {}
        )
        tables.add_return(file, changed, contexts, relations, result.skipped)
        frames = len({key for key, _ in changed})
        message = f"Ingested {counted(frames, 'frame')} from {sender.sent_as}"
        if role == "unseen":
            message += ", with nothing saved or ticked"
        if people := sorted({annotator for _, annotator in changed if annotator}):
            message += f", by {', '.join(people)}"
        if revised:
            message += f". It differs from its earlier version on {revised}; both are in returns/"
        tables.log(f"{message}.")
        shown = {n: contexts[key].request for n, (key, _) in enumerate(changed, first)}
        fixes = {n: request.key for n, request in shown.items() if request and not request.round}
        notes = _record_fixes(workspace, tables, sender.sent_as, fixes, result.regroupings)
    return Stored(frames, notes)


def _record_fixes(
    workspace: Workspace,
    tables: Tables,
    name: str,
    fixes: Mapping[int, FrameKey],
    regroupings: Sequence[Decision],
) -> tuple[str, ...]:
    """As decisions, so that they can be undone. `fixes` are by the numbers of their answers."""
    known = (
        {(d.clip, _ids(d)) for d in tables.amendments().of_kind("identify")} if regroupings else ()
    )
    decisions = [d for d in regroupings if (d.clip, _ids(d)) not in known]
    if keys := sorted(set(fixes.values())):
        summary = (
            f"Took fixes to {counted(len(keys), 'frame')} from {name}: {workspace.name_runs(keys)}."
        )
        decisions.append(Decision("fix", summary, answers=list(fixes)))
    for decision in decisions:
        tables.add_decision(decision, None)
        tables.log(decision.summary)
    if regroupings:
        store_ids(tables, {decision.clip for decision in regroupings})
    return tuple(decision.summary for decision in decisions)


def _ids(decision: Decision) -> bytes:
    return decision.boxes.track.tobytes() + decision.boxes.xyxy.tobytes()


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
    tables: Tables, sender: Sender, role: Role, result: Validated
) -> tuple[FrameAnnotations, int]:
    """Of a file that was saved again, only the frames that changed. Also counts those."""
    annotations, shown = (
        result.annotations,
        {k: c.request for k, c in result.contexts.items() if c.request},
    )
    if sender.overrules:
        return annotations, 0
    if role in ACCEPTANCES:  # an answer may have come in meanwhile
        answered = tables.cached(History.read).answered
        return {e: b for e, b in annotations.items() if shown[e[0]].number not in answered}, 0
    earlier = {
        (key, answer.annotator): answer
        for key, past in tables.answers(sender.sent_as, proposals=role == "proposals").items()
        for answer in past
        if key not in shown or answer.number > shown[key].after_answer
    }
    changed = {
        entry: boxes
        for entry, boxes in annotations.items()
        if entry not in earlier
        or earlier[entry].skipped != result.skipped.get(entry, {})
        or not unchanged(earlier[entry].boxes, boxes, EXACT)
        or (earlier[entry].boxes.attributes.any() and not boxes.attributes.any())
    }
    return changed, len(changed.keys() & earlier.keys())
