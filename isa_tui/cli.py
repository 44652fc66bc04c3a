"""The `isa` command. Exit 0 is success, 1 an error that the message explains, 2 wrong usage."""

import atexit
import gc
import signal
import threading
from pathlib import Path
from typing import Any

import click

from isa_core import IsaError
from isa_core.api import explain
from isa_tui.commands import amend, classes, correct, decide, export, inspect, maintain, start, zone
from isa_tui.terminal import plain

_SECTIONS: dict[str, list[click.Command]] = {
    "Start": [
        *(start.demo, start.run, start.init, start.add, start.import_labels, start.auto),
        start.open_app,
    ],
    "Correct": [
        *(correct.step, correct.watch, correct.start, correct.stop, correct.submit, correct.pack),
        *(amend.set_aside, correct.finish),
    ],
    "Change": [decide.decide, amend.withdraw, classes.classes, zone.zone, start.remove],
    "Inspect": [
        *(inspect.status, inspect.sessions, inspect.frames, inspect.footage, inspect.log),
        *(inspect.evaluate, inspect.simulate),
    ],
    "Export": [export.export, export.predict, export.report],
    "Maintain": [maintain.doctor, maintain.relocate, maintain.completion],
}


class _Commands(click.Group):
    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        """Grouped by task. On a narrow terminal a summary wraps, where click would cut it off."""
        width = max(map(len, self.commands))
        for title, commands in _SECTIONS.items():
            with formatter.section(title):
                formatter.write_dl(
                    [(str(c.name).ljust(width), c.get_short_help_str(limit=100)) for c in commands]
                )

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and (Path(args[0]).is_dir() or "/" in args[0]):
            args = [str(start.open_app.name), *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (IsaError, OSError) as error:
            raise click.ClickException(plain(explain(error))) from error
        except KeyboardInterrupt as error:
            message = "Stopped. Nothing is lost: run the same command to resume."
            raise click.ClickException(message) from error


@click.group(
    cls=_Commands,
    commands=[command for section in _SECTIONS.values() for command in section],
    invoke_without_command=True,
    subcommand_metavar="[SESSION | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="isa")
@click.pass_context
def main(context: click.Context) -> None:
    """Annotate every frame of a video with boxes by correcting a few.

    Start with `isa demo`, or `isa run VIDEO --classes car,person`. With no command, it opens the
    terminal app.
    """
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends as cleanly as Ctrl-C
    # Garbage collection during torch's import, and again at exit, takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if context.invoked_subcommand is None:
        if not start.on_terminal():
            raise click.exceptions.NoArgsIsHelpError(context)
        start.show_app(None)
