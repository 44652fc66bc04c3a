"""The commands that create a session, give it footage or labels, and open it."""

import gc
import os
import shlex
import sys
import time
from pathlib import Path
from typing import Any

import click

import isa_core
from isa_core import Effort, IsaError, Session
from isa_core.api import Demo, is_session, suggest_session_path
from isa_tui import reports
from isa_tui.commands import options
from isa_tui.terminal import inform, print_result, reporter


@click.command()
@options.sources
@click.option("--session", type=options.PATH, help="The session's folder.  [default: SOURCE-isa]")
@options.new_session
def run(
    sources: tuple[Path, ...], session: Path | None, classes: str | None, **settings: Any
) -> None:
    """Create a session, start its engine, and open the app.

    A SOURCE is a video, or a folder of videos or images. Run it again to reopen the session.
    Without a terminal, it continues as `isa watch`.
    """
    path = session or suggest_session_path(sources[0])
    if is_session(path):
        opened = Session(path, reporter())
        if not opened.is_of(sources, classes):
            raise IsaError(
                f"{path}: is a session of other footage or classes. Name a new one with "
                f"--session, add footage with isa add, or open this one: "
                f"isa {shlex.quote(str(path))}"
            )
        inform(f"Resuming {path}, with the settings in its isa.toml.")
    else:
        options.require_classes(classes, settings["model"])
        given = options.given(settings)
        opened = Session.create(path, sources, classes, progress=reporter(), **given)
    if not on_terminal():
        for status in opened.watch():
            reports.print_next_step(status)
        return
    opened.engine.start()
    exec_isa("open", "--", str(path))


@click.command()
@options.session
@options.sources
@options.new_session
@click.option("--start", "runs", is_flag=True, help="Then start the engine in the background.")
def init(
    session: Path, sources: tuple[Path, ...], classes: str | None, runs: bool, **settings: Any
) -> None:
    """Create a session from videos or folders of images."""
    options.require_classes(classes, settings["model"])
    made = Session.create(session, sources, classes, progress=reporter(), **options.given(settings))
    if runs:
        made.engine.start()
    reports.print_next_step(made.status())


@click.command()
@options.session
@options.sources
@options.folders
@options.excerpt
def add(session: Path, sources: tuple[Path, ...], **how: Any) -> None:
    """Add videos or images to a session, even while it runs.

    To add the new images in a folder that the session already has, name that folder again.
    """
    reports.print_next_step(Session(session, reporter()).add(sources, **how))


@click.command()
@options.opened_session
@click.argument("source")
def remove(session: Session, source: str) -> None:
    """Leave a source, and the work on it, out of a session.

    No footage is deleted, and `isa decide undo` brings it back.
    """
    reports.print_next_step(session.remove(source))


@click.command("import")
@options.session
@click.argument("files", metavar="FILE...", nargs=-1, required=True, type=options.PATH)
@click.option(
    "--as",
    "role",
    type=click.Choice(["reviewed", "proposals"]),
    required=True,
    help="reviewed: a person has checked these frames, so no round asks for them. "
    "proposals: the boxes are a starting point for review.",
)
@click.option("--source", metavar="NAME", help="The video or folder that the labels belong to.")
@click.option(
    "--first-frame",
    type=click.IntRange(0),
    help="The number that image names or MOT rows give the clip's first frame: 0 or 1.",
)
@click.option(
    "--min-score",
    type=click.FloatRange(0, 1),
    metavar="SCORE",
    help="Skip proposals scored under this.  [default: 0.5]",
)
@options.empty
@click.option("--skip-unknown", is_flag=True, help="Skip classes and images not in the session.")
@options.overrule
def import_labels(session: Path, files: tuple[Path, ...], role: str, **how: Any) -> None:
    """Import existing labels, as reviewed frames or as proposals.

    A FILE is a label file, an archive or a data set's folder: COCO, labelme, Pascal VOC, YOLO,
    CVAT XML, Label Studio JSON, makesense CSV, DOTA or MOT.
    """
    opened = Session(session, reporter())
    reports.print_next_step(opened.import_labels(files, reviewed=role == "reviewed", **how))


@click.command()
@options.session
@options.cluster
def auto(session: Path, cluster: str | None) -> None:
    """Label every frame by self-training, without any review."""
    Session(session, reporter(), cluster=cluster).auto()
    name = shlex.quote(str(session))
    inform(f"Next: isa export {name} -o labels.json to use them, or isa step {name} to correct.")


@click.command("open")
@click.argument("session", required=False, type=options.PATH)
def open_app(session: Path | None) -> None:
    """Open the terminal app, as `isa` and `isa SESSION` do."""
    if session:
        Session(session)
    if not on_terminal():
        raise IsaError("The app needs a terminal. Use ssh -t, or see `isa status SESSION`.")
    show_app(session)
    if session and Session(session).engine.activity().state == "running":
        name = shlex.quote(str(session))
        inform(f"The engine keeps running. isa {name} shows it, and isa stop {name} ends it.")


@click.command()
@click.argument("folder", required=False, type=options.PATH)
@click.option("--manual", is_flag=True, help="Correct the frames yourself, in your own editor.")
@click.option("--plain", is_flag=True, help="Print the results instead of opening the app.")
@click.option("--pause", type=click.FloatRange(0), default=0, hidden=True)
@options.model
@options.device
def demo(folder: Path | None, manual: bool, plain: bool, pause: float, **settings: Any) -> None:
    """Run the whole loop on a generated clip.

    On a terminal it opens the app. It works in a new folder, isa-demo. Name the FOLDER of an
    earlier demo to resume it.
    """
    files = Demo(folder) if folder else Demo.in_new_folder()
    is_new = not files.session.exists()
    session = files.open(reporter(), **options.given(settings))
    if on_terminal() and not plain:
        if is_new:
            exec_isa("demo", *["--manual"] * manual, "--", str(files.folder))
        _show_demo(files.folder, session, manual)
        return
    if manual:
        again = f"isa demo {shlex.quote(str(files.folder))} --manual"
        inform(f"This waits for your corrections. Ctrl-C stops it, and {again} resumes it.")
        for status in session.watch():
            if status.state != "done" or status.problems:
                reports.print_next_step(status)
    else:

        def on_round(effort: Effort) -> None:
            print_result(reports.describe_effort(effort))
            time.sleep(pause)

        isa_core.simulate(session, files.truth, on_round=on_round)
        inform("Edits and total are shares of all true boxes: drawing every one by hand is 100%.")
    files.write_results(session)
    reports.print_evaluation(isa_core.evaluate(files.labels, files.truth))
    inform(f"Wrote {files.labels} and {files.video}.")
    inform("Next: play that video, then try your own: isa run VIDEO --classes a,b")


def _show_demo(folder: Path, session: Session, manual: bool) -> None:
    """The same command runs as the engine, and leaves each round open long enough to be seen."""
    engine = ["isa_tui", "demo", str(folder.resolve()), "--manual" if manual else "--pause=3"]
    banner = "Just watch: a simulated annotator corrects each round. Try pages 2 and 3."
    session.engine.start(engine)
    show_app(session.path, *engine, banner=None if manual else banner)
    if session.status().state == "done":
        inform(f"Next: play {folder / 'annotated.mp4'}, then try isa run VIDEO --classes a,b")
    else:
        again, name = shlex.quote(str(folder)), shlex.quote(str(session.path))
        inform(f"Next: reopen it with isa demo {again}{' --manual' * manual}, or isa stop {name}.")


def on_terminal() -> bool:
    return sys.stdin.isatty() and sys.stdout.isatty()


def exec_isa(*command: str) -> None:
    """Replaces this process with another `isa` command. Creating a session loads the detector,
    and an app that is left open must not hold that gigabyte, or the GPU."""
    os.execv(sys.executable, [sys.executable, "-P", "-m", "isa_tui", *command])


def show_app(session: Path | None, *engine: str, banner: str | None = None) -> None:
    from isa_tui.app.app import IsaApp, SessionLaunch  # Textual is slow to import

    app = IsaApp(SessionLaunch(session, engine, banner) if session else None)
    # A rendered frame is thousands of small objects. With the defaults, garbage collection delays
    # key presses by 0.2 s, and so does waiting for the GIL behind the worker threads.
    gc.freeze()
    gc.set_threshold(10_000, 5, 200)
    sys.setswitchinterval(0.001)
    app.run()
    if app.return_code:
        raise SystemExit(app.return_code)
