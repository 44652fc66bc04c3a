"""Every table of label quality and effort in the docs: `python -m benchmarks.tables DATA`."""

from collections.abc import Callable
from functools import partial

import click

from benchmarks import automatic, le_tables
from benchmarks.audits import print_estimates
from benchmarks.effort import print_effort
from benchmarks.images import batch_runs, costly_rounds, default_runs, print_reductions
from benchmarks.runs import Bench, benchmark
from benchmarks.skipping import print_skipping
from benchmarks.suspects import print_suspects


@benchmark
def main(bench: Bench) -> None:
    """The papers' tables and `isa auto` have the first seed only, and the sets that suit them."""
    plain, sloppy = (bench.runs([0.5], budget=0, variant=name) for name in ("plain", "sloppy"))
    exact, images = bench.runs([0.7], budget=15), default_runs(bench)
    batches, le = batch_runs(bench.only(["bccd"], 1)), bench.only(le_tables.SETS, 1)
    auto = bench.only(automatic.SETS, 1)
    runs = (*images, *plain, *exact, *sloppy, *batches)
    jobs: list[Callable[[], object]] = [partial(bench.simulate, run) for run in runs]
    jobs += [partial(le_tables.measure, le, job) for job in le_tables.jobs(le)]
    jobs += [partial(automatic.labels, auto, job) for job in automatic.jobs(auto)]
    bench.each(_call, jobs)

    for video in (plain, exact, sloppy):
        print_effort(bench, bench.play(video))
    click.echo(f"Rounds worse than drawing: {costly_rounds([*bench.play(plain).values()])}\n")
    print_estimates(bench.play(plain))
    print_skipping(bench)
    print_reductions(bench.play(images + batches))
    print_suspects(bench)
    automatic.print_automatic(auto)
    le_tables.print_tables(le)


def _call(job: Callable[[], object]) -> None:
    job()


if __name__ == "__main__":
    main()
