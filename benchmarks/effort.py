"""Human effort on a folder of sets, beside interpolation: `python -m benchmarks.effort DATA`."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from statistics import fmean, geometric_mean

import click

from benchmarks.interpolation import best_interpolation, interpolation_effort
from benchmarks.runs import Bench, Outcome, Run, benchmark, print_table
from isa_core.selection import STRATEGIES

HELD_OUT = ("pets09", "kitti0001", "sperm")
"""No parameter of tracking, augmentation, the estimate or the stopping rule is chosen on these."""

_FIGURES = {"opened": ".1f", "edits": ".1f", "f1": ".3f", "idf1": ".2f"}


@benchmark
@click.option(
    "--budget", "budgets", multiple=True, default=[0], help="Percent of the frames. 0: no options."
)
@click.option(
    "--strategy",
    "strategies",
    multiple=True,
    type=click.Choice(list(STRATEGIES)),
    default=["adaptive"],
)
@click.option(
    "--variant",
    type=click.Choice(["plain", "sloppy", "long"]),
    default="plain",
    help="sloppy: the annotator jitters by 5% and misses one in 20. "
    "long: the footage is treated as if it took too long to wait for.",
)
def main(bench: Bench, budgets: list[int], strategies: list[str], variant: str) -> None:
    """DATA holds a folder for each set, with media/ and truth.json. Image sets are passed over."""
    tables = [
        bench.runs([tolerance], strategy=strategy, budget=budget, variant=variant)
        for tolerance, budget, strategy in product(bench.tolerances, budgets, strategies)
    ]
    bench.play([run for runs in tables for run in runs])
    for runs in tables:
        print_effort(bench, bench.play(runs))


def print_effort(bench: Bench, outcomes: Mapping[Run, Outcome]) -> None:
    """Of runs that differ only in their set and seed. With a budget it compares totals, at as many
    key frames. With none it compares work, with the best number of them."""
    first, rows, ratios = next(iter(outcomes)), [], {}
    figure = "total" if first.budget else "work"
    for name, runs in by_set(list(outcomes)).items():
        finals = [outcomes[run].final for run in runs]
        ours, theirs = (
            [getattr(e, figure) for e in finals],
            fmean(_baseline(bench, r) for r in runs),
        )
        ratios[name] = fmean(ours) / theirs
        means = (
            f"{fmean(getattr(e, key) for e in finals):{form}}" for key, form in _FIGURES.items()
        )
        alone, tracked = map(fmean, zip(*(outcomes[r].errors_left for r in runs), strict=True))
        spread = f"{fmean(ours):.1f} ({min(ours):.1f} to {max(ours):.1f})"
        compared = f"{theirs:.1f}", f"{ratios[name]:.2f}", f"{alone:.1f} / {tracked:.1f}"
        rows.append([name + " *" * (name in HELD_OUT), *means, spread, *compared])
    for title, names in (("All", ratios.keys()), ("Held out *", ratios.keys() & HELD_OUT)):
        if names:
            rows.append([title, *[""] * 6, f"{geometric_mean(ratios[n] for n in names):.2f}", ""])
    title = f"Budget {first.budget}%" if first.budget else "No options"
    title += f", {first.strategy}, {first.variant}, tolerance {first.tolerance}"
    header = "Opened", "Edits", "F1", "IDF1", f"{figure.title()} (range)", "Interpolation", "Ratio"
    print_table((title, *header, "Errors: alone / tracked"), rows)


def by_set(runs: Sequence[Run]) -> dict[str, list[Run]]:
    """The held-out sets last."""
    found = defaultdict(list)
    for run in sorted(runs, key=lambda run: (run.set in HELD_OUT, run.set)):
        found[run.set].append(run)
    return found


def _baseline(bench: Bench, run: Run) -> float:
    if not run.budget:
        return best_interpolation(bench.data / run.set, run.tolerance, run.slips).work
    footage = bench.footage(run.set)
    return interpolation_effort(footage, run.budget / 100, run.tolerance, run.slips).total


if __name__ == "__main__":
    main()
