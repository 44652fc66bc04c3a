"""Simulated sessions, which the benchmarks share through a work folder."""

import json
import os
import shutil
import tempfile
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict, dataclass
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import click

from benchmarks.sets import TruthSet
from isa_core import Effort, Progress, Session, Slips, simulate
from isa_core.engine.params import ChunkParams, EngineParams
from isa_core.engine.runtime import Runtime
from isa_core.review.requests import open_round
from isa_core.settings import DEFAULT_MODEL, make_settings, write_settings
from isa_core.store.database import transaction
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_T = TypeVar("_T")
_R = TypeVar("_R")

_COLD = {
    "steps": EngineParams(works_ahead=False),
    "long": EngineParams(chunks=ChunkParams(max_frames=60, wait_frames=0)),
}
"""Variants with no self-training first: `isa step` alone, and short footage treated as long."""


class Run(NamedTuple):
    set: str
    seed: int
    tolerance: float
    strategy: str = "adaptive"
    budget: int = 15
    """Percent of the frames. 0: the default target ends it."""
    variant: str = "plain"
    """With "sloppy", the annotator errs. See also `_COLD`. Others name other `params`."""
    settings: tuple[tuple[str, Any], ...] = ()
    """Any more of isa.toml's."""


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

    def footage(self, name: str) -> TruthSet:
        return TruthSet.load(self.data / name)

    def runs(self, **fields: Any) -> list[Run]:
        names = self.sets()
        return [
            Run(name, seed, tolerance, **fields)
            for seed in self.seeds
            for tolerance in self.tolerances
            for name in names
        ]

    def each(self, work: Callable[[_T], _R], items: Iterable[_T]) -> list[_R]:
        """In processes of one thread each, so that the figures do not depend on `jobs`."""
        os.environ["OMP_NUM_THREADS"] = "1"
        with ProcessPoolExecutor(self.jobs, get_context("spawn")) as pool:
            return list(pool.map(work, items))

    def self_train(self, names: Sequence[str]) -> None:
        for seed in self.seeds:  # one at a time, as the first fills each set's cache
            due = [(name, seed) for name in names]
            self.each(
                self._self_train, [w for w in due if not (self.start(*w) / "auto.json").exists()]
            )

    def play(self, runs: Sequence[Run]) -> dict[Run, Effort]:
        """Only the runs that the work folder lacks take time."""
        self.self_train(sorted({run.set for run in runs}))
        return dict(zip(runs, self.each(self.simulate, runs), strict=True))

    def start(self, name: str, seed: int) -> Path:
        """The session after self-training."""
        return self.work / name / f"seed-{seed}"

    def folder(self, run: Run) -> Path:
        return self.work / run.set / "-".join(map(str, [*run[1:-1], *dict(run.settings).values()]))

    def stages(self, run: Run) -> list[Path]:
        """The session at the end of each round, without its exchange folder."""
        return sorted(self.folder(run).glob("after-*"))

    def simulate(self, run: Run, params: EngineParams = EngineParams()) -> Effort:
        folder = self.folder(run)
        result = folder / "effort.json"
        if not result.exists():
            shutil.rmtree(folder, ignore_errors=True)
            path = shutil.copytree(self.start(run.set, run.seed), folder / "session", symlinks=True)
            settings = {"model": self.model, "seed": run.seed, "strategy": run.strategy}
            settings |= {"budget": f"{run.budget}%"} if run.budget else {}
            write_settings(path / "isa.toml", make_settings(settings | dict(run.settings)))
            if run.variant in _COLD:
                forget(Workspace(path))
            elif not Workspace(path).settings().labels_first:
                _ask_first(Workspace(path))

            def keep(effort: Effort) -> None:
                if effort.round:
                    stage, rest = f"after-{effort.round:03d}", shutil.ignore_patterns("exchange")
                    shutil.copytree(path, folder / stage, symlinks=True, ignore=rest)

            slips = Slips(0.05, 0.05, run.seed) if run.variant == "sloppy" else Slips()
            truth = self.footage(run.set).truth_file
            session = Session(path, params=_COLD.get(run.variant, params))
            final = simulate(session, truth, run.tolerance, keep, slips).final
            result.write_text(json.dumps(asdict(final)))
            click.echo(f"{folder}: total {final.total:.1f}", err=True)
        return Effort(**json.loads(result.read_text()))

    def _self_train(self, which: tuple[str, int]) -> None:
        path, footage = self.start(*which), self.footage(which[0])
        shutil.rmtree(path, ignore_errors=True)
        session = Session.create(
            path, footage.media, footage.truth.classes, model=self.model, seed=which[1]
        )
        (cache := path.with_name("cache")).mkdir(exist_ok=True)
        (path / "cache").symlink_to(cache)
        session.auto()
        session.export(path / "auto.json")


def runtime_of(
    workspace: Workspace, params: EngineParams = EngineParams()
) -> tuple[SessionState, Runtime]:
    runtime = Runtime(workspace, Progress(), params)
    return runtime.read_state(), runtime


def forget(workspace: Workspace) -> None:
    """Takes a session back to before its self-training."""
    with transaction(workspace.root / "session.db", write=True) as db:
        db.execute("DELETE FROM learnt")
        db.execute("DELETE FROM stretches")


def _ask_first(workspace: Workspace) -> None:
    """Opens the round that users get, which is written before the self-training that is reused."""
    with tempfile.TemporaryDirectory() as scratch:
        fresh = Workspace(shutil.copytree(workspace.root, Path(scratch, "fresh"), symlinks=True))
        forget(fresh)
        Session(fresh.root).step()
        with fresh.reading() as tables:
            state = SessionState.read(tables)
    open_round(workspace, state.rounds[0].reasons, state.proposals, 0)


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
