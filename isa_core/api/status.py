"""A session's state, and what to do next."""

import shlex
from collections import Counter, defaultdict
from dataclasses import astuple, dataclass, field
from itertools import zip_longest
from pathlib import Path
from typing import Literal

from exchange.words import counted
from isa_core.api.outlook import Ending, read_outlook
from isa_core.engine.select import goes_on
from isa_core.estimates import Estimate
from isa_core.review.audit import stored_forecasts
from isa_core.review.conflicts import find_conflicts
from isa_core.review.drafts import find_drafts
from isa_core.review.notices import find_notices
from isa_core.review.suspects import Suspect, read_suspects
from isa_core.store.edit_counts import edits_of
from isa_core.store.edits import Edits
from isa_core.store.records import Round
from isa_core.store.reviews import Review
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

State = Literal["new", "working", "waiting", "done"]


@dataclass(frozen=True)
class RoundStatus:
    number: int
    frames: int
    reviewed_frames: int
    edits: Edits
    estimate: Estimate | None
    """At the end of the round."""


@dataclass(frozen=True)
class AnnotatorStatus:
    name: str
    request: Path | None
    """Their request.json in the open round, until they have reviewed all of it."""
    waiting_frames: int
    reviewed_frames: int
    """Over all rounds: the frames on which their answer is the one in use."""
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
    incomplete_frames: int
    """Of those, the ones that were reviewed before a class existed, or under a former zone."""
    waiting_frames: int
    """In the open round."""
    unlabelled_frames: int = field(compare=False)
    """Not labelled by the engine yet. An export leaves them out."""
    draft_frames: int
    """Edited in the open or the last round's folder, and not ingested."""
    budget_frames: int
    target: float | None
    estimate: Estimate | None
    """While any frame is unreviewed."""
    frames_left: int | None
    """About how many are still to be reviewed, once that can be told."""
    ended_by: Ending | None
    finish: str
    """What ended it or will end it, as a sentence."""
    classes: list[str]
    rounds: list[RoundStatus]
    annotators: list[AnnotatorStatus]
    engine_running: bool
    problems: list[str]
    """Refused files, then edits that were never submitted, missing sources, skipped boxes and
    conflicts."""
    refused_files: int
    suspects: list[Suspect]
    """Reviewed frames that the rest of the work contradicts."""
    next: str


def read_status(workspace: Workspace, name: str, engine_running: bool) -> Status:
    """`name` is the session's path as the user gave it, for the commands that are suggested."""
    settings = workspace.settings()
    with workspace.reading() as tables:
        snapshot, problems, classes = SessionState.read(tables), tables.problems(), tables.classes()
        idle = snapshot.available.labels_are_current and not snapshot.open_round
        is_done = idle and not goes_on(tables, snapshot.available, settings)
        forecasts, suspects = stored_forecasts(tables), read_suspects(tables, snapshot)
    waiting = snapshot.open_round if snapshot.open_round and snapshot.open_round.published else None
    state: State = "working"
    if waiting:
        state = "waiting"
    elif is_done:
        state = "done"
    elif not snapshot.rounds and not engine_running:
        state = "new"
    frames, session = snapshot.frames, shlex.quote(name)
    # With no engine left to notice it, a late save in the last round must not go unseen.
    drafting = waiting or (snapshot.rounds[-1] if snapshot.rounds and state == "done" else None)
    drafts = len(find_drafts(workspace, snapshot, drafting)) if drafting else 0
    if waiting:
        advice = _advise_on_round(workspace, waiting, session, engine_running)
    elif state == "done" and drafts and not problems:
        edited = counted(drafts, "frame")
        advice = f"Run isa step {session} to ingest {edited} edited after the last round."
    elif state == "done":
        advice = f"Export the labels: isa export {session} -o labels.json"
    elif engine_running:
        advice = f"Wait for the engine. To see its progress: isa status {session}"
    else:
        advice = f"Run isa step {session} for one round, or isa watch {session} for them all."
    outlook = read_outlook(snapshot.available, settings, classes.names, forecasts, is_done)
    return Status(
        state=state,
        round=len(snapshot.rounds),
        request=workspace.folder(waiting.number).request if waiting else None,
        frames=frames,
        reviewed_frames=len(snapshot.reviews),
        incomplete_frames=len(snapshot.incomplete),
        waiting_frames=len(waiting.waiting) if waiting else 0,
        unlabelled_frames=snapshot.unlabelled_frames,
        draft_frames=drafts,
        budget_frames=settings.budget_frames(frames),
        target=settings.target_f1,
        estimate=outlook.estimate,
        frames_left=outlook.frames_left,
        ended_by=outlook.ended_by,
        finish=outlook.finish,
        classes=classes.current(),
        rounds=[
            _summarise(snapshot, *pair) for pair in zip_longest(snapshot.rounds, outlook.by_round)
        ],
        annotators=_by_annotator(workspace, snapshot, waiting),
        engine_running=engine_running,
        problems=[
            *(problem.message for problem in (*problems, *find_notices(workspace, snapshot))),
            *(conflict.message(workspace, session) for conflict in find_conflicts(snapshot)),
        ],
        refused_files=sum(problem.is_refusal for problem in problems),
        suspects=list(suspects.values()),
        next=advice,
    )


def edits_per_frame(status: Status) -> list[tuple[int, float]]:
    """Each round that has reviewed frames, by number, with its mean edits per frame."""
    rounds = (round_ for round_ in status.rounds if round_.reviewed_frames)
    return [(r.number, sum(astuple(r.edits)) / r.reviewed_frames) for r in rounds]


def _advise_on_round(
    workspace: Workspace, round_: Round, session: str, engine_running: bool
) -> str:
    folder, left = workspace.folder(round_.number), len(round_.waiting)
    advice = f"Correct {counted(left, 'frame')} in {folder.path}, as the README.txt there says."
    if not engine_running:
        advice += f" Then run isa step {session}."
    if left < len(round_.requests):
        command = f"isa submit {session} --partial --round {round_.number}"
        advice += f" To move on without the rest: {command}"
    return advice


def _summarise(state: SessionState, round_: Round, quality: Estimate | None) -> RoundStatus:
    reviews = list(state.reviews_in(round_).values())
    return RoundStatus(round_.number, len(round_.requests), len(reviews), _edits(reviews), quality)


def _by_annotator(
    workspace: Workspace, state: SessionState, waiting: Round | None
) -> list[AnnotatorStatus]:
    asked = [name for round_ in state.rounds for name in round_.annotators]
    left = Counter([waiting.requests[key].annotator for key in waiting.waiting] if waiting else [])
    done: dict[str | None, list[Review]] = defaultdict(list)
    for review in state.reviews.values():
        done[review.answer.annotator].append(review)
    folder = workspace.folder(waiting.number) if waiting else None
    found = []
    for name in filter(None, dict.fromkeys([*asked, *done])):
        request = folder.share(name).request if folder and name in left else None
        reviews = done[name]
        found.append(AnnotatorStatus(name, request, left[name], len(reviews), _edits(reviews)))
    return found


def _edits(reviews: list[Review]) -> Edits:
    """Imported frames cost no edits."""
    return edits_of(review for review in reviews if review.answer.file.role != "import")
