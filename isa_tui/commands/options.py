"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from exchange.editors import EDITORS, check_editor
from isa_core import Session
from isa_core.detection.detectors.names import BUILT_IN, is_adapted
from isa_core.selection import STRATEGIES
from isa_core.settings import DEFAULT_MODEL, DEFAULT_TARGET
from isa_core.settings.values import (
    check_annotators,
    check_batch_size,
    check_budget,
    check_cluster,
    check_size,
    check_target,
)
from isa_tui.terminal import reporter

# The engine checks paths itself, and says more about them than click would.
PATH = click.Path(path_type=Path, readable=False)

session = click.argument("session", type=PATH)
opened_session = click.argument(
    "session", type=PATH, callback=lambda _context, _argument, path: Session(path, reporter())
)
sources = click.argument("sources", metavar="SOURCE...", nargs=-1, required=True, type=PATH)
as_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")
model = click.option(
    "--model",
    metavar="NAME",
    help=f"A hub name, a folder, an exported model, a file of weights, or {', '.join(BUILT_IN)}.  "
    f"[default: {DEFAULT_MODEL}]",
)
classes = click.option(
    "--classes",
    metavar="A,B",
    help="What to box, with commas between.  [default: an exported model's]",
)
folders = click.option(
    "--folders",
    type=click.Choice(["frames", "images"]),
    help="Whether a folder of images is one clip or unrelated images.  [default: judged]",
)
device = click.option(
    "--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.  [default: auto]"
)
max_side = click.option(
    "--max-side",
    type=click.IntRange(64, 8192),
    help="Longer frames are shrunk to this many pixels for the detector.  [default: 1344]",
)
tiles = click.option(
    "--tiles",
    type=click.IntRange(1, 8),
    help="For small objects: cut large frames into up to this many tiles across.  [default: 1]",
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


cluster = click.option(
    "--cluster",
    metavar="local|HOST:PORT",
    callback=checked(check_cluster),
    help="Spread the work with Ray, over this machine or a running cluster.  [default: none]",
)


def new_session(command: Callable[..., None]) -> Callable[..., None]:
    """What `init` and `run` take."""
    for option in reversed(_NEW_SESSION):
        command = option(command)
    return command


_NEW_SESSION = (
    classes,
    click.option(
        "--budget",
        metavar="15%|200",
        callback=checked(check_budget),
        help="The most frames ever asked for. Without --target, they are all used.",
    ),
    click.option(
        "--target",
        metavar="F1",
        callback=checked(check_target),
        help="End when the lower bound on the F1 of the unreviewed labels reaches this.  "
        f"[default: {DEFAULT_TARGET}, unless --budget or a paper's --strategy is given]",
    ),
    click.option(
        "--strategy",
        type=click.Choice(list(STRATEGIES)),
        help="How key frames are chosen.  [default: adaptive]",
    ),
    click.option(
        "--order",
        type=click.Choice(["original", "shuffled", "sorted"]),
        help="Of the batches. It implies --strategy iterative.  [default: shuffled]",
    ),
    click.option(
        "--batch-size",
        metavar="50|6%",
        callback=checked(check_batch_size),
        help="The most frames in a round.  [default: the strategy's own]",
    ),
    click.option(
        "--train",
        type=click.Choice(["head", "full"]),
        help="Retrain a small head, or the whole detector (for a GPU).  [default: head]",
    ),
    click.option(
        "--train-on",
        type=click.Choice(["all", "newest"]),
        help="All the reviewed frames, or only the newest round's.  [default: all]",
    ),
    click.option(
        "--tracker",
        type=click.Choice(["features", "sam2"]),
        help="What carries corrections between frames. sam2 is for a GPU.  [default: features]",
    ),
    click.option(
        "--editor",
        metavar="NAME",
        callback=checked(check_editor),
        help=f"Whose files and steps a round has: {', '.join(EDITORS)}.  "
        "[default: any, which suits the first five]",
    ),
    click.option(
        "--annotators",
        metavar="NAME,NAME",
        callback=checked(check_annotators),
        help="Split each round into a folder for each of them.",
    ),
    model,
    max_side,
    tiles,
    click.option(
        "--cache-limit",
        metavar="50GB",
        callback=checked(check_size),
        help="The most disk for cached features.  [default: 20 GB, or half the free disk]",
    ),
    device,
    cluster,
    click.option(
        "--seed", type=click.IntRange(0, 2**32 - 1), help="Seeds all that is random.  [default: 0]"
    ),
    folders,
)


def need_classes(classes: str | None, model: str | None) -> None:
    if classes is None and not (model and is_adapted(model)):
        raise click.UsageError("Missing option '--classes'. Only an exported model has its own.")


def parse_share(text: str) -> float:
    number = text.strip().removesuffix("%")
    try:
        share = float(number) / (1 if number == text.strip() else 100)
    except ValueError:
        share = 0
    if not 0 < share < 1:
        raise ValueError(f"{text!r} is not a share such as 20% or 0.2")
    return share


def given(options: dict[str, Any]) -> dict[str, Any]:
    """Leaves the options that were not given to the engine's own defaults."""
    return {name: value for name, value in options.items() if value is not None}
