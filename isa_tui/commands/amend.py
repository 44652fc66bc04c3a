"""The commands that correct a session without a label file: decisions and classes."""

from pathlib import Path

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.group()
def decide() -> None:
    """Accept or request a frame, edit a track, or settle a conflict.

    A FRAME is named as in cam1_f000032, and `isa footage` lists each TRACK. Decisions survive
    retraining, and can be undone.
    """


@decide.result_callback()
def _print_next_step(session: Session | None) -> None:
    if session:
        reports.print_next_step(session.status())


@decide.command()
@options.opened_session
@click.argument("frame")
def accept(session: Session, frame: str) -> Session:
    """Mark a frame as reviewed, with its current boxes."""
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


@click.command("set-aside")
@options.session
@click.argument("file", type=options.PATH)
def set_aside(session: Path, file: Path) -> None:
    """Move a refused file or a draft to set-aside/, unused."""
    opened = Session(session, reporter())
    inform(f"Moved to {opened.set_aside(file)}.")
    reports.print_next_step(opened.status())


@click.group()
def classes() -> None:
    """List, add, alias or rename classes.

    A file that was refused for an unknown class is ingested once the session has that class.
    """


@classes.command("list")
@options.session
def list_classes(session: Path) -> None:
    """Print each class, with its aliases."""
    for name, aliases in Session(session).classes().items():
        print_result(f"{name} (also: {', '.join(aliases)})" if aliases else name)


@classes.command()
@options.session
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def add(session: Path, names: tuple[str, ...]) -> None:
    """Add new classes."""
    status = Session(session, reporter()).add_classes(names)
    inform(
        f"The classes are: {', '.join(status.classes)}. If a frame that was reviewed earlier "
        "shows a new one, draw it there too and submit that file again."
    )
    reports.print_next_step(status)


@classes.command()
@options.session
@click.argument("other_name", metavar="ALIAS")
@click.argument("name", metavar="CLASS")
def alias(session: Path, other_name: str, name: str) -> None:
    """Read ALIAS, such as a typo, as CLASS in every file from now on."""
    status = Session(session, reporter()).alias_class(other_name, name)
    inform(f"{other_name!r} is now read as {name!r}.")
    reports.print_next_step(status)


@classes.command()
@options.session
@click.argument("name", metavar="CLASS")
@click.argument("new_name", metavar="NAME")
def rename(session: Path, name: str, new_name: str) -> None:
    """Rename CLASS to NAME, and keep the old name as an alias."""
    status = Session(session, reporter()).rename_class(name, new_name)
    inform(f"The classes are: {', '.join(status.classes)}.")
    reports.print_next_step(status)
