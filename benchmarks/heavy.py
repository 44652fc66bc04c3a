"""The options that want a GPU, beside the defaults: `python -m benchmarks.heavy --help`."""

import tempfile
import time
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

import click
from PIL import Image

from benchmarks.runs import print_table
from benchmarks.sets import TruthSet
from exchange.formats import coco
from isa_core import Progress, Session, evaluate, simulate
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips

_T = TypeVar("_T")
_SET = click.argument("folder", type=click.Path(exists=True, file_okay=False, path_type=Path))


@click.group()
def main() -> None:
    """FOLDER holds media/ and truth.json. Times leave out the scan, which both sides share."""


@main.command()
@_SET
@click.option("--steps", default=200, show_default=True, help="Of fine-tuning, each round.")
@click.option("--batch", default=8, show_default=True)
@click.option("--self-training", default=3, show_default=True, help="Iterations, for both.")
def training(folder: Path, steps: int, batch: int, self_training: int) -> None:
    """`--train full` beside the head, at a budget of 15%."""
    footage, common, rows = TruthSet.load(folder), {"self_training_iterations": self_training}, []
    with tempfile.TemporaryDirectory() as scratch:
        for train, own in (("head", {}), ("full", {"steps": steps, "batch": batch})):
            clock, settings = _Clock(), {"train": train, "training": common | own, "budget": "15%"}
            session = _session(Path(scratch, train), footage.media, footage, clock, settings)
            final = simulate(session, footage.truth_file, on_round=_show).final
            seconds = clock.seconds() / final.round
            session.export(labels := session.path / "labels.json")
            tight = evaluate(labels, footage.truth_file, 0.7).counts.f1
            figures = f"{final.edits:.1f}", f"{final.f1:.3f}", f"{tight:.3f}", f"{final.total:.1f}"
            rows.append((train, final.round, *figures, f"{seconds:.0f}"))
    print_table(
        ("Training", "Rounds", "Edits", "F1", "F1 at 0.7", "Total", "Seconds a round"), rows
    )


@main.command()
@_SET
@click.option("--first", default=0, show_default=True, help="The excerpt's first frame.")
@click.option("--frames", default=25, show_default=True)
def tracking(folder: Path, first: int, frames: int) -> None:
    """`--tracker sam2` beside the default, between the true boxes of an excerpt's two ends."""
    footage, rows = TruthSet.load(folder), []
    clip = index_clips(find_footage([footage.media]), "frames", Progress())[0]
    with tempfile.TemporaryDirectory() as scratch:
        (media := Path(scratch, "excerpt")).mkdir()
        for index, pixels in clip.read(range(first, first + frames)):
            Image.fromarray(pixels).save(media / f"{index - first}.png")
        images = [
            replace(p, source=media.name, frame_index=at, file_name=f"{at}.png")
            for p in footage.truth.pictures
            if p.source == clip.source and 0 <= (at := (p.frame_index or 0) - first) < frames
        ]
        images.sort(key=lambda image: image.frame_index or 0)
        ends = [replace(p, boxes=p.boxes.but(track=-1)) for p in (images[0], images[-1])]
        for name, own in (("ends", ends), ("between", images[1:-1])):
            coco.write(Path(scratch, f"{name}.json"), replace(footage.truth, pictures=own))
        for tracker in ("features", "sam2"):
            clock, settings = _Clock(), {"tracker": tracker, "folders": "frames"}
            session = _session(Path(scratch, tracker), media, footage, clock, settings)
            session.import_labels(Path(scratch, "ends.json"), reviewed=True)
            session.auto()
            seconds = clock.seconds() / frames
            session.export(labels := session.path / "labels.json")
            scores = (evaluate(labels, Path(scratch, "between.json"), t) for t in (0.5, 0.7))
            rows.append((tracker, *(f"{s.counts.f1:.3f}" for s in scores), f"{seconds:.2f}"))
    print_table(("Tracker", "F1 at 0.5", "F1 at 0.7", "Seconds a frame"), rows)


def _session(
    path: Path, media: Path, footage: TruthSet, clock: "_Clock", settings: dict[str, Any]
) -> Session:
    session = Session.create(path, media, footage.truth.classes, progress=clock, **settings)
    (cache := path.with_name("cache")).mkdir(exist_ok=True)
    (path / "cache").symlink_to(cache)
    clock.start()
    return session


def _show(effort: object) -> None:
    click.echo(effort, err=True)


class _Clock(Progress):
    """Stands still during a scan."""

    def start(self) -> None:
        self._started = time.perf_counter()

    def seconds(self) -> float:
        return time.perf_counter() - self._started

    def track(self, items: Iterable[_T], stage: str, total: int | None) -> Iterator[_T]:
        started = time.perf_counter()
        yield from items
        if stage in ("Sampling", "Scanning"):
            self._started += time.perf_counter() - started


if __name__ == "__main__":
    main()
