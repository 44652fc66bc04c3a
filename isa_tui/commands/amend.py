"""The commands that correct a session without a label file: decisions, classes and zones."""

from pathlib import Path
from typing import Any

import click

from isa_core import Session
from isa_core.api import counted, describe_points
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.group()
def decide() -> None:
    """Accept or request a frame, edit tracks, settle a conflict, or undo.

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
    """Mark a frame as reviewed, with its current boxes, or confirm a suspect one."""
    session.decide.accept(frame)
    return session


@decide.command()
@options.opened_session
@click.argument("frame")
def ask(session: Session, frame: str) -> Session:
    """Add a frame to the open round, or else to the next. It may be a reviewed one."""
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
    """Make one track of several, under the id of the one that starts first."""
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
    """Put the labelling rules in FILE at the top of every round's README."""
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


@click.command()
@options.opened_session
@click.argument("frames", metavar="[FRAME]...", nargs=-1)
@click.option("--round", type=click.IntRange(1), metavar="N", help="The answers to this round.")
@click.option("--annotator", metavar="NAME", help="This person's answers.")
@click.option("--file", type=options.PATH, help="The answers in this file or folder.")
def withdraw(session: Session, frames: tuple[str, ...], **which: Any) -> None:
    """Take back bad work: its frames are unreviewed again, and the model forgets them.

    Given several conditions, it takes the answers that meet all of them.
    """
    if not (frames or options.given(which)):
        raise click.UsageError("Name a FRAME, or give --round, --annotator or --file.")
    reports.print_next_step(session.withdraw(frames, **which))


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
    """List, add, alias, rename, merge or remove classes.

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
@click.option("--absent", is_flag=True, help="The frames that are reviewed so far have none.")
def add(session: Path, names: tuple[str, ...], absent: bool) -> None:
    """Add new classes. The frames that are reviewed so far are asked for again."""
    status = Session(session, reporter()).add_classes(names, absent=absent)
    inform(f"The classes are: {', '.join(status.classes)}.")
    if status.incomplete_frames:
        inform(
            f"{counted(status.incomplete_frames, 'reviewed frame')} will be asked for again, "
            "outside the budget. If they have none of it, run this again with --absent."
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


@classes.command("merge")
@options.opened_session
@click.argument("name", metavar="FROM")
@click.argument("into", metavar="INTO")
def merge_classes(session: Session, name: str, into: str) -> None:
    """Make every box of the class FROM one of INTO, in later files too."""
    reports.print_next_step(session.merge_classes(name, into))


@classes.command("remove")
@options.opened_session
@click.argument("name")
def remove_class(session: Session, name: str) -> None:
    """Leave a class and its boxes out of everything."""
    reports.print_next_step(session.remove_class(name))


@click.group()
def zone() -> None:
    """Ignore a part of the image in a whole clip, such as a car park or a timestamp."""


@zone.command("add", context_settings={"ignore_unknown_options": True})  # a point may be negative
@options.opened_session
@click.argument("points", metavar="X,Y X,Y...", nargs=-1, required=True)
@click.option("--source", metavar="NAME", help="The clip, if the session has several.")
def add_zone(session: Session, points: tuple[str, ...], source: str | None) -> None:
    """Add a rectangle by two opposite corners, or a polygon, in pixels from the top left."""
    session.zones.add(" ".join(points), source)
    reports.print_next_step(session.status())


@zone.command("list")
@options.opened_session
def list_zones(session: Session) -> None:
    """List the zones, with their numbers."""
    rows = [(number, source, describe_points(p)) for number, source, p in session.zones.list()]
    reports.print_table(("number", "source", "points"), rows)


@zone.command("remove")
@options.opened_session
@click.argument("number", type=int)
def remove_zone(session: Session, number: int) -> None:
    """Remove a zone. The frames that were reviewed under it are asked for again."""
    session.zones.remove(number)
    reports.print_next_step(session.status())
