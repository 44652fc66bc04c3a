"""The commands that compare with ground truth."""

import shlex
import time
from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

import isa_core
from exchange.words import counted
from isa_core import Effort, Session, Slips
from isa_tui import reports
from isa_tui.commands import options, running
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
        say(f"{labels} lacks {counted(result.frames_without_labels, 'frame')}. Counted as missed.")
    say("Next: for better figures, raise `target` or `budget` in the session's isa.toml.")


@click.command()
@options.session
@click.option("--truth", type=options.PATH, required=True, help="COCO boxes for every frame.")
@options.tolerance
@click.option(
    "--jitter",
    type=click.FloatRange(0, 0.2),
    default=0,
    help="Shake each drawn edge by about this share of the box's side, such as 0.05.",
)
@click.option(
    "--miss", type=click.FloatRange(0, 1), default=0, help="Overlook this share of the objects."
)
@options.as_json
@options.cluster
def simulate(
    session: Path, truth: Path, tolerance: float, as_json: bool, cluster: str | None, **slips: Any
) -> None:
    """Play the annotator from ground truth, until the session is done."""
    opened = Session(session, reporter(), cluster=cluster)
    show = (lambda effort: say(reports.describe_effort(effort))) if as_json else _print_effort
    result = isa_core.simulate(opened, truth, tolerance, show, Slips(**slips))
    if as_json:
        reports.print_json(asdict(result.final) | asdict(result))
    reports.say_what_next(opened.status())


@click.command()
@click.argument("folder", required=False, type=options.PATH)
@click.option("--manual", is_flag=True, help="Correct the frames yourself, in your own editor.")
@click.option("--plain", is_flag=True, help="Print the results, also on a terminal.")
@click.option("--pause", type=click.FloatRange(0), default=0, hidden=True)
@options.model
@options.device
def demo(folder: Path | None, manual: bool, plain: bool, pause: float, **settings: Any) -> None:
    """Run the whole loop on a generated clip, in the app if this is a terminal.

    It works in a new folder, isa-demo. Name the FOLDER of an earlier demo to go on with that.
    """
    from isa_core.api.demo import Demo  # OpenCV and PyAV are slow to import

    files = Demo(folder) if folder else Demo.in_new_folder()
    is_new = not files.session.exists()
    session = files.open(reporter(), **options.given(settings))
    if running.on_terminal() and not plain:
        if is_new:
            running.become("demo", *["--manual"] * manual, "--", str(files.folder))
        _show_demo(files.folder, session, manual)
        return
    if manual:
        again = f"isa demo {shlex.quote(str(files.folder))} --manual"
        say(f"This waits for your corrections. Ctrl-C stops it, and {again} goes on.")
        for status in session.watch():
            if status.state != "done" or status.problems:
                reports.say_what_next(status)
    else:

        def on_round(effort: Effort) -> None:
            _print_effort(effort)
            time.sleep(pause)

        isa_core.simulate(session, files.truth, on_round=on_round)
        say("Edits and total are shares of all true boxes: drawing every one by hand is 100%.")
    files.write_results(session)
    reports.print_evaluation(isa_core.evaluate(files.labels, files.truth))
    say(f"Wrote {files.labels} and {files.video}.")
    say("Next: play that video, then try your own: isa run VIDEO --classes a,b")


def _show_demo(folder: Path, session: Session, manual: bool) -> None:
    """The same command runs as the engine, and leaves each round open long enough to be seen."""
    engine = ["isa_tui", "demo", str(folder.resolve()), "--manual" if manual else "--pause=3"]
    banner = "Just watch: a simulated annotator corrects each round. Try the pages 2 and 3."
    session.engine.start(engine)
    running.show_app(session.path, *engine, banner=None if manual else banner)
    if session.status().state == "done":
        say(f"Next: play {folder / 'annotated.mp4'}, then try isa run VIDEO --classes a,b")
    else:
        again, name = shlex.quote(str(folder)), shlex.quote(str(session.path))
        say(f"Next: look in again with isa demo {again}{' --manual' * manual}, or isa stop {name}.")
