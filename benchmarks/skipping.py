"""What frame skipping saves and costs: `python -m benchmarks.skipping DATA --seed 0`."""

import time
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from benchmarks.runs import Bench, Run, benchmark, print_table, runtime_of
from benchmarks.scan import seconds_each, stock_seconds
from isa_core import Progress
from isa_core.engine.chunks import LabelJob, lay_out
from isa_core.engine.executor import LocalExecutor
from isa_core.engine.train import train
from isa_core.engine.training_set import reviewed_with_hints
from isa_core.engine.worker import Worker
from isa_core.media.clip import by_clip
from isa_core.metrics import Counts, count_errors
from isa_core.store.workspace import Workspace

_TIMED_FRAMES = 10
_STOCK_FRAMES = 3


class _Labelled(NamedTuple):
    errors: float
    """Per 100 true boxes of the unreviewed frames."""
    seconds: float
    """For each frame of the footage."""
    scanned: list[list[int]]
    """By chunk."""


@benchmark
def main(bench: Bench) -> None:
    """Each session with no options is labelled again, with its last model and corrections."""
    print_skipping(bench)


def print_skipping(bench: Bench) -> None:
    runs = [run for run in bench.runs([0.5], budget=0) if run.seed == bench.seeds[0]]
    bench.play(runs)
    header = (
        "Frames scanned, %",
        "Errors: every frame / skipping",
        "Labelling, ms a frame: every frame / skipping",
        "ms a frame: stock / the scan",
        "Speed-up",
    )
    print_table(("", *header), bench.each(partial(_row, bench), runs))


def _row(bench: Bench, run: Run) -> list[str]:
    workspace = Workspace(bench.folder(run) / "session")
    (state, runtime), truth = runtime_of(workspace), bench.footage(run.set).clips()
    model, config = train(state, runtime), runtime.config  # it is up to date, and only loaded
    reviewed, chunks = by_clip(reviewed_with_hints(state)), lay_out(config)
    jobs = [
        LabelJob(c, c.frames, {at: b for at, b in reviewed[c.clip].items() if at in c.frames}, {})
        for c in chunks
    ]

    def label(stride: int) -> _Labelled:
        settings = config.settings.model_copy(update={"frame_stride": stride})
        executor = LocalExecutor(Worker(replace(config, settings=settings), Progress()))
        started, counts = time.perf_counter(), Counts()
        labels = [own for _, own in executor.label(jobs, model)]
        seconds = (time.perf_counter() - started) / state.frames
        for (clip, frames), own in zip(chunks, labels, strict=True):
            due = own.boxes.on_frames([at for at in frames if at not in reviewed[clip]])
            true = [truth[config.clips[clip].source][at] for at in due]
            counts += count_errors([*due.values()], true, run.tolerance)
        scanned = [[*own.scanned] for own in labels]
        return _Labelled(100 * counts.errors / counts.true_boxes, seconds, scanned)

    every, fewer = label(1), label(config.settings.frame_stride)
    features, clip = runtime.worker.features, config.clips[0]
    share = sum(map(len, fewer.scanned)) / state.frames
    seconds_each(features.fill(clip, [0]))
    scan = share * seconds_each(features.fill(clip, fewer.scanned[0][:_TIMED_FRAMES]))
    size, device = features.resolution.working(clip.frames[0][:2]), str(runtime.worker.device)
    stock = stock_seconds(bench.model, device, clip, size, _STOCK_FRAMES)
    return [
        run.set,
        f"{100 * share:.0f}",
        f"{every.errors:.1f} / {fewer.errors:.1f}",
        f"{1000 * every.seconds:.0f} / {1000 * fewer.seconds:.0f}",
        f"{1000 * stock:.0f} / {1000 * scan:.0f}",
        f"{stock / scan:.1f}",
    ]


if __name__ == "__main__":
    main()
