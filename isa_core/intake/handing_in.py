"""`submit`: handing in named files, or the open round's folder as it stands."""

import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from exchange.clutter import may_hold_labels
from exchange.errors import BadFile, IsaError
from exchange.parcel import Parcel
from isa_core.intake.holding import hold
from isa_core.intake.reading import UnknownClass
from isa_core.intake.scanning import HandIn, Intake
from isa_core.intake.storing import name_of
from isa_core.intake.taking import Taker
from isa_core.progress import Progress
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Round, Sender
from isa_core.store.workspace import Workspace


def hand_in(
    workspace: Workspace,
    files: Sequence[Path],
    how: Sender,
    partial: bool,
    meant: int | None,
    progress: Progress,
) -> None:
    """`how` holds for each of the files, under its own name."""
    if (how.overrules or how.empty) and not files:
        raise IsaError("Overruling, and a word on empty frames, need a file. Name it.")
    # The round is fixed first: a running engine may open the next one at any moment.
    with workspace.reading() as tables:
        round_ = Ledger.read(tables).open_round
    if meant is not None and (not round_ or round_.number != meant):
        raise IsaError(f"Round {meant} is not open any more, so nothing was handed in.")
    if not (round_ and round_.published):
        if not files:
            raise IsaError(
                f"{workspace.root}: no round is open, so there is nothing to hand in. "
                "Name a file to hand in a late fix, or see `isa status`."
            )
        round_ = None
    if round_ and not files:
        round_.check_share(how.annotator)
    intake = Intake(workspace, progress)
    refused = _take_all(workspace, files, how, progress)
    if round_ and not refused and (partial or not files):
        named = None if files else HandIn(round_.number, how.annotator, partial)
        _end_round(workspace, intake, round_, named, partial, progress)
    else:
        intake.scan()  # so that `status` shows what is held, and drops what is settled
    if refused:
        raise IsaError("\n".join(refused))


def _take_all(
    workspace: Workspace, files: Sequence[Path], how: Sender, progress: Progress
) -> list[str]:
    """A shell's `*` brings class lists and pictures along, and they are passed over."""
    taker, refused = Taker(workspace), []
    for path in [path for path in files if path.is_dir() or may_hold_labels(path.name)] or files:
        name = name_of(path, workspace)
        sender = how._replace(sent_as=name, annotator=how.annotator or _owner(workspace, name))
        try:
            parcel = Parcel.read(path)
            frames = taker.handed_in(parcel, sender).frames
            progress.say(
                f"Took in {frames} frame(s) from {path}."
                if frames
                else f"{path} holds nothing new."
            )
        except UnknownClass as error:
            if not (name.startswith("exchange/") and "/done/" in name):  # each scan tries those
                hold(workspace, parcel, sender)
            refused.append(f"{path}: {error}\nThe file is held, and goes in by itself after that.")
        except BadFile as error:
            refused.append(f"{path}: {error}")
    return refused


def _owner(workspace: Workspace, sent_as: str) -> str | None:
    """The annotator in whose folder a file is."""
    with workspace.reading() as tables:
        rounds = tables.rounds() if sent_as.startswith("exchange/") else []
    for round_ in rounds:
        for annotator in round_.annotators:
            folder = workspace.folder(round_.number).share(annotator).path
            if (workspace.root / sent_as).is_relative_to(folder):
                return annotator
    return None


def _end_round(
    workspace: Workspace,
    intake: Intake,
    round_: Round,
    named: HandIn | None,
    partial: bool,
    progress: Progress,
) -> None:
    """With an annotator named, only their folder is handed in, and the round goes on."""
    annotator = named.annotator if named else None
    folder = workspace.folder(round_.number).share(annotator)
    if not partial and not folder.request.exists():
        raise IsaError(f"{folder.request}: missing. Put it back, or have `isa step` write it anew.")
    blocking = [
        f"{path}: {cause}"
        for path, cause in intake.scan(named).items()
        if path.is_relative_to(folder.path) or path.is_relative_to(workspace.held)
    ]
    if blocking:
        advice = "The round stays open. Mend or remove the file, and submit again."
        raise IsaError("\n".join([*blocking, advice]))
    if annotator:
        return
    with workspace.writing() as tables:
        if not partial:
            tables.mark_round(round_.number, "handed_in")
        elif skipped := len(round_.frames.keys() - tables.answered()):
            message = f"Round {round_.number} ends with {skipped} frame(s) unreviewed."
            tables.mark_round(round_.number, "cut_short")
            tables.log(message)
            progress.say(message)


def set_aside(workspace: Workspace, path: Path, progress: Progress) -> Path:
    """Moves a file that is not to be used out of the way. Nothing is deleted."""
    path = path.parent.resolve() / path.name
    inside = any(home.resolve() in path.parents for home in (workspace.exchange, workspace.held))
    if not inside or not path.is_file():
        raise IsaError(f"{path}: not a file in the session's exchange/ or held/. Check the path.")
    workspace.aside.mkdir(exist_ok=True)
    names = (workspace.aside / f"{number}-{path.name[-120:]}" for number in count(1))
    target = next(name for name in names if not name.exists())
    shutil.move(path, target)
    Intake(workspace, progress).scan()
    return target
