"""The commands that take back work or a file."""

from pathlib import Path
from typing import Any

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, reporter


@click.command()
@options.opened_session
@click.argument("frames", metavar="[FRAME]...", nargs=-1)
@click.option("--round", type=click.IntRange(1), metavar="N", help="The answers to this round.")
@click.option("--annotator", metavar="NAME", help="This person's answers.")
@click.option("--file", type=options.PATH, help="The answers in this file or folder.")
def withdraw(session: Session, frames: tuple[str, ...], **which: Any) -> None:
    """Take back bad work, and have the model forget it.

    Its frames are unreviewed again.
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
