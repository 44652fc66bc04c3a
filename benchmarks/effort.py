"""Human effort on a folder of sets, beside both baselines: `python -m benchmarks.effort DATA`."""

import shutil
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean

import click

from benchmarks.interpolation import interpolate_clip
from benchmarks.sets import TruthSet
from exchange.formats import coco
from isa_core import Session, evaluate, simulate
from isa_core.evaluation.counts import Counts, tally
from isa_core.selection import STRATEGIES
from isa_core.settings import DEFAULT_MODEL
from isa_tui.terminal import reporter

Row = tuple[str, list[tuple[float, float, float, float]]]
"""A method, and for each seed: opened, edits, F1 and total."""


@click.command()
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.option("--set", "names", multiple=True, help="Only this set. May be repeated.")
@click.option("--tolerance", "tolerances", multiple=True, default=[0.5, 0.7], show_default=True)
@click.option("--seed", "seeds", multiple=True, default=[0], show_default=True)
@click.option("--budget", default=15, show_default=True, help="Percent of the frames.")
@click.option("--strategy", type=click.Choice(list(STRATEGIES)), default="even")
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option(
    "--work",
    type=click.Path(path_type=Path),
    default="benchmark-work",
    show_default=True,
    help="Keeps the scans, which later runs use again.",
)
def main(
    data: Path,
    names: tuple[str, ...],
    tolerances: tuple[float, ...],
    seeds: tuple[int, ...],
    budget: int,
    strategy: str,
    model: str,
    work: Path,
) -> None:
    """DATA holds a folder for each set, with media/ and truth.json. Image sets are passed over."""
    click.echo("| Set | Tolerance | Method | Opened % | Edits % | F1 | Total % | By seed |")
    click.echo("|---|---|---|---|---|---|---|---|")
    for name in names or sorted(path.parent.name for path in data.glob("*/truth.json")):
        footage = TruthSet.load(data / name)
        if not footage.is_video:
            continue
        bench = Bench(footage, work.resolve() / name, model, budget)
        sessions = [bench.self_trained(seed, strategy) for seed in seeds]
        for tolerance in tolerances:
            for method, runs in bench.rows(sessions, tolerance, strategy):
                opened, edits, f1, total = map(fmean, zip(*runs, strict=True))
                spread = ", ".join(f"{run[3]:.1f}" for run in runs) if len(runs) > 1 else ""
                click.echo(
                    f"| {name} | {tolerance} | {method} | {opened:.1f} | {edits:.1f} | {f1:.3f} "
                    f"| {total:.1f} | {spread} |"
                )


class Bench:
    def __init__(self, footage: TruthSet, work: Path, model: str, budget: int) -> None:
        self._footage, self._work, self._model, self._budget = footage, work, model, budget
        (work / "cache").mkdir(parents=True, exist_ok=True)

    def self_trained(self, seed: int, strategy: str) -> Session:
        path = self._work / f"seed-{seed}"
        shutil.rmtree(path, ignore_errors=True)
        session = Session.create(
            path,
            [self._footage.media],
            self._footage.truth.classes,
            progress=reporter(),
            budget=f"{self._budget}%",
            model=self._model,
            seed=seed,
            strategy=strategy,
        )
        (path / "cache").symlink_to(self._work / "cache")
        session.auto()
        session.export(path / "auto.json")
        return session

    def rows(self, sessions: list[Session], tolerance: float, strategy: str) -> Iterator[Row]:
        detector = self._counts(self._detector_alone(), tolerance)
        yield "thresholded detector", [_uncorrected(detector)]
        auto = [self._counts(session.path / "auto.json", tolerance) for session in sessions]
        yield "isa auto", [_uncorrected(counts) for counts in auto]
        share = 100 * detector.errors / detector.true_boxes
        yield "detector, every frame corrected", [(100, share, 1, share)]
        yield "interpolation", [self._interpolation(tolerance)]
        finals = [self._simulated(session, tolerance) for session in sessions]
        yield f"isa, {strategy}", finals

    def _counts(self, labels: Path, tolerance: float) -> Counts:
        return evaluate(labels, self._footage.truth_file, tolerance).counts

    def _detector_alone(self) -> Path:
        path = self._work / f"stock-{self._model.replace('/', '-')}.json"
        if not path.exists():
            from benchmarks.stock import StockDetector

            footage, detector = self._footage, StockDetector(self._model)
            coco.write(path, detector.label(footage.media, footage.truth.classes, reporter()))
        return path

    def _interpolation(self, tolerance: float) -> tuple[float, float, float, float]:
        frames, opened, edits, left = 0, 0, 0, Counts()
        for truth in self._footage.clips().values():
            labels, keys, made = interpolate_clip(truth, self._budget / 100, tolerance)
            frames, opened, edits = frames + len(truth), opened + keys, edits + made
            left += tally(labels, truth, tolerance)
        percent = 100 / left.true_boxes
        return 100 * opened / frames, edits * percent, left.f1, (edits + left.errors) * percent

    def _simulated(self, start: Session, tolerance: float) -> tuple[float, float, float, float]:
        path = start.path.with_name(f"{start.path.name}-at-{tolerance}")
        shutil.rmtree(path, ignore_errors=True)
        shutil.copytree(start.path, path, symlinks=True)
        final = simulate(Session(path, reporter()), self._footage.truth_file, tolerance).final
        return final.opened, final.edits, final.f1, final.total


def _uncorrected(counts: Counts) -> tuple[float, float, float, float]:
    return 0, 0, counts.f1, 100 * counts.errors / counts.true_boxes


if __name__ == "__main__":
    main()
