"""Simulated sessions, which the benchmarks share through a work folder."""

import json
import os
import shutil
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, astuple, dataclass, replace
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click
import numpy as np
from filelock import FileLock

from benchmarks.sets import TruthSet
from isa_core import Effort, Progress, Session, Slips, simulate
from isa_core.engine.params import ChunkParams, EngineParams
from isa_core.engine.runtime import Runtime
from isa_core.engine.scan import scan
from isa_core.engine.train import train
from isa_core.media.clip import FrameKey
from isa_core.metrics import Counts, count_errors
from isa_core.settings import DEFAULT_MODEL, make_settings, write_settings
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace
from isa_core.tracking.assistant import threshold
from isa_core.training import view_files

_T = TypeVar("_T")
_R = TypeVar("_R")

NO_SELF_TRAINING = {"training": {"self_training_iterations": 0}}
_LONG = EngineParams(chunks=ChunkParams(max_frames=60, wait_frames=0))
"""Short footage is treated as if it took too long to wait for."""


class Run(NamedTuple):
    set: str
    seed: int
    tolerance: float
    strategy: str = "adaptive"
    budget: int = 15
    """Percent of the frames. 0: it ends by itself, as with no options."""
    variant: str = "plain"
    """With "sloppy", the annotator errs. For "long", see `_LONG`. Others name other `params`."""
    settings: tuple[tuple[str, Any], ...] = ()
    """Any more of isa.toml's."""

    @property
    def slips(self) -> Slips:
        return Slips(0.05, 0.05, self.seed) if self.variant == "sloppy" else Slips()


class Outcome(NamedTuple):
    rounds: list[Effort]
    estimates: list[tuple[float, ...] | None]
    """After each round, the F1 that `status` gave and its bounds."""
    errors_left: tuple[float, float]
    """Per 100 boxes of the unreviewed frames: from each frame alone, and after tracking."""

    @property
    def final(self) -> Effort:
        return self.rounds[-1]


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path
    names: Sequence[str]
    seeds: Sequence[int]
    tolerances: Sequence[float]
    model: str
    jobs: int

    def sets(self, video: bool = True) -> list[str]:
        every = self.names or sorted(path.parent.name for path in self.data.glob("*/truth.json"))
        return [name for name in every if self.footage(name).is_video == video]

    def only(self, names: Sequence[str], seeds: int) -> "Bench":
        """With those of its sets, if it has any of them, and the first so many of its seeds."""
        own = [name for name in (*self.sets(), *self.sets(video=False)) if name in names]
        return replace(self, names=own or self.names, seeds=self.seeds[:seeds])

    def footage(self, name: str) -> TruthSet:
        return TruthSet.load(self.data / name)

    def runs(self, tolerances: Sequence[float] = (), **fields: Any) -> list[Run]:
        names = self.sets()
        return [
            Run(name, seed, tolerance, **fields)
            for seed in self.seeds
            for tolerance in tolerances or self.tolerances
            for name in names
        ]

    def each(self, work: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
        """In processes of one thread each, so that the figures do not depend on `jobs`."""
        os.environ.update(OMP_NUM_THREADS="1", OPENCV_FOR_THREADS_NUM="1")
        with ProcessPoolExecutor(self.jobs, get_context("spawn")) as pool:
            return list(pool.map(work, items))

    def play(self, runs: Sequence[Run]) -> dict[Run, Outcome]:
        """Only the runs that the work folder lacks take time."""
        self.each(self.simulate, [run for run in runs if not self._result(run).exists()])
        return {run: self.simulate(run) for run in runs}

    def scanned(self, name: str, path: Path, settings: dict[str, Any]) -> Workspace:
        """A new session. The set's scan is shared, and made by whichever process asks first."""
        footage, first = self.footage(name), self.work / name / "scanned"
        (cache := first.with_name("cache")).mkdir(exist_ok=True, parents=True)
        with FileLock(cache.with_suffix(".lock")):
            if not first.exists():
                Session.create(first, footage.media, footage.truth.classes, model=self.model)
            if not (first / "cache").exists():
                (first / "cache").symlink_to(cache)
            state, runtime = runtime_of(Workspace(first))
            clips = runtime.config.clips
            every = (FrameKey(clip.number, at) for clip in clips for at in range(len(clip)))
            scan(state, runtime, rest=every)
            shutil.rmtree(path, ignore_errors=True)
            shutil.copytree(first, path, symlinks=True)
        write_settings(path / "isa.toml", make_settings({"model": self.model} | settings))
        return Workspace(path)

    def folder(self, run: Run) -> Path:
        return self.work / run.set / "-".join(map(str, [*run[1:-1], *dict(run.settings).values()]))

    def stages(self, run: Run) -> list[Path]:
        """The session at the end of each round, without its exchange folder and models."""
        return sorted(self.folder(run).glob("after-*"))

    def simulate(self, run: Run, params: EngineParams = EngineParams()) -> Outcome:
        if not (result := self._result(run)).exists():
            rounds, *rest = self._simulate(run, _LONG if run.variant == "long" else params)
            result.write_text(json.dumps([list(map(asdict, rounds)), *rest]))
            click.echo(f"{self.folder(run)}: work {rounds[-1].work:.1f}", err=True)
        efforts, estimates, errors_left = json.loads(result.read_text())
        return Outcome([Effort(**fields) for fields in efforts], estimates, errors_left)

    def _result(self, run: Run) -> Path:
        return self.folder(run) / "outcome.json"

    def _simulate(self, run: Run, params: EngineParams) -> Outcome:
        shutil.rmtree(folder := self.folder(run), ignore_errors=True)
        settings = dict(run.settings, seed=run.seed, strategy=run.strategy)
        settings |= {"budget": f"{run.budget}%"} if run.budget else {}
        if not make_settings(settings).labels_first:  # the first corrections train a new head
            settings |= NO_SELF_TRAINING
        path = self.scanned(run.set, folder / "session", settings).root

        def keep(effort: Effort) -> None:
            if effort.round:
                rest = shutil.ignore_patterns("exchange", "models")
                shutil.copytree(path, folder / f"after-{effort.round:03d}", True, rest)

        footage, session = self.footage(run.set), Session(path, params=params)
        rounds = simulate(session, footage.truth_file, run.tolerance, keep, run.slips).rounds
        said = [astuple(r.estimate.f1) if r.estimate else None for r in session.status().rounds]
        errors_left = _errors_left(Workspace(path), footage, run.tolerance)
        for augmented in (path / "models").glob(view_files.FOLDERS):
            shutil.rmtree(augmented)
        return Outcome([effort for effort in rounds if effort.round], said, errors_left)


def _errors_left(workspace: Workspace, footage: TruthSet, tolerance: float) -> tuple[float, float]:
    state, runtime = runtime_of(workspace)
    ensemble, truth = train(state, runtime).ensembles.for_clips, footage.clips()  # only loaded
    alone = tracked = Counts()
    for view in Session(workspace.root).view.footage().clips if footage.is_video else ():
        due, labels = np.flatnonzero(~view.reviewed).tolist(), view.boxes.by_frame(len(view.clip))
        frames = list(runtime.worker.features.read(view.clip, due))
        found = ensemble.candidates(frames)
        true = [truth[view.clip.source][at] for at in due]
        confident = [boxes[threshold(boxes, ensemble.score_threshold)] for boxes in found]
        alone += count_errors(confident, true, tolerance)
        tracked += count_errors([labels[at] for at in due], true, tolerance)
    percent = 100 / max(1, alone.true_boxes)
    return percent * alone.errors, percent * tracked.errors


def runtime_of(
    workspace: Workspace, params: EngineParams = EngineParams()
) -> tuple[SessionState, Runtime]:
    runtime = Runtime(workspace, Progress(), params)
    return runtime.read_state(), runtime


def benchmark(main: Callable[..., None]) -> click.Command:
    """Makes a command of a function that takes a `Bench`, and any options of its own."""

    def command(data: Path, work: Path, **given: Any) -> None:
        shared = [given.pop(key) for key in ("names", "seeds", "tolerances", "model", "jobs")]
        main(Bench(data, work.resolve(), *shared), **given)

    parameters = [
        click.Argument(["data"], type=click.Path(exists=True, file_okay=False, path_type=Path)),
        click.Option(["--set", "names"], multiple=True, help="Only this set. May be repeated."),
        click.Option(["--seed", "seeds"], multiple=True, default=[0, 1, 2], show_default=True),
        click.Option(["--tolerance", "tolerances"], multiple=True, default=[0.5, 0.7]),
        click.Option(["--model"], default=DEFAULT_MODEL, show_default=True),
        click.Option(["--jobs"], default=2, show_default=True, help="Sessions at a time."),
        click.Option(
            ["--work"],
            type=click.Path(path_type=Path),
            default="benchmark-work",
            show_default=True,
            help="Keeps scans and sessions. After changing the engine, delete all but */cache.",
        ),
        *getattr(main, "__click_params__", []),
    ]
    return click.Command(None, callback=command, params=parameters, help=main.__doc__)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """In Markdown."""
    for row in (header, ["---"] * len(header), *rows):
        click.echo(f"| {' | '.join(map(str, row))} |")
    click.echo()
