"""Workload reduction on unrelated images: `python -m benchmarks.images DATA`."""

from collections import defaultdict
from collections.abc import Mapping
from functools import partial
from itertools import pairwise, product
from statistics import fmean

import click

from benchmarks.runs import Bench, Outcome, Run, benchmark, print_table
from isa_core.engine.params import EngineParams
from isa_core.selection.params import AdaptiveParams, SelectionParams
from isa_core.training.params import CropParams, MultiscaleParams, TrainingParams, ViewParams

_WITHOUT = {
    "augmented views": EngineParams(TrainingParams(views=ViewParams(per_frame=0))),
    "the crop classifier": EngineParams(TrainingParams(crops=CropParams(min_confused_share=2))),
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
    runs = default_runs(bench) + batch_runs(bench) * batches
    runs += [run._replace(variant=part) for part in _WITHOUT for run in default_runs(bench)] * parts
    print_reductions(dict(zip(runs, bench.each(partial(_simulate, bench), runs), strict=True)))


def default_runs(bench: Bench) -> list[Run]:
    names = bench.sets(video=False)
    return [Run(name, seed, 0.5, budget=100) for seed in bench.seeds for name in names]


def batch_runs(bench: Bench) -> list[Run]:
    modes = product(("all", "newest"), ("shuffled", "sorted", "original"))
    schedules = [("iterative", {"order": order, "train_on": mode}) for mode, order in modes]
    schedules += [("two-stage", {"batch_size": size}) for size in ("6%", "10%", "20%")]
    return [
        run._replace(strategy=strategy, settings=tuple(settings.items()))
        for run in default_runs(bench)
        for strategy, settings in schedules
    ]


def print_reductions(outcomes: Mapping[Run, Outcome]) -> None:
    methods, rows = defaultdict(list), []
    for run, outcome in outcomes.items():
        without = [] if run.variant == "plain" else [f"without {run.variant}"]
        method = ", ".join([run.strategy, *dict(run.settings).values(), *without])
        methods[run.set, method].append(outcome)
    for row, own in methods.items():
        saved = [100 - outcome.final.edits for outcome in own]
        spread = f"{fmean(saved):.1f} ({min(saved):.1f} to {max(saved):.1f})"
        rows.append((*row, spread, costly_rounds(own)))
    print_table(("Set", "Method", "Workload reduction (range)", "Rounds worse than drawing"), rows)


def costly_rounds(outcomes: list[Outcome]) -> str:
    """After the first, those that took more edits than their frames have objects."""
    rounds = [pair for outcome in outcomes for pair in pairwise(outcome.rounds)]
    worse = sum(b.edits - a.edits > b.checked - a.checked + 1e-9 for a, b in rounds)
    return f"{worse} of {len(rounds)}"


def _simulate(bench: Bench, run: Run) -> Outcome:
    return bench.simulate(run, _WITHOUT.get(run.variant, EngineParams()))


if __name__ == "__main__":
    main()
