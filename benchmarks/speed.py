"""A retraining round against a full round, and peak memory: `python -m benchmarks.speed SET`."""

import resource
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import click

from benchmarks.sets import TruthSet
from exchange.folder import RoundFolder
from isa_core import Progress, Session
from isa_core.media.sources import find_footage, index_clips
from isa_core.settings import DEFAULT_MODEL
from isa_core.simulation.annotator import Annotator

_FULL_ROUND_STEPS = 200


@click.command()
@click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
def main(folder: Path, model: str) -> None:
    """FOLDER holds media/ and truth.json. Every round is a cold `isa step` on the CPU."""
    footage = TruthSet.load(folder)
    with tempfile.TemporaryDirectory() as scratch:
        path, classes = Path(scratch, "session"), ",".join(footage.truth.classes)
        options = "--classes", classes, "--budget", "15%", "--model", model, "--device", "cpu"
        _isa("init", path, footage.media, *options)
        first = _isa("step", path)
        session, rounds = Session(path), []
        annotator = Annotator(footage.truth_file, session.labels(), tolerance=0.5)
        while request := session.status().request:
            annotator.answer(RoundFolder(request.parent))
            rounds.append(_isa("step", path))
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
    peak_gb = peak * (1 if sys.platform == "darwin" else 1024) / 1e9

    from benchmarks.stock import StockDetector  # last, or its memory would count as a child's

    clips = index_clips(find_footage([footage.media]), None, Progress())
    frames, (_, pixels) = sum(map(len, clips)), next(clips[0].read([0]))
    detector = StockDetector(model)
    detect, tune = detector.seconds_to_detect(pixels), detector.seconds_to_fine_tune(pixels)
    full = _FULL_ROUND_STEPS * tune + frames * detect
    click.echo(
        f"Full round: {_FULL_ROUND_STEPS} x {tune:.2f} s + {frames} x {detect:.2f} s = {full:.0f} s"
    )
    click.echo(f"First step (scan and self-training): {first:.0f} s")
    for number, seconds in enumerate(rounds, 1):
        click.echo(f"After round {number}: {seconds:.1f} s, {full / seconds:.1f} times faster")
    click.echo(f"Peak memory of any command: {peak_gb:.2f} GB")


def _isa(*arguments: str | Path) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, "-m", "isa_tui", *arguments], check=True)
    return time.perf_counter() - started


if __name__ == "__main__":
    main()
