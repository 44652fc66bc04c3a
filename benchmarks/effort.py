"""Human effort on a folder of sets, beside interpolation: `python -m benchmarks.effort DATA`."""

from itertools import product
from statistics import fmean, geometric_mean

import click

from benchmarks.interpolation import interpolation_effort
from benchmarks.runs import Bench, benchmark, print_table
from isa_core import Effort
from isa_core.selection import STRATEGIES


@benchmark
@click.option(
    "--budget", "budgets", multiple=True, default=[15], help="Percent of the frames. 0: a target."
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
    type=click.Choice(["plain", "sloppy", "steps", "long"]),
    default="plain",
    help="sloppy: isa's annotator jitters by 5% and misses one in 20. steps: as under `isa step`, "
    "with no self-training. long: the footage is treated as if it took too long to wait for.",
)
def main(bench: Bench, budgets: list[int], strategies: list[str], variant: str) -> None:
    """DATA holds a folder for each set, with media/ and truth.json. Image sets are passed over."""
    names = bench.sets()
    runs = [
        run
        for budget, strategy in product(budgets, strategies)
        for run in bench.runs(strategy=strategy, budget=budget, variant=variant)
    ]
    efforts = bench.play(runs)
    for tolerance, budget in product(bench.tolerances, budgets):
        conflicting = {
            name: interpolation_effort(bench.footage(name), (budget or 15) / 100, tolerance)
            for name in names
        }
        rows = [_row(name, "interpolation", [conflicting[name]]) for name in names]
        for strategy in strategies:
            ratios = []
            for name in names:
                which = name, tolerance, strategy, budget
                own = [e for run, e in efforts.items() if (run.set, *run[2:5]) == which]
                rows.append(_row(name, strategy, own))
                ratios.append(fmean(effort.total for effort in own) / conflicting[name].total)
            rows.append(["ratio", strategy, "", "", "", f"{geometric_mean(ratios):.3f}", ""])
        title = f"Tolerance {tolerance}, {f'budget {budget}%' if budget else 'default target'}"
        print_table((title, "Method", "Opened", "Edits", "F1", "Total", "By seed"), rows)


def _row(name: str, method: str, seeds: list[Effort]) -> list[str]:
    opened, edits, f1, total = (
        fmean(getattr(effort, key) for effort in seeds)
        for key in ("opened", "edits", "f1", "total")
    )
    spread = ", ".join(f"{effort.total:.1f}" for effort in seeds) if len(seeds) > 1 else ""
    return [name, method, f"{opened:.1f}", f"{edits:.1f}", f"{f1:.3f}", f"{total:.1f}", spread]


if __name__ == "__main__":
    main()
