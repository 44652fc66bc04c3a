"""`isa classes`."""

from pathlib import Path

import click

from isa_core import Session
from isa_core.api import counted
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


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
    """Add classes, and ask for the reviewed frames again."""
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
