"""The commands that take a session from footage to labels."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from isa_core import Session
from isa_core.selection import STRATEGIES
from isa_core.settings import check_budget
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


def _budget(_context: click.Context, _option: click.Parameter, value: str | None) -> str | None:
    try:
        return None if value is None else check_budget(value)
    except ValueError as error:
        raise click.BadParameter(str(error)) from error


@click.command()
@options.session
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=options.PATH)
@click.option("--classes", metavar="A,B", required=True, help="What to box, with commas between.")
@click.option(
    "--budget",
    metavar="15%|200",
    callback=_budget,
    help="The most frames ever asked for.  [default: 15%; hierarchical: 100%]",
)
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES)),
    help="How key frames are chosen.  [default: even]",
)
@options.model
@options.device
@click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Seeds the training.  [default: 0]")
@click.option(
    "--folders",
    type=click.Choice(["frames", "images"]),
    help="Whether a folder of pictures is one clip or unrelated pictures.  [default: judged]",
)
def init(session: Path, sources: tuple[Path, ...], classes: str, **settings: Any) -> None:
    """Make a session from videos, or folders of videos or frames."""
    made = Session.create(session, sources, classes, progress=reporter(), **options.given(settings))
    reports.say_what_next(made.status())


@click.command()
@options.session
def step(session: Path) -> None:
    """Take in corrections, retrain, and write the next request.

    With nothing new it changes nothing. Exits 1 if it refused a file.
    """
    status = Session(session, reporter()).step()
    reports.say_what_next(status)
    if status.refused_files:
        raise SystemExit(1)


@click.command()
@options.session
def watch(session: Path) -> None:
    """Step whenever corrections arrive, until the session is done."""
    for status in Session(session, reporter()).watch():
        reports.say_what_next(status)


@click.command()
@options.session
@click.argument("files", metavar="[FILE]...", nargs=-1, type=options.PATH)
@click.option("--partial", is_flag=True, help="End the round without its unreviewed frames.")
@click.option("--overrule", is_flag=True, help="Settle a conflict in favour of FILE.")
def submit(session: Path, files: tuple[Path, ...], partial: bool, overrule: bool) -> None:
    """Hand in COCO files, or the open round's folder as it stands.

    With no FILE, edits in request.json count, and untouched frames are accepted as proposed.
    With --partial, untouched frames stay unreviewed.
    """
    if overrule and not files:
        raise click.UsageError("--overrule needs the FILE whose boxes are to stand.")
    status = Session(session, reporter()).submit(files, partial=partial, overrule=overrule)
    reports.say_what_next(status)


@click.command()
@options.session
@options.as_json
def status(session: Path, as_json: bool) -> None:
    """Show where the session is and what to do next."""
    found = Session(session).status()
    if as_json:
        reports.print_json(asdict(found))
    else:
        reports.print_status(found)


@click.command()
@options.session
@click.option(
    "--format",
    type=click.Choice(["coco"]),
    default="coco",
    expose_value=False,
    help="The file format.",
)
@click.option("-o", "--output", type=options.PATH, required=True, help="The file to write.")
def export(session: Path, output: Path) -> None:
    """Write the best labels so far, for every frame."""
    opened = Session(session)
    pictures = opened.export(output).pictures
    reviewed = sum(picture.origin == "human" for picture in pictures)
    boxes = sum(len(picture.boxes) for picture in pictures)
    say(f"Wrote {boxes} boxes on {len(pictures)} frames ({reviewed} reviewed) to {output}.")
    found = opened.status()
    if found.state == "done" and not found.problems:
        say("Next: use the file. To improve it, raise `budget` in isa.toml and run isa step.")
    else:
        reports.say_what_next(found)


@click.command()
@options.session
def auto(session: Path) -> None:
    """Label every frame by self-training alone, with no person."""
    Session(session, reporter()).auto()
    name = shlex.quote(str(session))
    say(f"Next: isa export {name} -o labels.json to use them, or isa step {name} to correct.")
