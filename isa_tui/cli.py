"""The `isa` command. Exit 0 is success, 1 a fault that the message explains, 2 wrong usage."""

from typing import Any

import click

from isa_core import IsaError
from isa_tui.commands import annotating, classes, datasets, measuring
from isa_tui.terminal import plain


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(self.commands)  # in the order of use

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except IsaError as error:
            raise click.ClickException(plain(str(error))) from error
        except BrokenPipeError:
            raise
        except OSError as error:
            where = f"{error.filename}: " if error.filename else ""
            remedy = "Check the path, its permissions and the free disk space, and run this again."
            raise click.ClickException(
                plain(f"{where}{error.strerror or error}. {remedy}")
            ) from error
        except KeyboardInterrupt as error:
            message = "Stopped. Nothing is lost: run the same command to go on."
            raise click.ClickException(message) from error


@click.group(
    cls=_Commands,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name="isa")
def main() -> None:
    """Box every frame of a video by correcting a few.

    Start with `isa demo`, or `isa init SESSION VIDEO --classes car,person`.
    """


for _command in (
    annotating.init,
    annotating.step,
    annotating.watch,
    annotating.submit,
    annotating.pack,
    annotating.status,
    classes.classes,
    datasets.import_labels,
    datasets.export,
    annotating.auto,
    measuring.evaluate,
    measuring.simulate,
    measuring.demo,
):
    main.add_command(_command)
