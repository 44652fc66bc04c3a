"""The commands that open the app, and those that run the engine in the background."""

import gc
import os
import shlex
import sys
from pathlib import Path
from typing import Any

import click

from isa_core import IsaError, Session
from isa_core.api.catalogue import is_session
from isa_core.api.planning import suggest_place
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def become(*command: str) -> None:
    """Goes on as another `isa` command. Making a session loads the detector, and an app that is
    left running must not keep that gigabyte, or the GPU."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "isa_tui", *command])


def show_app(session: Path | None, *engine: str, banner: str | None = None) -> None:
    from isa_tui.app.app import IsaApp, Opening  # Textual is slow to import

    app = IsaApp(Opening(session, engine, banner) if session else None)
    # An image is thousands of small objects. By default, collecting them holds keys up for a
    # fifth of a second, and so does waiting for the threads that paint and read.
    gc.freeze()
    gc.set_threshold(10_000, 5, 200)
    sys.setswitchinterval(0.001)
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)


@click.command("open")
@click.argument("session", required=False, type=options.PATH)
def open_app(session: Path | None) -> None:
    """Open the terminal app. `isa` and `isa SESSION` do the same."""
    if session:
        Session(session)
    if not on_terminal():
        raise IsaError("The app needs a terminal. Use ssh -t, or see `isa status SESSION`.")
    show_app(session)
    if session and Session(session).engine.activity().state == "running":
        name = shlex.quote(str(session))
        say(f"The engine goes on. Look in with isa {name}, or end it with isa stop {name}.")


@click.command()
@options.sources
@click.option("--session", type=options.PATH, help="The session's folder.  [default: SOURCE-isa]")
@options.new_session
def run(
    sources: tuple[Path, ...], session: Path | None, classes: str | None, **settings: Any
) -> None:
    """Make a session, start its engine, and open it.

    The same command again opens the session that it made. With no terminal, it goes on as `watch`.
    """
    path = session or suggest_place(sources[0])
    if is_session(path):
        opened = Session(path, reporter())
        if not opened.is_of(sources, classes):
            raise IsaError(
                f"{path}: is a session of other footage or classes. Name a new one with "
                f"--session, give it more with isa add, or open this one: "
                f"isa {shlex.quote(str(path))}"
            )
        say(f"Going on with {path}, with the settings in its isa.toml.")
    else:
        options.need_classes(classes, settings["model"])
        opened = Session.create(
            path, sources, classes, progress=reporter(), **options.given(settings)
        )
    if not on_terminal():
        for status in opened.watch():
            reports.say_what_next(status)
        return
    opened.engine.start()
    become("open", "--", str(path))


@click.command()
@options.session
def start(session: Path) -> None:
    """Run `watch` in the background, where it outlives this terminal."""
    started, name = Session(session).engine.start(), shlex.quote(str(session))
    say("Started the engine." if started else "An engine is running already.")
    say(f"Next: look in with isa {name}, or end it with isa stop {name}.")


@click.command()
@options.session
def stop(session: Path) -> None:
    """End the session's engine, however it was started. Nothing is lost."""
    stopped = Session(session).engine.stop()
    say("Stopped the engine." if stopped else "No engine is running.")
    say(f"Next: isa start {shlex.quote(str(session))} goes on from here.")
