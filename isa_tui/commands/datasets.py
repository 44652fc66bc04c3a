"""The commands that bring data sets in and out."""

import shlex
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Session
from isa_core.export.writing import FORMATS
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


@click.command("import")
@options.session
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--as",
    "role",
    type=click.Choice(["reviewed", "proposals"]),
    required=True,
    help="reviewed: a person has checked these frames, and they are never asked for. "
    "proposals: the boxes are only a start.",
)
@click.option("--source", metavar="NAME", help="The video or folder that the labels are of.")
@click.option(
    "--first-frame",
    type=click.IntRange(0),
    help="The number that picture names give the clip's first frame: 0 or 1.",
)
@options.empty
@click.option("--skip-unknown", is_flag=True, help="Leave out other classes and other pictures.")
@click.option("--overrule", is_flag=True, help="Settle a conflict in favour of FILE.")
def import_labels(session: Path, files: tuple[Path, ...], role: str, **how: Any) -> None:
    """Start from labels that you already have.

    A FILE is a label file, a zip or a data set's folder: COCO, labelme, Pascal VOC, YOLO,
    CVAT XML, Label Studio JSON, makesense CSV or MOT.
    """
    opened = Session(session, reporter())
    reports.say_what_next(opened.import_labels(files, reviewed=role == "reviewed", **how))


@click.command()
@options.session
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="cvat is CVAT's XML for video.  [default: by the ending of PATH, or coco]",
)
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="A file, a folder or a .zip."
)
@click.option("--images", is_flag=True, help="Write the pictures too.")
@click.option("--reviewed-only", is_flag=True, help="Only the frames that people have reviewed.")
@click.option(
    "--val",
    metavar="20%",
    callback=options.checked(options.parse_share),
    help="Set this share apart for validation, with no neighbours in the training set.",
)
def export(session: Path, output: Path, **how: Any) -> None:
    """Write the best labels so far, as a data set or a video, or the trained model."""
    opened = Session(session, reporter())
    written = opened.export(output, **options.given(how))
    if how["format"] == "model":
        name = shlex.quote(str(output))
        say(f"Wrote the model for {', '.join(written.classes)} to {output}.")
        unpack = "unzip it, and give that folder to --model or to isa predict."
        use = f"isa predict {name} SOURCE -o labels.json, or isa init SESSION SOURCE --model {name}"
        say(f"Next: {unpack if output.suffix.lower() == '.zip' else use}")
        return
    pictures = written.pictures
    reviewed = sum(picture.origin == "human" for picture in pictures)
    boxes = sum(len(picture.boxes) for picture in pictures)
    say(f"Wrote {boxes} boxes on {len(pictures)} frames ({reviewed} reviewed) to {output}.")
    found = opened.status()
    if found.state == "done" and not (found.problems or found.draft_frames):
        say("Next: use it. To improve it, raise `target` or `budget` in isa.toml and run isa step.")
    else:
        reports.say_what_next(found)


@click.command()
@click.argument("model")
@options.sources
@click.option(
    "-o", "--output", type=options.PATH, required=True, help="A file, a folder or a .zip."
)
@click.option(
    "--format",
    type=click.Choice([name for name in FORMATS if name != "model"], case_sensitive=False),
    help="As for export.  [default: by the ending of PATH, or coco]",
)
@click.option("--images", is_flag=True, help="Write the pictures too.")
@options.classes
@options.folders
@options.max_side
@options.tiles
@options.device
@options.cluster
def predict(model: str, sources: tuple[Path, ...], output: Path, **how: Any) -> None:
    """Label footage with an exported MODEL, or with any other that --model takes."""
    options.need_classes(how["classes"], model)
    labels = isa_core.predict(model, sources, output, progress=reporter(), **options.given(how))
    boxes = sum(len(picture.boxes) for picture in labels.pictures)
    say(f"Wrote {boxes} boxes on {len(labels.pictures)} frames to {output}.")
    say(f"Next: to correct them, isa init SESSION SOURCE --model {shlex.quote(model)}")
