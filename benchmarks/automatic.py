"""Labels with no corrections: `python -m benchmarks.automatic DATA`."""

from statistics import fmean

from benchmarks.runs import Bench, benchmark, print_table
from isa_core import evaluate


@benchmark
def main(bench: Bench) -> None:
    """The F1 of `isa auto`, on the sets where it finds anything."""
    print_automatic(bench)


def print_automatic(bench: Bench) -> None:
    rows = []
    for name in bench.sets():
        truth = bench.footage(name).truth_file
        files = [bench.start(name, seed) / "auto.json" for seed in bench.seeds]
        scores = [fmean(evaluate(f, truth, t).counts.f1 for f in files) for t in bench.tolerances]
        rows += [(name, *(f"{f1:.3f}" for f1 in scores))] * any(scores)
    print_table(("`isa auto`", *(f"F1 at {t}" for t in bench.tolerances)), rows)


if __name__ == "__main__":
    main()
