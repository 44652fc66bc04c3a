"""Workload reduction on unrelated images: `python -m benchmarks.pictures DATA`."""

from collections.abc import Callable
from functools import partial
from statistics import fmean

import click

from benchmarks.runs import Bench, Run, benchmark, print_table
from isa_core import Effort
from isa_core.engine.params import EngineParams
from isa_core.selection.params import AdaptiveParams, SelectionParams
from isa_core.training.params import CalibrationParams, MultiscaleParams, TrainingParams

_ORDERS = ("shuffled", "sorted", "original")
_FIRST_STAGES = ("6%", "10%", "20%")

_WITHOUT = {
    "logit bias": EngineParams(TrainingParams(calibration=CalibrationParams(neighbour_radius=0))),
    "multiscale": EngineParams(TrainingParams(multiscale=MultiscaleParams(enabled=False))),
    "diversity": EngineParams(
        selection=SelectionParams(adaptive=AdaptiveParams(use_diversity=False))
    ),
}


@benchmark
@click.option("--batches", is_flag=True, help="Also the schedules of Adhikari and Huttunen.")
@click.option("--parts", is_flag=True, help="Also the default without each of its parts.")
def main(bench: Bench, batches: bool, parts: bool) -> None:
    """Every image is opened, at tolerance 0.5. The reduction is 100% less the edits."""
    methods: dict[str, Callable[..., Run]] = {"default": partial(Run, budget=100)}
    if batches:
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
    return bench.simulate(run, _WITHOUT.get(run.variant, EngineParams()))


if __name__ == "__main__":
    main()
