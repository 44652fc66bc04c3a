"""The `isa` command. Exit 0 is success, 1 a fault that the message explains, 2 wrong usage."""

import atexit
import gc
import signal
import threading
from pathlib import Path
from typing import Any

import click

from exchange.errors import explain
from isa_core import IsaError
from isa_tui.commands import (
    annotating,
    classes,
    deciding,
    exporting,
    importing,
    looking,
    measuring,
    running,
    upkeep,
)
from isa_tui.terminal import plain


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in self.commands and (Path(args[0]).is_dir() or "/" in args[0]):
            args = [str(running.open_app.name), *args]
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except BrokenPipeError:
            raise
        except (IsaError, OSError) as error:
            raise click.ClickException(plain(explain(error))) from error
        except KeyboardInterrupt as error:
            message = "Stopped. Nothing is lost: run the same command to go on."
            raise click.ClickException(message) from error


@click.group(
    cls=_Commands,
    invoke_without_command=True,
    subcommand_metavar="[SESSION | COMMAND [ARGS]...]",
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="isa")
@click.pass_context
def main(context: click.Context) -> None:
    """Box every frame of a video by correcting a few.

    Start with `isa demo`, or `isa run VIDEO --classes car,person`. With no command, it opens the
    terminal app.
    """
    if threading.current_thread() is threading.main_thread():
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # ends as cleanly as Ctrl-C
    # Collecting during torch's import, and once more on the way out, takes a second.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    if context.invoked_subcommand is None:
        if not running.on_terminal():
            raise click.exceptions.NoArgsIsHelpError(context)
        running.show_app(None)


for _command in (
    running.run,
    running.open_app,
    annotating.init,
    annotating.add,
    annotating.step,
    annotating.watch,
    running.start,
    running.stop,
    annotating.submit,
    exporting.pack,
    annotating.status,
    looking.sessions,
    looking.frames,
    looking.footage,
    looking.log,
    deciding.decide,
    deciding.set_aside,
    classes.classes,
    importing.import_labels,
    exporting.export,
    exporting.predict,
    exporting.report,
    annotating.auto,
    measuring.evaluate,
    measuring.simulate,
    measuring.demo,
    upkeep.relocate,
    upkeep.doctor,
    upkeep.completion,
):
    main.add_command(_command)
