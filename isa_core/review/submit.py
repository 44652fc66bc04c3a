"""`submit`: submitting named files, or the open round's folder as it stands."""

from collections.abc import Sequence
from pathlib import Path

from exchange.clutter import is_label_file
from exchange.errors import BadFile, IsaError
from exchange.submission import Submission
from exchange.words import counted
from isa_core.progress import Progress
from isa_core.review.accepting import NeedsConfirmation, find_unconfirmed
from isa_core.review.inbox import Inbox, RoundSubmission, blocks
from isa_core.review.ingest import Ingester
from isa_core.review.parsing import UnknownClass
from isa_core.review.revisions import in_order_of_saving
from isa_core.review.storing import hold, name_of
from isa_core.review.validation import Untouched
from isa_core.store.records import Round, Sender
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def submit(
    workspace: Workspace,
    files: Sequence[Path],
    how: Sender,
    partial: bool,
    round_number: int | None,
    confirmed: bool,
    progress: Progress,
) -> None:
    """`how` applies to each of the files, under its own name."""
    if (how.overrules or how.empty) and not files:
        raise IsaError("--overrule and --empty need a file. Name it.")
    # The round is fixed first: a running engine may open the next one at any moment.
    state = workspace.state()
    round_ = state.open_round if state.open_round and state.open_round.published else None
    if round_number is not None and (not round_ or round_.number != round_number):
        is_over = round_number < len(state.rounds) + (not state.open_round)
        why = "it is over" if is_over else "not yet"
        now = f"Round {round_.number} is." if round_ else "See `isa status`."
        raise IsaError(f"Round {round_number} is not open ({why}), so nothing was submitted. {now}")
    if not round_ and not files:
        raise IsaError(
            f"{workspace.root}: no round is open, so there is nothing to submit. "
            "Name a file to submit a late fix, or see `isa status`."
        )
    if state.rounds:
        how = how._replace(annotator=state.rounds[-1].spelling(how.annotator))
    if round_ and not files:
        round_.check_share(how.annotator)
    inbox = Inbox(workspace, progress)
    refused = _ingest_all(workspace, files, how, confirmed, progress)
    if round_ and not refused and (partial or not files):
        named = None if files else RoundSubmission(round_.number, how.annotator, partial, confirmed)
        _end_round(workspace, inbox, round_, named, partial, progress)
    else:
        inbox.scan()  # so that `status` shows what is held, and drops what is settled
    if refused:
        raise IsaError("\n".join(refused))


def _ingest_all(
    workspace: Workspace, files: Sequence[Path], how: Sender, confirmed: bool, progress: Progress
) -> list[str]:
    """A shell's `*` brings class lists, images and untouched files along, which are skipped."""
    ingester, refused, untouched = Ingester(workspace), [], []
    paths = [path for path in files if path.is_dir() or is_label_file(path)] or files
    paths = [path for path in paths if not _is_empty_folder(path)] or paths
    rounds = workspace.state().rounds
    for path in in_order_of_saving(paths):
        name = name_of(path, workspace)
        sender = how._replace(
            sent_as=name, annotator=how.annotator or _owner(workspace, rounds, name)
        )
        try:
            submission = Submission.read(path)
            outcome = ingester.submitted(submission, sender, confirmed)
            if outcome.frames:
                progress.say(f"Ingested {counted(outcome.frames, 'frame')} from {path}.")
            for note in outcome.notes or [f"{path} holds nothing new."] * (not outcome.frames):
                progress.say(note)
        except UnknownClass as error:
            if not (name.startswith("exchange/") and "/done/" in name):  # each scan tries those
                hold(workspace, submission, sender)
            refused.append(f"{path}: {error}\nThe file is held, and will then be ingested.")
        except Untouched as error:
            untouched.append(f"{path}: {error}")
        except BadFile as error:
            refused.append(f"{path}: {error}")
    if untouched and len(untouched) < len(paths):
        progress.say(f"Skipped {counted(len(untouched), 'file')} that nobody has saved.")
        return refused
    return refused + untouched[:1]


def _is_empty_folder(path: Path) -> bool:
    return path.is_dir() and not any(path.glob("*"))


def _owner(workspace: Workspace, rounds: list[Round], sent_as: str) -> str | None:
    """The annotator in whose folder a file is."""
    for round_ in rounds if sent_as.startswith("exchange/") else ():
        for annotator in round_.annotators:
            folder = workspace.folder(round_.number).share(annotator).path
            if (workspace.root / sent_as).is_relative_to(folder):
                return annotator
    return None


def _end_round(
    workspace: Workspace,
    inbox: Inbox,
    round_: Round,
    named: RoundSubmission | None,
    partial: bool,
    progress: Progress,
) -> None:
    """With an annotator named, only their folder is submitted, and the round goes on."""
    annotator = named.annotator if named else None
    folder = workspace.folder(round_.number).share(annotator)
    if not partial and not folder.request.exists():
        raise IsaError(f"{folder.request}: missing. Put it back, or have `isa step` write it anew.")

    def scan(submit: RoundSubmission | None) -> None:
        refused = inbox.scan(submit)
        if paths := [path for path in refused if blocks(workspace, path, round_, annotator)]:
            advice = "The round stays open. Fix or remove the file, and submit again."
            raise IsaError("\n".join([*(f"{path}: {refused[path]}" for path in paths), advice]))

    if named and not (partial or named.confirmed):
        scan(None)
        if reasons := find_unconfirmed(workspace, round_, annotator).reasons(workspace):
            raise NeedsConfirmation("\n".join(reasons), round_.number)
    scan(named)
    if annotator:
        return
    with workspace.writing() as tables:
        if not partial:
            tables.mark_round(round_.number, "handed_in")
        elif skipped := len(SessionState.read(tables).rounds[round_.number - 1].waiting):
            message = f"Round {round_.number} ends with {counted(skipped, 'frame')} unreviewed."
            tables.mark_round(round_.number, "cut_short")
            tables.log(message)
            progress.say(message)
