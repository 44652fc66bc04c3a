"""Arguments and options that several commands share."""

from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

import click

from isa_core import Session
from isa_core.api import BUILT_IN_MODELS, EDITORS, is_adapted, parse_moment
from isa_core.settings import DEFAULT_MODEL, check_setting, choices_of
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
    help="The detector: a Hugging Face name, a folder, an exported model, a weights file, or one "
    f"of {', '.join(BUILT_IN_MODELS)}.  [default: {DEFAULT_MODEL}]",
)
classes = click.option(
    "--classes",
    metavar="A,B",
    help="The classes to annotate, separated by commas. player=person says what the detector "
    "calls one.  [default: an exported model's]",
)
folders = click.option(
    "--folders",
    type=click.Choice(["frames", "images"]),
    help="Whether a folder of images is one clip or unrelated images.  [default: detected]",
)
device = click.option(
    "--device", metavar="NAME", help="auto, cpu, cuda, cuda:N or mps.  [default: auto]"
)
max_side = click.option(
    "--max-side",
    type=click.IntRange(64, 8192),
    help="Shrink frames for the detector to this longer side, in pixels.  [default: 1344]",
)
tiles = click.option(
    "--tiles",
    type=click.IntRange(1, 8),
    help="For small objects: cut large frames into up to this many tiles across.  [default: 1]",
)
frame_stride = click.option(
    "--frame-stride",
    type=click.IntRange(1, 64),
    metavar="N",
    help="In video, detect on every Nth frame, and between those where objects need it. "
    "1 skips no frame.  [default: 4]",
)
tolerance = click.option(
    "--tolerance",
    type=click.FloatRange(0, 1, min_open=True),
    default=0.5,
    show_default=True,
    help="The IoU at which a box is a true positive.",
)
empty = click.option(
    "--empty",
    type=click.Choice(["confirm", "skip"]),
    help="Frames that FILE lists with no boxes: confirm that they are empty, or skip them.",
)
overrule = click.option("--overrule", is_flag=True, help="Settle a conflict in favour of FILE.")
output = click.option("-o", "--output", type=PATH, required=True, help="A file, folder or .zip.")
images = click.option("--images", is_flag=True, help="Write the images too.")
force = click.option(
    "--force", is_flag=True, help="Overwrite existing files, but never footage or sessions."
)


def checked(check: Callable[[str], Any]) -> Callable[..., Any]:
    """A callback that reports the `ValueError` of `check` as wrong usage."""

    def callback(_context: click.Context, _option: click.Parameter, value: str | None) -> Any:
        try:
            return None if value is None else check(value)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return callback


def _setting(name: str, help: str, metavar: str | None = None) -> Callable[..., Any]:
    """The option for a setting: one of its choices, or with a `metavar` text that it parses."""
    flag = f"--{name.replace('_', '-')}"
    if metavar:
        parse = checked(partial(check_setting, name))
        return click.option(flag, metavar=metavar, callback=parse, help=help)
    return click.option(flag, type=click.Choice(choices_of(name)), help=help)


def _moment(flag: str, name: str, metavar: str, help: str) -> Callable[..., Any]:
    def check(text: str) -> str:
        parse_moment(text)
        return text

    return click.option(flag, name, metavar=metavar, callback=checked(check), help=help)


_EXCERPT = (
    _moment("--from", "start", "N|1:30", "Take each source from this frame or time on."),
    _moment("--to", "stop", "N|1:30", "Take it up to this frame or time, which is left out."),
    _moment("--every", "every", "N|0.5s", "Take every Nth frame, or one in this much time."),
)
cluster = _setting(
    "cluster",
    "Distribute the work with Ray, on this machine or a running cluster.  [default: none]",
    "local|HOST:PORT",
)
_NEW_SESSION = (
    classes,
    _setting("budget", "The most frames to review. Without --target, all are used.", "15%|200"),
    _setting(
        "target",
        "End when the lower bound on the F1 of the unreviewed labels reaches this. auto ends when "
        "the labels are good and more frames would save no work.  "
        "[default: auto, unless --budget or a paper's --strategy is given]",
        "F1|auto",
    ),
    _setting("strategy", "How key frames are selected.  [default: adaptive]"),
    _setting("order", "The order of frames. Implies --strategy iterative.  [default: shuffled]"),
    _setting("batch_size", "The most frames in a round.  [default: by strategy]", "50|6%"),
    _setting("train", "Retrain a small head, or the whole detector (for a GPU).  [default: head]"),
    _setting("train_on", "Train on all reviewed frames, or on the newest round.  [default: all]"),
    _setting("tracker", "What propagates corrections. sam2 is for a GPU.  [default: features]"),
    _setting(
        "editor",
        f"The annotation tool that rounds are written for: {', '.join(EDITORS)}.  "
        "[default: any, for labelme, X-AnyLabeling, CVAT, makesense and FiftyOne at once]",
        "NAME",
    ),
    _setting("annotators", "Split each round into a folder for each annotator.", "NAME,NAME"),
    model,
    max_side,
    tiles,
    frame_stride,
    _setting(
        "cache_limit",
        "Disk space for the feature cache.  [default: 50 GB, or half the free disk if less]",
        "50GB",
    ),
    device,
    cluster,
    click.option("--seed", type=click.IntRange(0, 2**32 - 1), help="Random seed.  [default: 0]"),
    folders,
    *_EXCERPT,
    click.option("--guide", type=PATH, help="A text file of labelling rules, for every README."),
)


def _all_of(
    listed: Sequence[Callable[..., Any]], command: Callable[..., None]
) -> Callable[..., None]:
    for option in reversed(listed):
        command = option(command)
    return command


new_session = partial(_all_of, _NEW_SESSION)
"""The options that `init` and `run` share."""
excerpt = partial(_all_of, _EXCERPT)


def require_classes(classes: str | None, model: str | None) -> None:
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
