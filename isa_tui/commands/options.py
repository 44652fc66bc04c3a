"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from isa_core.settings import DEFAULT_MODEL

# The engine checks paths itself, and says more about them than click would.
PATH = click.Path(path_type=Path, readable=False)

session = click.argument("session", type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
model = click.option(
    "--model", metavar="NAME", help=f"A hub name or a local folder.  [default: {DEFAULT_MODEL}]"
)
device = click.option(
    "--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.  [default: auto]"
)
tolerance = click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.5,
    show_default=True,
    help="The IoU at which a box counts as right.",
)
empty = click.option(
    "--empty",
    type=click.Choice(["confirm", "skip"]),
    help="Frames that FILE lists with no boxes: confirm that they are empty, or skip them.",
)


def checked(check: Callable[[str], Any]) -> Callable[..., Any]:
    """A callback that reports the `ValueError` of `check` as wrong usage."""

    def callback(_context: click.Context, _option: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None else check(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves the options that were not given to the engine's own defaults."""
    return {name: value for name, value in options.items() if value is not None}
