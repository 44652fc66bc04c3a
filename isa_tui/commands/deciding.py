"""`isa decide` and `isa set-aside`: a person's word, without a label file."""

from pathlib import Path

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


@click.group()
def decide() -> None:
    """Accept or ask for a frame, change a whole track, or settle a conflict.

    A FRAME is named as in cam1_f000032, and `isa footage` lists each TRACK. Decisions survive
    retraining, and can be undone.
    """


@decide.result_callback()
def _say_what_next(session: Session | None) -> None:
    if session:
        reports.say_what_next(session.status())


@decide.command()
@options.opened_session
@click.argument("frame")
def accept(session: Session, frame: str) -> Session:
    """Make a frame reviewed, with the boxes that it has now."""
    session.decide.accept(frame)
    return session


@decide.command()
@options.opened_session
@click.argument("frame")
def ask(session: Session, frame: str) -> Session:
    """Ask for a frame in the next round."""
    session.decide.ask(frame)
    return session


@decide.command()
@options.opened_session
@click.argument("track", type=int)
def delete(session: Session, track: int) -> Session:
    """Delete a whole track."""
    session.decide.delete_track(track)
    return session


@decide.command()
@options.opened_session
@click.argument("track", type=int)
@click.argument("name", metavar="CLASS")
def relabel(session: Session, track: int, name: str) -> Session:
    """Give a whole track another class."""
    session.decide.relabel_track(track, name)
    return session


@decide.command()
@options.opened_session
@click.argument("file")
@click.option("--annotator", metavar="NAME", help="Who is right, where FILE has both sides.")
def settle(session: Session, file: str, annotator: str | None) -> Session:
    """Let FILE win its conflicts."""
    session.decide.settle(file, annotator)
    return session


@decide.command()
@options.opened_session
@click.argument("number", type=int, required=False)
def undo(session: Session, number: int | None) -> Session:
    """Undo the latest decision, or the one with this NUMBER."""
    session.decide.undo(number)
    return session


@decide.command("list")
@options.opened_session
def list_decisions(session: Session) -> None:
    """Print the decisions that stand, with their numbers."""
    reports.print_table(("number", "decision"), list(session.decide.standing().items()))


@click.command("set-aside")
@options.session
@click.argument("file", type=options.PATH)
def set_aside(session: Path, file: Path) -> None:
    """Move a refused file or a draft out of the way, unused."""
    opened = Session(session, reporter())
    say(f"Moved to {opened.set_aside(file)}.")
    reports.say_what_next(opened.status())
