"""The commands that take a session from footage to labels."""

import shlex
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from isa_core import NeedsConfirmation, Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


@click.command()
@options.session
@options.sources
@options.new_session
@click.option("--start", is_flag=True, help="Then start the engine in the background.")
def init(
    session: Path, sources: tuple[Path, ...], classes: str | None, start: bool, **settings: Any
) -> None:
    """Make a session from videos, or folders of videos or frames."""
    options.need_classes(classes, settings["model"])
    made = Session.create(session, sources, classes, progress=reporter(), **options.given(settings))
    if start:
        made.engine.start()
    reports.say_what_next(made.status())


@click.command()
@options.session
@options.sources
@options.folders
def add(session: Path, sources: tuple[Path, ...], **how: Any) -> None:
    """Put more videos or images into a session, also while it runs.

    Name a folder that it has already to add the images that are new in it.
    """
    reports.say_what_next(Session(session, reporter()).add(sources, **how))


@click.command()
@options.session
@options.cluster
def step(session: Path, cluster: str | None) -> None:
    """Ingest corrections, retrain, and write the next request.

    With nothing new it changes nothing. Exits 1 if it refused a file.
    """
    status = Session(session, reporter(), cluster=cluster).step()
    reports.say_what_next(status)
    if status.refused_files:
        raise SystemExit(1)


@click.command()
@options.session
@options.cluster
def watch(session: Path, cluster: str | None) -> None:
    """Step whenever corrections arrive, until the session is done."""
    opened = Session(session, reporter(), cluster=cluster)
    for status in opened.watch():
        reports.say_what_next(status)
    if opened.engine.activity().state == "stopped":
        say("Stopped by `isa stop`. Nothing is lost: run the same command to go on.")


@click.command()
@options.session
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.PATH)
@click.option("--partial", is_flag=True, help="End the round without its unreviewed frames.")
@click.option("--overrule", is_flag=True, help="Settle a conflict in favour of FILE.")
@click.option(
    "--annotator", metavar="NAME", help="Who made FILE. With no FILE, submit only their folder."
)
@click.option(
    "--round", type=click.IntRange(1), metavar="N", help="Refuse unless round N is the open one."
)
@click.option(
    "-y", "--yes", is_flag=True, help="Accept proposals even if nothing was saved or ticked."
)
@options.empty
def submit(session: Path, files: tuple[Path, ...], **how: Any) -> None:
    """Submit an editor's files, or the open round's folder as it stands.

    A FILE may be a zip or a folder. With no FILE, edits made in the round's folder count, and
    untouched frames are accepted as proposed. With --partial, untouched frames stay unreviewed.
    """
    if not files and (how["overrule"] or how["empty"]):
        raise click.UsageError("--overrule and --empty need the FILE that they are about.")
    opened = Session(session, reporter())
    try:
        found = opened.submit(files, **how)
    except NeedsConfirmation as doubt:
        if not (sys.stdin.isatty() and sys.stderr.isatty()):
            raise
        say(doubt.cause)
        click.confirm(f"Accept the proposals of round {doubt.round}?", abort=True, err=True)
        how.update(round=doubt.round, yes=True)
        found = opened.submit(files, **how)
    reports.say_what_next(found)


@click.command()
@options.session
@options.as_json
def status(session: Path, as_json: bool) -> None:
    """Show where the session is and what to do next."""
    opened = Session(session)
    found, activity = opened.status(), opened.engine.activity()
    if as_json:
        reports.print_json(asdict(found) | {"engine": asdict(activity)})
    else:
        reports.print_status(found, activity)


@click.command()
@options.session
@options.cluster
def auto(session: Path, cluster: str | None) -> None:
    """Label every frame by self-training alone, with no person."""
    Session(session, reporter(), cluster=cluster).auto()
    name = shlex.quote(str(session))
    say(f"Next: isa export {name} -o labels.json to use them, or isa step {name} to correct.")
