"""Workload reduction on unrelated images: `python -m benchmarks.pictures DATA`."""

from collections.abc import Callable
from functools import partial
from statistics import fmean
from typing import Any

import click
import numpy as np

from benchmarks.runs import Bench, Run, benchmark, print_table, replaced
from isa_core import Effort

_ORDERS = ("shuffled", "sorted", "original")
_FIRST_STAGES = ("6%", "10%", "20%")

_WITHOUT: dict[str, dict[str, Any]] = {
    "neighbours": {"adaptation.scoring.leaning": lambda *given: np.zeros(given[-1])},
    "levels": {"adaptation.levels.levels_for": lambda _: {8}},
    "variety": {"store.label_tables.LabelTables.gists": lambda *_: None},
}
"""What to replace in `isa_core`, to do without each part of the default."""


@benchmark
@click.option("--poster", is_flag=True, help="Also the poster's orders, training modes and stages.")
@click.option("--parts", is_flag=True, help="Also the default without each of its parts.")
def main(bench: Bench, poster: bool, parts: bool) -> None:
    """Every image is opened, at tolerance 0.5. The reduction is 100% less the edits."""
    methods: dict[str, Callable[..., Run]] = {"default": partial(Run, budget=100)}
    if poster:
        for mode in ("all", "newest"):
            for order in _ORDERS:
                settings = ("order", order), ("train_on", mode)
                run = partial(Run, strategy="iterative", budget=100, settings=settings)
                methods[f"iterative, {order}, training on {mode}"] = run
        for size in _FIRST_STAGES:
            run = partial(Run, strategy="two-stage", budget=100, settings=(("batch_size", size),))
            methods[f"two-stage, {size}"] = run
    for part in _WITHOUT if parts else ():
        methods[f"default without {part}"] = partial(Run, budget=100, variant=part)
    names = bench.sets(video=False)
    bench.self_train(names)
    rows = [(name, method) for name in names for method in methods]
    runs = [methods[method](name, seed, 0.5) for name, method in rows for seed in bench.seeds]
    efforts = iter(bench.each(partial(_simulate, bench), runs))
    table = []
    for row in rows:
        own = [next(efforts) for _ in bench.seeds]
        saved = [100 - effort.edits for effort in own]
        by_seed = ", ".join(f"{share:.1f}" for share in saved)
        table.append((*row, own[0].round, f"{fmean(saved):.1f}", by_seed))
    print_table(("Set", "Method", "Rounds", "Workload reduction", "By seed"), table)


def _simulate(bench: Bench, run: Run) -> Effort:
    with replaced(_WITHOUT.get(run.variant, {})):
        return bench.simulate(run)


if __name__ == "__main__":
    main()
