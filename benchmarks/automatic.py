"""Labels with no corrections: `python -m benchmarks.automatic DATA`."""

from functools import partial
from itertools import product
from pathlib import Path
from statistics import fmean

from benchmarks.runs import Bench, benchmark, print_table
from exchange.formats import coco
from isa_core import Session, evaluate

SETS = ("kitti", "kitti0001", "pets09", "stadtmitte")
"""Those whose main classes the detector knows."""


@benchmark
def main(bench: Bench) -> None:
    """The F1 of `isa auto`."""
    bench = bench.only(SETS, len(bench.seeds))
    bench.each(partial(labels, bench), jobs(bench))
    print_automatic(bench)


def jobs(bench: Bench) -> list[tuple[str, int]]:
    return list(product(bench.sets(), bench.seeds))


def labels(bench: Bench, job: tuple[str, int]) -> Path:
    name, seed = job
    if not (file := bench.work / name / f"auto-{seed}" / "labels.json").exists():
        session = Session(bench.scanned(name, file.parent, {"seed": seed}).root)
        session.auto()
        coco.write(file, session.labels())
    return file


def print_automatic(bench: Bench) -> None:
    rows = []
    for name in bench.sets():
        truth = bench.footage(name).truth_file
        files = [labels(bench, (name, seed)) for seed in bench.seeds]
        scores = [fmean(evaluate(f, truth, t).counts.f1 for f in files) for t in bench.tolerances]
        rows.append((name, *(f"{f1:.3f}" for f1 in scores)))
    print_table(("`isa auto`", *(f"F1 at {t}" for t in bench.tolerances)), rows)


if __name__ == "__main__":
    main()
