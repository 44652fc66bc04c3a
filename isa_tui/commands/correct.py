"""The commands that run rounds and take corrections."""

import shlex
import sys
from pathlib import Path
from typing import Any

import click

from isa_core import NeedsConfirmation, Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.command()
@options.session
@options.cluster
def step(session: Path, cluster: str | None) -> None:
    """Ingest corrections, retrain, and write the next request.

    With no new corrections it changes nothing. Exits 1 if it refused a file.
    """
    status = Session(session, reporter(), cluster=cluster).step()
    reports.print_next_step(status)
    if status.refused_files:
        raise SystemExit(1)


@click.command()
@options.session
@options.cluster
def watch(session: Path, cluster: str | None) -> None:
    """Run a step whenever corrections arrive, until done."""
    opened = Session(session, reporter(), cluster=cluster)
    for status in opened.watch():
        reports.print_next_step(status)
    if opened.engine.activity().state == "stopped":
        inform("Stopped by `isa stop`. Nothing is lost: run the same command to resume.")


@click.command()
@options.session
def start(session: Path) -> None:
    """Run `watch` in the background, detached from this terminal."""
    started, name = Session(session).engine.start(), shlex.quote(str(session))
    inform("Started the engine." if started else "An engine is running already.")
    inform(f"Next: watch it with isa {name}, or end it with isa stop {name}.")


@click.command()
@options.session
def stop(session: Path) -> None:
    """Stop the session's engine.

    It does not matter how the engine was started. No correction is lost.
    """
    stopped = Session(session).engine.stop()
    inform("Stopped the engine." if stopped else "No engine is running.")
    inform(f"Next: isa start {shlex.quote(str(session))} resumes from here.")


@click.command()
@options.session
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.PATH)
@click.option("--partial", is_flag=True, help="End the round without its unreviewed frames.")
@options.overrule
@click.option("--annotator", metavar="NAME", help="Who made FILE, or whose folder to submit.")
@click.option("--round", type=click.IntRange(1), metavar="N", help="Refuse unless round N is open.")
@click.option("-y", "--yes", is_flag=True, help="Accept proposals with no sign of review.")
@options.empty
def submit(session: Path, files: tuple[Path, ...], **how: Any) -> None:
    """Submit corrected files, or the open round's folder as it is.

    A FILE may be a zip or a folder. With no FILE, edits made in the round's folder count, and
    untouched frames are accepted as proposed. With --partial, untouched frames stay unreviewed.
    A FILE may also be an export that was edited: the frames that were changed become reviewed.
    """
    if not files and (how["overrule"] or how["empty"]):
        raise click.UsageError("--overrule and --empty need a FILE.")
    opened = Session(session, reporter())
    try:
        found = opened.submit(files, **how)
    except NeedsConfirmation as unconfirmed:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        inform(unconfirmed.cause)
        click.confirm(f"Accept the proposals of round {unconfirmed.round}?", abort=True, err=True)
        how.update(round=unconfirmed.round, yes=True)
        found = opened.submit(files, **how)
    reports.print_next_step(found)


@click.command()
@options.session
@options.cluster
def finish(session: Path, cluster: str | None) -> None:
    """End the session now, with every label up to date.

    To go on later, raise `budget` or `target` in isa.toml and run `isa step`.
    """
    reports.print_next_step(Session(session, reporter(), cluster=cluster).finish())


@click.command()
@options.session
@click.option(
    "-o", "--output", type=options.PATH, help="The zip to write.  [default: SESSION-round-N.zip]"
)
@click.option("--annotator", metavar="NAME", help="Pack only this annotator's folder.")
@options.force
def pack(session: Path, output: Path | None, annotator: str | None, force: bool) -> None:
    """Zip the open round for someone without access to the server."""
    packed = Session(session, reporter()).pack(output, annotator=annotator, force=force)
    print_result(packed)
    inform(f"Next: send it. When a file comes back: isa submit {shlex.quote(str(session))} FILE")
