"""`submit`: handing in named files, or the open round's folder as it stands."""

from collections.abc import Sequence
from pathlib import Path

from exchange.errors import BadFile, IsaError
from isa_core.progress import Progress
from isa_core.rounds.intake import Intake
from isa_core.rounds.ledger import Ledger
from isa_core.store.records import Round
from isa_core.store.workspace import Workspace


def hand_in(
    workspace: Workspace, files: Sequence[Path], partial: bool, overrule: bool, progress: Progress
) -> None:
    if overrule and not files:
        raise IsaError("Overruling needs the file whose boxes are to stand. Name it.")
    intake = Intake(workspace, progress)
    # The round is fixed first: a running engine may open the next one at any moment.
    with workspace.reading() as tables:
        round_ = Ledger.read(tables).open_round
    if not (round_ and round_.published):
        if not files:
            raise IsaError(
                f"{workspace.root}: no round is open, so there is nothing to hand in. "
                "Name a file to hand in a late fix, or see `isa status`."
            )
        round_ = None
    _take_all(intake, files, overrule, progress)
    if round_ and (partial or not files):
        _end_round(workspace, intake, round_, not files, partial, progress)


def _take_all(intake: Intake, files: Sequence[Path], overrule: bool, progress: Progress) -> None:
    refused = []
    for path in files:
        try:
            if not intake.take(path, overrule):
                progress.say(f"{path} was taken in before.")
        except BadFile as error:
            refused.append(f"{path}: {error}")
    if refused:
        raise IsaError("\n".join(refused))


def _end_round(
    workspace: Workspace,
    intake: Intake,
    round_: Round,
    with_drafts: bool,
    partial: bool,
    progress: Progress,
) -> None:
    folder = workspace.folder(round_.number)
    if not partial and not folder.request.exists():
        raise IsaError(f"{folder.request}: missing. Put it back, or have `isa step` write it anew.")
    refused = intake.scan(round_.number if with_drafts else None, partial)
    if blocking := [message for message in refused if message.startswith(str(folder.path))]:
        advice = "The round stays open. Mend or remove the file, and submit again."
        raise IsaError("\n".join([*blocking, advice]))
    with workspace.writing() as tables:
        if not partial:
            tables.mark_round(round_.number, "handed_in")
        elif skipped := len(Ledger.read(tables).unreviewed(round_)):
            message = f"Round {round_.number} ends with {skipped} frame(s) unreviewed."
            tables.mark_round(round_.number, "cut_short")
            tables.log(message)
            progress.say(message)
