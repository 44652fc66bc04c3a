"""The commands that write labels, models and the report."""

import shlex
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Session
from isa_core.api import FORMATS, describe_written
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.command()
@options.session
@click.option(
    "--format",
    type=click.Choice(FORMATS, case_sensitive=False),
    help="cvat is CVAT's XML for video.  [default: by the extension of PATH, or coco]",
)
@options.output
@options.images
@click.option("--reviewed-only", is_flag=True, help="Export only the reviewed frames.")
@click.option(
    "--val",
    metavar="20%",
    callback=options.checked(options.parse_share),
    help="Hold out this share for validation, stratified by class and apart from training frames.",
)
@click.option("--every", type=click.IntRange(1), metavar="N", help="Export only every Nth frame.")
@click.option("--source", multiple=True, metavar="NAME", help="Only this source. May be repeated.")
@options.force
def export(session: Path, output: Path, **how: Any) -> None:
    """Write the labels as a data set or a video, or the trained model."""
    opened = Session(session, reporter())
    written = opened.export(output, **options.given(how))
    if how["format"] == "model":
        name = shlex.quote(str(output))
        inform(f"Wrote the model for {', '.join(written.classes)} to {output}.")
        unpack = "unzip it, and give that folder to --model or to isa predict."
        use = f"isa predict {name} SOURCE -o labels.json, or isa init SESSION SOURCE --model {name}"
        inform(f"Next: {unpack if output.suffix.lower() == '.zip' else use}")
        return
    inform(describe_written(written, output))
    found = opened.status()
    if found.state == "done" and not (found.problems or found.draft_frames):
        inform(
            "Next: use it. To improve it, fix it in an editor and give it to isa submit, or raise "
            "`target` or `budget` in isa.toml and run isa step."
        )
    else:
        reports.print_next_step(found)


@click.command()
@click.argument("model")
@options.sources
@options.output
@click.option(
    "--format",
    type=click.Choice([name for name in FORMATS if name != "model"], case_sensitive=False),
    help="As for export.  [default: by the extension of PATH, or coco]",
)
@options.images
@options.classes
@options.folders
@options.max_side
@options.tiles
@options.frame_stride
@options.device
@options.cluster
@options.force
def predict(model: str, sources: tuple[Path, ...], output: Path, **how: Any) -> None:
    """Label footage with a model, without a session or training.

    MODEL is an exported model, or anything else that `isa init --model` takes.
    """
    options.require_classes(how["classes"], model)
    labels = isa_core.predict(model, sources, output, progress=reporter(), **options.given(how))
    inform(describe_written(labels, output))
    inform(f"Next: to correct them, isa init SESSION SOURCE --model {shlex.quote(model)}")


@click.command()
@options.opened_session
@click.option("-o", "--output", type=options.PATH, help="The file.  [default: SESSION/report.html]")
@options.force
def report(session: Session, output: Path | None, force: bool) -> None:
    """Write an HTML report of effort, quality and uncertain frames."""
    print_result(session.report(output, force=force))
    inform("Next: open it in a browser. It is one file, so you can send it on.")
