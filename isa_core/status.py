"""Where a session is, and what to do next."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from exchange.errors import BadFile
from exchange.returns import read_content
from isa_core.rounds.edits import Edits, count_edits, edited
from isa_core.rounds.ledger import Ledger
from isa_core.rounds.reading import read_return
from isa_core.store.records import Round
from isa_core.store.workspace import Workspace

State = Literal["new", "working", "waiting", "done"]


@dataclass(frozen=True)
class RoundStatus:
    number: int
    frames: int
    reviewed_frames: int
    edits: Edits


@dataclass(frozen=True)
class Status:
    state: State
    round: int
    """The latest round's number, or 0 before the first."""
    request: Path | None
    """The open round's request.json."""
    frames: int
    reviewed_frames: int
    draft_frames: int
    """Edited in the open round's request.json, and not handed in."""
    budget_frames: int
    classes: list[str]
    rounds: list[RoundStatus]
    engine_running: bool
    problems: list[str]
    """Files that were refused, and then the conflicts."""
    refused_files: int
    next: str


def read_status(workspace: Workspace, name: str, engine_running: bool) -> Status:
    """`name` is the session's path as the user gave it, for the commands that are suggested."""
    settings = workspace.settings()
    with workspace.reading() as tables:
        ledger, refused = Ledger.read(tables), tables.problems()
    waiting = ledger.open_round if ledger.open_round and ledger.open_round.published else None
    state: State = "working"
    if waiting:
        state = "waiting"
    elif not ledger.rounds and not engine_running:
        state = "new"
    elif ledger.labels_are_current and not ledger.open_round:
        state = "working" if ledger.next_frames(workspace.clips, settings) else "done"
    frames, session = sum(map(len, workspace.clips)), shlex.quote(name)
    if waiting:
        advice = _advise_on_round(workspace, ledger, waiting, session, engine_running)
    elif state == "done":
        advice = f"Export the labels: isa export {session} -o labels.json"
    elif engine_running:
        advice = f"Wait for the engine, which is at work. To look in: isa status {session}"
    else:
        advice = f"Run isa step {session} for one round, or isa watch {session} for them all."
    return Status(
        state=state,
        round=len(ledger.rounds),
        request=workspace.folder(waiting.number).request if waiting else None,
        frames=frames,
        reviewed_frames=len(ledger.reviews),
        draft_frames=_count_drafts(workspace, ledger, waiting) if waiting else 0,
        budget_frames=settings.budget_frames(frames),
        classes=workspace.classes,
        rounds=[_summarise(round_, ledger) for round_ in ledger.rounds],
        engine_running=engine_running,
        problems=[*refused, *_conflicts(workspace, ledger, session)],
        refused_files=len(refused),
        next=advice,
    )


def _advise_on_round(
    workspace: Workspace, ledger: Ledger, round_: Round, session: str, engine_running: bool
) -> str:
    folder, left = workspace.folder(round_.number), len(ledger.unreviewed(round_))
    advice = (
        f"Correct {left} frame(s) in {folder.path}. Put your editor's COCO export in done/ "
        f"there, or edit request.json and run isa submit {session}."
    )
    if not engine_running:
        advice += f" Then run isa step {session}."
    if left < len(round_.frames):
        advice += f" To move on without them: isa submit {session} --partial"
    return advice


def _summarise(round_: Round, ledger: Ledger) -> RoundStatus:
    reviews = [ledger.reviews[key] for key in round_.frames if key in ledger.reviews]
    edits = sum((count_edits(review.proposed, review.boxes) for review in reviews), Edits())
    return RoundStatus(round_.number, len(round_.frames), len(reviews), edits)


def _count_drafts(workspace: Workspace, ledger: Ledger, round_: Round) -> int:
    request = workspace.folder(round_.number).request
    try:
        frames = read_return(read_content(request), workspace, ledger.proposals)
    except BadFile:  # a draft may be caught in mid-save, and is judged when it is handed in
        return 0
    return len(edited(frames, ledger.proposals).keys() & ledger.unreviewed(round_))


def _conflicts(workspace: Workspace, ledger: Ledger, session: str) -> list[str]:
    """One message for each pair of files that disagree."""
    disputed: dict[tuple, list[str]] = {}
    for key, review in sorted(ledger.reviews.items()):
        for rival in review.rivals:
            disputed.setdefault((review.answer.file, rival.file), []).append(workspace.token(key))
    return [
        f"Conflict on {', '.join(tokens)}: {used.sent_as} and {other.sent_as} edit the boxes "
        f"differently. The first is used for now. Both are kept, as {workspace.returns / used.copy}"
        f" and {workspace.returns / other.copy}. Settle it by naming the right one: "
        f"isa submit {session} FILE --overrule"
        for (used, other), tokens in disputed.items()
    ]
