"""Labels with no corrections, beside the stock detector: `python -m benchmarks.automatic DATA`."""

from statistics import fmean

from benchmarks.runs import Bench, benchmark, print_table
from benchmarks.stock import StockDetector
from exchange.formats import coco
from isa_core import evaluate
from isa_tui.terminal import reporter


@benchmark
def main(bench: Bench) -> None:
    """F1 of the thresholded detector and of `isa auto`, and the edits that the detector needs."""
    bench.self_train(bench.sets())
    rows = []
    for name in bench.sets():
        footage = bench.footage(name)
        stock = bench.work / name / f"stock-{bench.model.replace('/', '-')}.json"
        if not stock.exists():
            detector = StockDetector(bench.model)
            coco.write(stock, detector.label(footage.media, footage.truth.classes, reporter()))
        for tolerance in bench.tolerances:
            files = [stock, *(bench.start(name, seed) / "auto.json" for seed in bench.seeds)]
            alone, *auto = (evaluate(f, footage.truth_file, tolerance).counts for f in files)
            edits, f1 = 100 * alone.errors / alone.true_boxes, fmean(c.f1 for c in auto)
            rows.append((name, tolerance, f"{edits:.1f}", f"{alone.f1:.3f}", f"{f1:.3f}"))
    print_table(("Set", "Tolerance", "Detector: edits", "Detector: F1", "isa auto: F1"), rows)


if __name__ == "__main__":
    main()
