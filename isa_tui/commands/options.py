"""Arguments and options that several commands share."""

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


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves the options that were not given to the engine's own defaults."""
    return {name: value for name, value in options.items() if value is not None}
