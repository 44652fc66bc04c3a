"""The scan against a stock loop, on any device: `python -m benchmarks.scan [VIDEO]`."""

import tempfile
import time
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context
from pathlib import Path

import click
import cv2
import numpy as np

from benchmarks.runs import print_table
from benchmarks.stock import StockDetector
from benchmarks.traffic import Traffic
from exchange.boxes import Boxes
from isa_core import Progress
from isa_core.devices import describe
from isa_core.engine.runtime import RuntimeConfig
from isa_core.engine.worker import Worker
from isa_core.media.clip import Clip, FrameKey
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips
from isa_core.settings import DEFAULT_MODEL, make_settings

_WARM_UP = 20
_STOCK_FRAMES = 20


@click.command()
@click.argument("footage", required=False, type=click.Path(exists=True, path_type=Path))
@click.option("--model", default=DEFAULT_MODEL, show_default=True)
@click.option("--device", default="auto", show_default=True)
@click.option("--frames", default=600, show_default=True, help="The most that are scanned.")
def main(footage: Path | None, model: str, device: str, frames: int) -> None:
    """Both sides decode, and skip no frame. Without FOOTAGE, it draws a clip of 768x576."""
    with tempfile.TemporaryDirectory() as scratch:
        root = Path(scratch)
        if footage is None:
            Traffic(frames, 768, 576, seed=0).write(footage := root / "drawn.mp4")
        clip = index_clips(find_footage([footage]), "frames", Progress())[0]
        settings = make_settings({"model": model, "device": device})
        worker = Worker(RuntimeConfig(root, root, settings, [clip], [["person"]]), Progress())
        worker.open_cache(None)
        features, count = worker.features, min(frames, len(clip))
        size = features.resolution.working(clip.frames[0][:2])
        seconds_each(features.fill(clip, range(min(count, _WARM_UP))))
        stock = partial(stock_seconds, model, str(worker.device), clip, size, _STOCK_FRAMES)
        before = stock()
        ours = seconds_each(features.fill(clip, range(count)))
        base = (before + stock()) / 2

        head = worker.checkpoints.initial().model
        training_set = {
            FrameKey(0, at): Boxes.of([10, 10, 60, 90]) for at in range(min(count, 100))
        }
        started = time.perf_counter()
        head.train(training_set, np.random.default_rng(0))
        training = time.perf_counter() - started
    rows = [
        ("Stock transformers, a frame", f"{1000 * base:.1f} ms", ""),
        ("The scan, a frame", f"{1000 * ours:.1f} ms", f"{base / ours:.1f}"),
        ("Training the head", f"{training:.1f} s", ""),
    ]
    print_table((f"{describe(worker.device)}, {size[0]}x{size[1]}", "Time", "Times faster"), rows)


def stock_seconds(model: str, device: str, clip: Clip, size: tuple[int, int], count: int) -> float:
    """For each frame. In a process of its own, which the engine's allocator settings miss."""
    with ProcessPoolExecutor(1, get_context("spawn")) as pool:
        return pool.submit(_stock_seconds, model, device, clip, size, count).result()


def _stock_seconds(model: str, device: str, clip: Clip, size: tuple[int, int], count: int) -> float:
    stock, frames = StockDetector(model, device), range(min(len(clip), count))
    warm, timed = (
        (stock.detect(cv2.resize(pixels, size)) for _, pixels in clip.read(part))
        for part in (frames[: 1 + count // 8], frames)
    )
    seconds_each(warm)
    return seconds_each(timed)


def seconds_each(work: Iterable[object]) -> float:
    started = time.perf_counter()
    count = sum(1 for _ in work)
    return (time.perf_counter() - started) / count


if __name__ == "__main__":
    main()
