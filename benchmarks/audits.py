"""Whether the quality estimate can be believed: `python -m benchmarks.audits DATA`."""

from collections import defaultdict
from dataclasses import replace
from functools import partial
from statistics import fmean

import click

from benchmarks.runs import Bench, Run, benchmark, print_table
from exchange.boxes import Boxes
from isa_core import Session
from isa_core.estimates import estimate
from isa_core.media.clip import FrameKey
from isa_core.metrics import Counts, match_to_truth
from isa_core.selection.base import SelectionContext
from isa_core.store.edit_counts import audit_counts

_SIZES = (5, 15, 40)
_DRAWS = 20


@benchmark
@click.option("--budget", default=15, help="Percent of the frames. 0: the default target.")
def main(bench: Bench, budget: int) -> None:
    """Audits the labels after each round again and again, and checks what `status` said too."""
    runs = bench.runs(budget=budget)
    bench.play(runs)
    found: dict[tuple[str, str], list[tuple[float, float, float]]] = defaultdict(list)
    for run, checks in zip(runs, bench.each(partial(_check, bench), runs), strict=True):
        for kind, *check in checks:
            for name in (run.set, "all"):
                found[kind, name].append((check[0], check[1], check[2]))
    rows = [
        (
            *key,
            len(own),
            f"{fmean(low <= true <= high for low, true, high in own):.1%}",
            f"{fmean(true < low for low, true, _ in own):.1%}",
            f"{fmean(high - low for low, _, high in own):.3f}",
        )
        for key, own in sorted(found.items())
    ]
    print_table(("Audit", "Set", "Count", "Holds the true F1", "Too hopeful", "Width"), rows)


def _check(bench: Bench, run: Run) -> list[tuple[str, float, float, float]]:
    """Each check's kind, lower bound, true F1 of the unreviewed frames, and upper bound."""
    truth, checks = bench.footage(run.set).clips(), []
    for number, stage in enumerate(bench.stages(run)):
        session = Session(stage)
        views = session.view.footage().clips
        true, seen = Counts(), {}
        for view in views:
            for at, boxes in enumerate(view.boxes.by_frame(len(view.clip))):
                if not view.reviewed[at]:
                    verdict = match_to_truth(boxes, truth[view.clip.source][at], run.tolerance)
                    answer = Boxes.concat([verdict.right, verdict.missed])
                    seen[FrameKey(view.clip.number, at)] = audit_counts(boxes, answer)
                    true += verdict.counts
        clips = [view.clip for view in views]
        reviewed = {FrameKey(c.number, at) for c in clips for at in range(len(c))} - set(seen)
        context = SelectionContext(clips, [], list, set(), reviewed, 0, False, None, 0)
        said = [("as status said", session.status().rounds[number].estimate)]
        for size in _SIZES:
            for seed in range(_DRAWS):
                drawn = replace(context, seed=hash((run.seed, number, seed)) % 2**32).draw(size)
                said.append((f"{size:2} frames", estimate([seen[key] for key in drawn])))
        checks += [(kind, e.f1.low, true.f1, e.f1.high) for kind, e in said if e]
    return checks


if __name__ == "__main__":
    main()
