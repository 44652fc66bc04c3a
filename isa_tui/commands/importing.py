"""`isa import`."""

from pathlib import Path
from typing import Any

import click

from isa_core import Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter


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
    help="The number that image names or MOT rows give the clip's first frame: 0 or 1.",
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Leave out proposals that are scored under this.  [default: 0.5]",
)
@options.empty
@click.option("--skip-unknown", is_flag=True, help="Leave out other classes and other images.")
@click.option("--overrule", is_flag=True, help="Settle a conflict in favour of FILE.")
def import_labels(session: Path, files: tuple[Path, ...], role: str, **how: Any) -> None:
    """Start from labels that you already have.

    A FILE is a label file, an archive or a data set's folder: COCO, labelme, Pascal VOC, YOLO,
    CVAT XML, Label Studio JSON, makesense CSV, DOTA or MOT.
    """
    opened = Session(session, reporter())
    reports.say_what_next(opened.import_labels(files, reviewed=role == "reviewed", **how))
