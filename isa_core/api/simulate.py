"""`simulate`: a session run to its end with the simulated annotator."""

from collections.abc import Callable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import NamedTuple

from exchange.errors import IsaError
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core.api.annotator import ANSWER_FILE, NO_SLIPS, Annotator, Slips
from isa_core.api.session import Session
from isa_core.api.status import Status
from isa_core.metrics import CHECK_COST, Counts
from isa_core.review.drafts import find_drafts
from isa_core.store.workspace import Workspace

_SET_UP = (
    "ask",
    "guide",
    "zone",
    "remove_zone",
    "remove_source",
    "add_class",
    "merge_class",
    "remove_class",
)
"""The decisions that label nothing."""


class Spent(NamedTuple):
    frames: int
    edits: int
    checked: int


@dataclass(frozen=True)
class Effort:
    """Cumulative effort, and label quality, at the end of a round. Shares are percentages."""

    round: int
    frames_opened: int
    edits_made: int
    opened: float
    """Frames requested, as a share of all frames."""
    edits: float
    """Edits made, as a share of all true boxes."""
    f1: float
    total: float
    """Edits plus the remaining false positives and misses, as a share of all true boxes."""
    checked: float
    """True boxes on the requested frames, at least one a frame, as a share of all true boxes."""
    work: float
    """The total, plus a quarter of those checked: looking at a box takes time too."""
    idf1: float | None
    """None where the truth has no tracks."""

    @classmethod
    def of(
        cls, round: int, frames: int, spent: Spent, left: Counts, idf1: float | None = None
    ) -> "Effort":
        """`left` counts the current labels against the truth."""
        percent = 100 / left.true_boxes
        total, checked = percent * (spent.edits + left.errors), percent * spent.checked
        return cls(
            round=round,
            frames_opened=spent.frames,
            edits_made=spent.edits,
            opened=100 * spent.frames / frames,
            edits=percent * spent.edits,
            f1=left.f1,
            total=total,
            checked=checked,
            work=total + CHECK_COST * checked,
            idf1=idf1,
        )


@dataclass(frozen=True)
class Simulation:
    tolerance: float
    rounds: list[Effort]
    """Those of this run. Round 0 is the labels before any correction."""

    @property
    def final(self) -> Effort:
        return self.rounds[-1]


def simulate(
    session: Session,
    truth: str | PathLike[str],
    tolerance: float = 0.5,
    on_round: Callable[[Effort], None] = lambda _: None,
    slips: Slips = NO_SLIPS,
) -> Simulation:
    """An interrupted run resumes, and still counts the effort of its earlier rounds."""
    annotator = Annotator(Path(truth), session.labels(), tolerance, slips)
    _refuse_human_work(Workspace(session.path))
    with session.stepping() as step:
        return Simulation(tolerance, _run_rounds(session, step, annotator, on_round))


def _refuse_human_work(workspace: Workspace) -> None:
    """Simulated answers are stored as a person's, and would overrule real ones or mix with them.
    Imported frames are never asked for, so a simulation may start from those."""
    state = workspace.state()
    found = [d.summary.rstrip(".") for d in state.decisions if d.kind not in _SET_UP]
    for key in state.reviews.keys() & state.proposals.keys():
        files = (answer.file for answer in state.reviews[key].history)
        found += [file.sent_as for file in files if file.role != "unseen"]
    if round_ := state.open_round:
        found += map(str, workspace.folder(round_.number).inventory().returns)
        found += [f"a draft of {workspace.token(k)}" for k in find_drafts(workspace, state, round_)]
    if found := sorted(work for work in found if Path(work).name != ANSWER_FILE):
        raise IsaError(
            f"{workspace.root}: it holds people's work ({found[0]}), which simulated answers would "
            "overrule or mix with. Simulate in a new session."
        )


def _run_rounds(
    session: Session,
    step: Callable[[], Status],
    annotator: Annotator,
    on_round: Callable[[Effort], None],
) -> list[Effort]:
    rounds: list[Effort] = []
    while True:
        status = step()
        finished = status.round - (status.request is not None)
        if status.refused_files or (rounds and finished == rounds[-1].round):
            stuck = (
                f"{session.path}: the simulation cannot go on. Correct or remove the files above."
            )
            raise IsaError("\n".join([*status.problems, stuck]))
        exchange = session.path / "exchange"
        requests = [coco.load(RoundFolder.of(exchange, n + 1).request) for n in range(finished)]
        opened = sum(len(request.pictures) for request in requests)
        edits, checked = (sum(map(own, requests)) for own in (annotator.edits, annotator.checked))
        spent, labels = Spent(opened, edits, checked), session.labels()
        left, idf1 = annotator.count(labels), annotator.idf1(labels)
        effort = Effort.of(finished, status.frames, spent, left, idf1)
        rounds.append(effort)
        on_round(effort)
        if status.request is None:
            return rounds
        annotator.answer(RoundFolder(status.request.parent))
