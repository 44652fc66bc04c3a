"""Whether the quality estimate can be believed: `python -m benchmarks.audits DATA`."""

from collections.abc import Mapping
from statistics import fmean

import click

from benchmarks.runs import Bench, Outcome, Run, benchmark, print_table


@benchmark
@click.option("--budget", default=0, help="Percent of the frames. 0: no options.")
def main(bench: Bench, budget: int) -> None:
    """Compares the F1 that `status` gave with the true one."""
    print_estimates(bench.play(bench.runs(budget=budget)))


def print_estimates(outcomes: Mapping[Run, Outcome]) -> None:
    rows = []
    for title, part in (("At the end", slice(-1, None)), ("After any round", slice(None))):
        pairs = (zip(o.rounds[part], o.estimates[part], strict=True) for o in outcomes.values())
        checks = [(effort.f1, *said) for own in pairs for effort, said in own if said]
        error = fmean(abs(value - true) for true, value, _, _ in checks)
        bias = fmean(value - true for true, value, _, _ in checks)
        held = fmean(low <= true <= high for true, _, low, high in checks)
        width = fmean(high - low for _, _, low, high in checks)
        rows.append(
            (title, len(checks), f"{error:.3f}", f"{bias:+.3f}", f"{held:.0%}", f"{width:.3f}")
        )
    print_table(("Estimate", "Count", "Mean absolute error", "Bias", "Coverage", "Width"), rows)


if __name__ == "__main__":
    main()
