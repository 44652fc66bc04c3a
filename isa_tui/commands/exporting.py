"""The commands that write files: data sets, the report and a round's zip."""

import shlex
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Session
from isa_core.api.export.writing import FORMATS, describe_written
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import plain, reporter, say

_force = click.option(
    "--force",
    is_flag=True,
    help="Replace files that are in the way. Footage and sessions are never replaced.",
)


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
@click.option("--images", is_flag=True, help="Write the images too.")
@click.option("--reviewed-only", is_flag=True, help="Only the frames that people have reviewed.")
@click.option(
    "--val",
    metavar="20%",
    callback=options.checked(options.parse_share),
    help="Set this share apart for validation: some of each class, and no neighbour of a "
    "training frame.",
)
@_force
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
    say(describe_written(written, output))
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
@click.option("--images", is_flag=True, help="Write the images too.")
@options.classes
@options.folders
@options.max_side
@options.tiles
@options.device
@options.cluster
@_force
def predict(model: str, sources: tuple[Path, ...], output: Path, **how: Any) -> None:
    """Label footage with an exported MODEL, or with any other that --model takes."""
    options.need_classes(how["classes"], model)
    labels = isa_core.predict(model, sources, output, progress=reporter(), **options.given(how))
    say(describe_written(labels, output))
    say(f"Next: to correct them, isa init SESSION SOURCE --model {shlex.quote(model)}")


@click.command()
@options.session
@click.option(
    "-o", "--output", type=options.PATH, help="The zip to write.  [default: SESSION-round-N.zip]"
)
@click.option("--annotator", metavar="NAME", help="Pack only this person's folder.")
@_force
def pack(session: Path, output: Path | None, annotator: str | None, force: bool) -> None:
    """Zip the open round for someone without access to the server."""
    packed = Session(session, reporter()).pack(output, annotator=annotator, force=force)
    click.echo(plain(str(packed)))
    say(f"Next: send it. When a file comes back: isa submit {shlex.quote(str(session))} FILE")


@click.command()
@options.opened_session
@click.option("-o", "--output", type=options.PATH, help="[default: SESSION/report.html]")
@_force
def report(session: Session, output: Path | None, force: bool) -> None:
    """Write an HTML page: effort, estimated quality, plots and the most doubtful frames."""
    click.echo(plain(str(session.report(output, force=force))))
    say("Next: open it in a browser. It is one file, so you can send it on.")
