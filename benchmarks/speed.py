"""How long people wait, against stock transformers: `python -m benchmarks.speed SET`."""

import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import click

from benchmarks.runs import print_table
from benchmarks.sets import TruthSet
from benchmarks.timing import ISA
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core import Progress, Session
from isa_core.api.annotator import Annotator
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips
from isa_core.settings import DEFAULT_MODEL
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_FULL_ROUND_STEPS = 200


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
def main(folder: Path, model: str) -> None:
    """FOLDER holds media/ and truth.json. Everything runs on the CPU, in commands of its own."""
    footage = TruthSet.load(folder)
    options = "--classes", ",".join(footage.truth.classes), "--budget", "15%", "--model", model
    with tempfile.TemporaryDirectory() as scratch:
        paths = [Path(scratch, name) for name in ("cold", "whole", "one by one")]
        for path in paths:
            _isa("init", path, footage.media, *options, "--device", "cpu")
        first, scanning, *cold = _steps(paths[0], footage)
        whole, single = (_watched(path, footage, path == paths[2]) for path in paths[1:])
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak_gb = peak * (1 if sys.platform == "darwin" else 1024) / 1e9

    from benchmarks.stock import StockDetector  # last, or its memory would count as a child's

    clips = index_clips(find_footage([footage.media]), None, Progress())
    frames, (_, pixels) = sum(map(len, clips)), next(clips[0].read([0]))
    detector = StockDetector(model)
    stock = frames * detector.seconds_to_detect(pixels)
    full = _FULL_ROUND_STEPS * detector.seconds_to_fine_tune(pixels) + stock

    def row(name: str, times: list[float], base: float) -> tuple[str, str, str]:
        seconds = ", ".join(f"{own:.1f}" for own in times)
        return name, seconds, ", ".join(f"{base / own:.1f}" for own in times)

    rows = [
        row("A stock pass", [stock], stock),
        row("The first `isa step`", [first], stock),
        row("A full round", [full], full),
        row("The second `isa step`, which scans", [scanning], full),
        row("Later steps", cold, full),
        row("`watch`, a round in one file", whole, full),
        row("`watch`, from the last of its frames", single, full),
    ]
    print_table(("", "Seconds", "Times faster"), rows)
    click.echo(f"Peak memory of any command: {peak_gb:.2f} GB")


def _steps(path: Path, footage: TruthSet) -> list[float]:
    times, session = [_isa("step", path)], Session(path)
    annotator = Annotator(footage.truth_file, session.labels(), tolerance=0.5)
    while request := session.status().request:
        annotator.answer(RoundFolder(request.parent))
        times.append(_isa("step", path))
    return times


def _watched(path: Path, footage: TruthSet, one_by_one: bool) -> list[float]:
    """From each round's last file to the next request, or to the last labels.

    The engine has caught up by then. `one_by_one`, that file has only the round's last frame.
    """
    session, workspace, times = Session(path), Workspace(path), []
    annotator = Annotator(footage.truth_file, session.labels(), tolerance=0.5)

    def has_learnt(reviews: int) -> bool:
        with workspace.reading() as tables:
            state = SessionState.read(tables)
        return len(state.reviews) == reviews and state.labels_are_current

    def is_over(request: Path, reviews: int, budget: int) -> bool:
        return has_learnt(reviews) if reviews == budget else request.exists()

    with subprocess.Popen([*ISA, "watch", path]):
        _until(workspace.folder(1).request.exists)
        while request := (status := session.status()).request:
            folder, reviews = RoundFolder(request.parent), status.reviewed_frames
            answer = annotator.corrected(coco.load(request))
            if one_by_one:
                coco.write(
                    folder.done / "most.json", replace(answer, pictures=answer.pictures[:-1])
                )
                reviews += len(answer.pictures) - 1
                answer = replace(answer, pictures=answer.pictures[-1:])
            _until(partial(has_learnt, reviews))
            started, following = time.perf_counter(), workspace.folder(status.round + 1).request
            coco.write(folder.done / "last.json", answer)
            _until(
                partial(is_over, following, len(answer.pictures) + reviews, status.budget_frames)
            )
            times.append(time.perf_counter() - started)
            time.sleep(0.5)
    return times


def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        time.sleep(0.05)


def _isa(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([*ISA, *arguments], check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
