"""`isa classes`: what to do about a class that a returned file has and the session lacks."""

from pathlib import Path

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import plain, reporter, say


@click.group()
def classes() -> None:
    """List, add, alias or rename classes.

    Files that were held for a class go in as soon as the session knows it.
    """


@classes.command("list")
@options.session
def list_classes(session: Path) -> None:
    """Print each class, with its aliases."""
    for name, aliases in Session(session).classes().items():
        click.echo(plain(f"{name} (also: {', '.join(aliases)})" if aliases else name))


@classes.command()
@options.session
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
def add(session: Path, names: tuple[str, ...]) -> None:
    """Add new classes."""
    status = Session(session, reporter()).add_classes(names)
    say(
        f"The classes are: {', '.join(status.classes)}. If a frame that was reviewed earlier "
        "shows a new one, draw it there too and hand that file in again."
    )
    reports.say_what_next(status)


@classes.command()
@options.session
@click.argument("other_name", metavar="ALIAS")
@click.argument("name", metavar="CLASS")
def alias(session: Path, other_name: str, name: str) -> None:
    """Read ALIAS, such as a typo, as CLASS in every file from now on."""
    status = Session(session, reporter()).alias_class(other_name, name)
    say(f"{other_name!r} is now read as {name!r}.")
    reports.say_what_next(status)


@classes.command()
@options.session
@click.argument("name", metavar="CLASS")
@click.argument("new_name", metavar="NAME")
def rename(session: Path, name: str, new_name: str) -> None:
    """Give CLASS another NAME. Files may still use the old one."""
    status = Session(session, reporter()).rename_class(name, new_name)
    say(f"The classes are: {', '.join(status.classes)}.")
    reports.say_what_next(status)
