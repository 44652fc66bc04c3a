"""Every command that needs no model, and the app: `python -m benchmarks.commands --work DIR`."""

import re
import shlex
import shutil
import statistics
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from pathlib import Path

import click
import numpy as np

from benchmarks import app
from benchmarks.runs import print_table
from benchmarks.timing import ISA, Cost, measured
from benchmarks.traffic import Traffic
from exchange.boxes import Boxes

_OBJECTS = 10
_TRACK_FRAMES = 200
_ROUNDS, _REVIEWED = 10, 0.02
_FORMATS = {"coco": "out.json", "cvat": "out.xml", "mot": "out.txt", "yolo": "yolo", "voc": "voc"}
_BASELINE = "Python's `json.load` of the COCO export"

_READING = [
    *(f"export s --format {name} -o {path}" for name, path in _FORMATS.items()),
    "export s --format yolo --images --val 20% --every 10 -o data-set",
    "export s --every 10 -o out.mp4",
    *(f"{command} s" for command in ("status", "frames", "footage", "log", "report", "pack")),
    "sessions",
    "decide list s",
    "evaluate out.json out.json",
]
_CHANGING = [
    "submit s edited.json",
    "decide accept s 1",
    "decide ask s 2",
    "decide split s 3 100",
    "decide merge s 4 14",
    "decide delete s 5",
    "decide undo s",
    "withdraw s --round 1",
    "classes rename s turtle tortoise",
    "classes add s eel",
    "zone add s 0,0 30,5 5,30",
]


@click.command()
@click.option("--work", type=click.Path(path_type=Path), required=True, help="Gets commands/.")
@click.option("--frames", "lengths", multiple=True, default=[1000, 100_000], show_default=True)
@click.option("--busy", is_flag=True, help="While another process keeps a core busy.")
@click.option("--only", default="", help="Only the rows that match this regular expression.")
def main(work: Path, lengths: Sequence[int], busy: bool, only: str) -> None:
    """On a clip with ten boxes a frame, after ten rounds that reviewed 2% of its frames."""
    columns: list[dict[str, Cost]] = []
    with ExitStack() as stack:
        for frames in lengths:
            shutil.rmtree(folder := work.resolve() / "commands" / str(frames), ignore_errors=True)
            _stage(folder, frames)
        if busy:
            spinner = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while 1: pass"]))
            stack.callback(spinner.kill)
        for frames in lengths:
            columns.append({})
            for name, cost in _costs(work.resolve() / "commands" / str(frames), only):
                click.echo(
                    f"{frames}: {name}: {cost.seconds:.2f} s, {cost.peak_gb:.2f} GB", err=True
                )
                columns[-1][name] = cost

    def cell(costs: dict[str, Cost], name: str) -> str:
        seconds, peak = costs[name]
        text = f"{seconds:.2f} ({seconds / costs[_BASELINE].seconds:.1f})"
        return f"{text}; {peak:.1f}" if peak else text

    header = "Seconds (times the first row); peak GB", *(f"{n:,} frames" for n in lengths)
    print_table(header, [(name, *(cell(own, name) for own in columns)) for name in columns[0]])


def _stage(folder: Path, frames: int) -> None:
    """The session `s`, which waits in a round, and one without labels for each import."""
    from tests.support import staging, tank

    folder.mkdir(parents=True)
    Traffic(frames, 128, 96, 0).write(video := folder / "clip.mp4")
    session = staging.stage(folder / "s", video, None, budget="100%")
    for name in _FORMATS:
        shutil.copytree(session.path, folder / f"for-{name}")
    frame, lane = np.divmod(np.arange(frames * _OBJECTS), _OBJECTS)
    x, y = frame % _TRACK_FRAMES * 0.4 + 3.3, lane * 9 + 1.25
    track = frame // _TRACK_FRAMES * _OBJECTS + lane + 1
    boxes = Boxes.of(np.column_stack([x, y, x + 20, y + 8]), lane % 2, 0.9, track, frame)
    tank.relabel(session, boxes)
    asked = np.linspace(3, frames - 1, (_ROUNDS + 1) * max(1, int(frames * _REVIEWED / _ROUNDS)))
    for number in range(_ROUNDS):
        tank.ask(session, *asked[number :: _ROUNDS + 1].astype(int).tolist())
        tank.answer(session)
    tank.relabel(session, boxes.moved(np.array(0.7)))
    tank.ask(session, *asked[_ROUNDS :: _ROUNDS + 1].astype(int).tolist())


def _costs(folder: Path, only: str) -> Iterator[tuple[str, Cost]]:
    from tests.support.tank import edit_file

    def run(lines: Sequence[str]) -> Iterator[tuple[str, Cost]]:
        for line in (line for line in lines if re.search(only, line)):
            yield f"`{line}`", measured(folder, *ISA, *shlex.split(line))

    measured(folder, *ISA, "export", "s", "-o", "whole.json")
    load = "import json; json.load(open('whole.json'))"
    yield _BASELINE, measured(folder, sys.executable, "-c", load)
    measured(folder, *ISA, "export", "s", "--every", 10, "-o", "edited.json")
    edit_file(folder / "edited.json", lambda at, box: at % 500 or box["bbox"][1] > 5 or box.clear())
    yield from run(_READING)
    if re.search(only, "The app"):
        yield from _app_costs(folder)
    imports = (f"import for-{name} {path} --as proposals" for name, path in _FORMATS.items())
    yield from run([f"{line} --source clip.mp4" for line in imports])
    yield from run(_CHANGING)


def _app_costs(folder: Path) -> Iterator[tuple[str, Cost]]:
    opened = [*ISA[1:], "s"]
    yield "The app: the dashboard", Cost(app.start_time(opened, folder, b" reviewed"), 0)
    with app.terminal(opened, folder) as shown:
        shown.until(b" reviewed")
        yield "The app: the round", Cost(shown.answer_time(b"2", b"Why"), 0)
        yield "The app: the footage", Cost(shown.answer_time(b"3", b"Frame 0 of"), 0)
        yield "The app: the next frame", Cost(statistics.median(app.step_times(shown)), 0)


if __name__ == "__main__":
    main()
