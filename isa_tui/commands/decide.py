"""`isa decide`."""

from pathlib import Path

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options


@click.group()
def decide() -> None:
    """Accept or ask for a frame, edit tracks, settle or undo.

    A FRAME is a token such as cam1_f000032, an image's name, or a number if there is one clip.
    `isa footage` lists each TRACK. Decisions survive retraining, and can be undone.
    """


@decide.result_callback()
def _print_next_step(session: Session | None) -> None:
    if session:
        reports.print_next_step(session.status())


@decide.command()
@options.opened_session
@click.argument("frame")
def accept(session: Session, frame: str) -> Session:
    """Mark a frame as reviewed, as it is, or confirm a suspect one."""
    session.decide.accept(frame)
    return session


@decide.command()
@options.opened_session
@click.argument("frame")
def ask(session: Session, frame: str) -> Session:
    """Add any frame to the open round, or else to the next."""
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
@click.argument("track", type=int)
@click.argument("others", metavar="TRACK...", type=int, nargs=-1, required=True)
def merge(session: Session, track: int, others: tuple[int, ...]) -> Session:
    """Make one track of several, with the id of the earliest."""
    session.decide.merge_tracks([track, *others])
    return session


@decide.command()
@options.opened_session
@click.argument("track", type=int)
@click.argument("frame")
def split(session: Session, track: int, frame: str) -> Session:
    """Give a track a new id from FRAME on."""
    session.decide.split_track(track, frame)
    return session


@decide.command()
@options.opened_session
@click.argument("first", metavar="TRACK", type=int)
@click.argument("second", metavar="TRACK", type=int)
@click.argument("frame")
def swap(session: Session, first: int, second: int, frame: str) -> Session:
    """Exchange the ids of two tracks from FRAME on."""
    session.decide.swap_tracks(first, second, frame)
    return session


@decide.command()
@options.opened_session
@click.argument("file", type=options.PATH)
def guide(session: Session, file: Path) -> Session:
    """Put the rules in FILE at the top of every round's README."""
    session.decide.guide(file)
    return session


@decide.command()
@options.opened_session
@click.argument("file")
@click.option("--annotator", metavar="NAME", help="Whose boxes win, if FILE has both sides.")
def settle(session: Session, file: str, annotator: str | None) -> Session:
    """Settle conflicts in favour of FILE."""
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
    """List the decisions in effect, with their numbers."""
    reports.print_table(("number", "decision"), list(session.decide.standing().items()))
