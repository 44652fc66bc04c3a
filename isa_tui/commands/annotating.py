"""The commands that take a session from footage to labels."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from exchange.editors import EDITORS, check_editor
from isa_core import Session
from isa_core.selection import STRATEGIES
from isa_core.settings import check_annotators, check_budget
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import plain, reporter, say


@click.command()
@options.session
@click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=options.PATH)
@click.option("--classes", metavar="A,B", required=True, help="What to box, with commas between.")
@click.option(
    "--budget",
    metavar="15%|200",
    callback=options.checked(check_budget),
    help="The most frames ever asked for.  [default: 15%; hierarchical: 100%]",
)
@click.option(
    "--strategy",
    type=click.Choice(list(STRATEGIES)),
    help="How key frames are chosen.  [default: even]",
)
@click.option(
    "--editor",
    metavar="NAME",
    callback=options.checked(check_editor),
    help=f"Whose files and steps a round has: {', '.join(EDITORS)}.  [default: any, which suits "
    "the first five]",
)
@click.option(
    "--annotators",
    metavar="NAME,NAME",
    callback=options.checked(check_annotators),
    help="Split each round into a folder for each of them.",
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
@click.option(
    "--annotator", metavar="NAME", help="Who made FILE. With no FILE, hand in only their folder."
)
@options.empty
def submit(session: Path, files: tuple[Path, ...], **how: Any) -> None:
    """Hand in an editor's files, or the open round's folder as it stands.

    A FILE may be a zip or a folder. With no FILE, edits made in the round's folder count, and
    untouched frames are accepted as proposed. With --partial, untouched frames stay unreviewed.
    """
    if not files and (how["overrule"] or how["empty"]):
        raise click.UsageError("--overrule and --empty need the FILE that they are about.")
    reports.say_what_next(Session(session, reporter()).submit(files, **how))


@click.command()
@options.session
@click.option(
    "-o", "--output", type=options.PATH, help="The zip to write.  [default: SESSION-round-N.zip]"
)
@click.option("--annotator", metavar="NAME", help="Pack only this person's folder.")
def pack(session: Path, output: Path | None, annotator: str | None) -> None:
    """Zip the open round for someone without access to the server."""
    click.echo(plain(str(Session(session, reporter()).pack(output, annotator=annotator))))
    say(f"Next: send it. When a file comes back: isa submit {shlex.quote(str(session))} FILE")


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
def auto(session: Path) -> None:
    """Label every frame by self-training alone, with no person."""
    Session(session, reporter()).auto()
    name = shlex.quote(str(session))
    say(f"Next: isa export {name} -o labels.json to use them, or isa step {name} to correct.")
