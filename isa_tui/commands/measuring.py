"""The commands that compare with ground truth."""

import shlex
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Effort, Session
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import reporter, say


def _print_effort(effort: Effort) -> None:
    click.echo(reports.describe_effort(effort))


@click.command()
@click.argument("labels", type=options.PATH)
@click.argument("truth", type=options.PATH)
@options.tolerance
@options.as_json
def evaluate(labels: Path, truth: Path, tolerance: float, as_json: bool) -> None:
    """Score a COCO file against ground truth."""
    result = isa_core.evaluate(labels, truth, tolerance)
    if as_json:
        reports.print_json(asdict(result))
    else:
        reports.print_evaluation(result)
    if result.frames_without_labels:
        say(f"{labels} lacks {result.frames_without_labels} frame(s). Their boxes count as missed.")
    say("Next: for better figures, correct more frames: raise `budget` in the session's isa.toml.")


@click.command()
@options.session
@click.option("--truth", type=options.PATH, required=True, help="COCO boxes for every frame.")
@options.tolerance
@options.as_json
def simulate(session: Path, truth: Path, tolerance: float, as_json: bool) -> None:
    """Play the annotator from ground truth, until the session is done."""
    opened = Session(session, reporter())
    show = (lambda effort: say(reports.describe_effort(effort))) if as_json else _print_effort
    result = isa_core.simulate(opened, truth, tolerance, show)
    if as_json:
        reports.print_json(asdict(result.final) | asdict(result))
    reports.say_what_next(opened.status())


@click.command()
@click.argument("folder", required=False, type=options.PATH)
@click.option("--manual", is_flag=True, help="Correct the frames yourself, in your own editor.")
@options.model
@options.device
def demo(folder: Path | None, manual: bool, **settings: Any) -> None:
    """Run the whole loop on a generated clip.

    It works in a new folder, isa-demo. Name the FOLDER of an earlier demo to go on with that.
    """
    from isa_core.demo.run import Demo  # OpenCV and PyAV are slow to import

    files = Demo(folder) if folder else Demo.in_new_folder()
    session = files.open(reporter(), **options.given(settings))
    if manual:
        again = f"isa demo {shlex.quote(str(files.folder))} --manual"
        say(f"This waits for your corrections. Ctrl-C stops it, and {again} goes on.")
        for status in session.watch():
            if status.state != "done" or status.problems:
                reports.say_what_next(status)
    else:
        isa_core.simulate(session, files.truth, on_round=_print_effort)
        say("Edits and total are shares of all true boxes: drawing every one by hand is 100%.")
    files.write_results(session)
    reports.print_evaluation(isa_core.evaluate(files.labels, files.truth))
    say(f"Wrote {files.labels} and {files.video}.")
    say("Next: play that video, then try your own: isa init SESSION VIDEO --classes a,b")
