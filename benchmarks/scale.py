"""Whether anything grows faster than the footage: `python -m benchmarks.scale --work DIR`."""

import os
import shutil
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from itertools import product
from pathlib import Path

import click
import numpy as np

from benchmarks.runs import print_table
from benchmarks.timing import ISA, measured
from benchmarks.traffic import CLASSES, Traffic
from exchange.boxes import Boxes
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core import Progress, Session
from isa_core.media.clip import FrameKey
from isa_core.metrics import count_errors, match_to_truth
from isa_core.review.inbox import Inbox
from isa_core.review.requests import open_round, publish
from isa_core.settings import ROUND_LIMIT
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_SIZE, _SHORT = (128, 96), 100
_REVIEWED = 0.15

Figures = dict[str, str]


@click.command()
@click.option(
    "--work", type=click.Path(path_type=Path), required=True, help="Gets a folder scale/."
)
@click.option("--frames", "lengths", multiple=True, default=[6200, 62000], show_default=True)
@click.option("--jobs", default=2, show_default=True, help="Sessions at a time, on a thread each.")
def main(work: Path, lengths: Sequence[int], jobs: int) -> None:
    """A tiny detector on drawn footage, as one clip and as clips of 100 frames."""
    from tests.support.tiny import save_tiny

    shutil.rmtree(work := work.resolve() / "scale", ignore_errors=True)
    model = save_tiny("detr", work / "model")
    os.environ["OMP_NUM_THREADS"] = "1"
    cases = [
        _Case(work / f"{frames}-{length or frames}", frames, length or frames)
        for frames, length in product(lengths, (0, _SHORT))
    ]
    with ThreadPoolExecutor(jobs) as pool:
        list(pool.map(partial(_Case.play, model=model), cases))
    header = ("", *(f"{len(c.clips)} x {c.clips[0].frames:,}" for c in cases))
    print_table(header, [(row, *(c.figures[row] for c in cases)) for row in cases[0].figures])


class _Case:
    def __init__(self, folder: Path, frames: int, length: int) -> None:
        self.folder, self.session, self.frames = folder, folder / "session", frames
        self.clips = [Traffic(length, *_SIZE, seed) for seed in range(frames // length)]
        self.figures, self._peak = Figures(), 0.0

    def play(self, model: Path) -> None:
        """The first two rounds and the last are real. The others are filled in without training."""
        (media := self.folder / "media").mkdir(parents=True)
        for number, clip in enumerate(self.clips):
            clip.write(media / f"{number}.mp4")
        options = "--model", model, "--max-side", _SIZE[0], "--budget", "20%"
        self._time("`init`", "init", self.session, media, "--classes", ",".join(CLASSES), *options)
        self._time("First request", "step", self.session)
        self._round("Round 2", "which scans and labels everything")
        workspace = Workspace(self.session)
        inbox, rng = Inbox(workspace, Progress()), np.random.default_rng(0)
        keys = [FrameKey(c.number, at) for c in workspace.clips for at in range(len(c))]
        unasked = sorted(set(keys) - _state(workspace).proposals.keys())
        due = rng.permutation(len(unasked))[: round(_REVIEWED * len(keys))].tolist()
        for start in range(0, len(due), ROUND_LIMIT):
            self._answer()
            inbox.scan()
            own = enumerate(due[start : start + ROUND_LIMIT])
            open_round(
                workspace, {unasked[n]: "spread" if k % 3 else "random" for k, n in own}, {}, 0
            )
            publish(workspace, _state(workspace), Progress())
        self._round("With 15% reviewed", "which labels everything")
        self.figures["Peak of any command, GB"] = f"{self._peak:.2f}"
        images = Session(self.session).labels().pictures
        truth = [clip.boxes(at) for clip in self.clips for at in range(clip.frames)]
        self.figures["F1"] = f"{count_errors([p.boxes for p in images], truth, 0.5).f1:.3f}"

    def _round(self, name: str, work: str) -> None:
        number, started = self._answer(), time.time()
        seconds = self._run("step", self.session)
        request = Workspace(self.session).folder(number + 1)
        self.figures[f"{name}: until the request, s"] = (
            f"{request.readme.stat().st_mtime - started:.1f}"
        )
        self.figures[f"... whole step, {work}, ms a frame"] = f"{1000 * seconds / self.frames:.1f}"

    def _answer(self) -> int:
        """Returns the round's number."""
        folder = RoundFolder(max((self.session / "exchange").glob("round-*")))
        request, corrected = coco.load(folder.request), []
        for image in request.pictures:
            true = self.clips[int(Path(str(image.source)).stem)].boxes(image.frame_index or 0)
            verdict = match_to_truth(image.boxes, true, 0.5)
            boxes = Boxes.concat([verdict.right, verdict.missed]).but(track=-1, score=1)
            corrected.append(replace(image, boxes=boxes))
        coco.write(folder.done / "answer.json", replace(request, pictures=corrected))
        return int(folder.path.name.removeprefix("round-"))

    def _time(self, name: str, *arguments: object) -> None:
        self.figures[f"{name}, s"] = f"{self._run(*arguments):.1f}"

    def _run(self, *arguments: object) -> float:
        seconds, peak = measured(self.folder, *ISA, *arguments)
        self._peak = max(self._peak, peak)
        return seconds


def _state(workspace: Workspace) -> SessionState:
    with workspace.reading() as tables:
        return SessionState.read(tables)


if __name__ == "__main__":
    main()
