"""A model from one clip of a set, on its other clips: `python -m benchmarks.transfer DATA`."""

import shutil
from functools import partial
from itertools import permutations, product
from pathlib import Path
from statistics import fmean
from typing import NamedTuple

from benchmarks.runs import Bench, benchmark, print_table
from isa_core import Session, Simulation, simulate


class Case(NamedTuple):
    set: str
    clip: str
    teacher: str | None
    """The clip whose exported model it starts from."""
    seed: int
    tolerance: float

    def folder(self, bench: Bench) -> Path:
        return bench.work / self.set / "-".join(["transfer", *map(str, self[1:])])


@benchmark
def main(bench: Bench) -> None:
    """For the sets of several videos. Each session has one of them, and a budget of 15%."""
    pairs = [(n, *pair) for n in bench.sets() for pair in permutations(bench.footage(n).clips(), 2)]
    taught = [
        Case(*pair, *rest) for pair in pairs for rest in product(bench.seeds, bench.tolerances)
    ]
    results: dict[Case, Simulation] = {}
    for cases in (
        list(dict.fromkeys(case._replace(teacher=None) for case in taught)),
        taught,
    ):
        results |= zip(cases, bench.each(partial(_play, bench), cases), strict=True)
    rows = []
    for (name, clip, other), tolerance in product(pairs, bench.tolerances):
        for teacher in (None, other):
            own = [results[Case(name, clip, teacher, seed, tolerance)] for seed in bench.seeds]
            before = fmean(simulation.rounds[0].f1 for simulation in own)
            edits, total = (fmean(getattr(s.final, k) for s in own) for k in ("edits", "total"))
            figures = f"{before:.3f}", f"{edits:.1f}", f"{total:.1f}"
            rows.append((clip, tolerance, teacher or "the detector", *figures))
    print_table(("Clip", "Tolerance", "Starting from", "F1 at first", "Edits", "Total"), rows)


def _play(bench: Bench, case: Case) -> Simulation:
    footage, folder, model = bench.footage(case.set), case.folder(bench), bench.model
    shutil.rmtree(folder, ignore_errors=True)
    if case.teacher:
        model = str(case._replace(clip=case.teacher, teacher=None).folder(bench) / "model")
    clip, classes = footage.media / case.clip, footage.truth.classes
    session = Session.create(
        folder / "session", clip, classes, model=model, seed=case.seed, budget="15%"
    )
    simulation = simulate(session, footage.truth_file, case.tolerance)
    session.export(folder / "model", "model")
    shutil.rmtree(session.path / "cache")
    return simulation


if __name__ == "__main__":
    main()
