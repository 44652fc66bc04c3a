"""Fits the weights of a box's risk: `python -m benchmarks.risks DATA`."""

from collections.abc import Sequence
from dataclasses import asdict
from functools import partial

import click
import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import rankdata

from benchmarks.effort import HELD_OUT
from benchmarks.runs import Bench, Run, benchmark, print_table
from exchange.boxes import Array
from isa_core import Session
from isa_core.matching import match
from isa_core.selection.params import UncertaintyWeights
from isa_core.selection.uncertainty import risk_terms

_WEIGHTS = asdict(UncertaintyWeights())
_BOXES_PER_SET = 5000
"""That a set counts as, at most."""
_PULL = 0.5
"""Towards the present weights, which keeps those of terms that the sets lack."""


@benchmark
def main(bench: Bench) -> None:
    """By logistic regression, on the labels after each round. The held-out sets are not fitted to,
    and each set is scored with weights from the others."""
    images = [Run(name, bench.seeds[0], 0.5, budget=100) for name in bench.sets(video=False)]
    bench.play(runs := bench.runs([0.5], budget=0) + images)
    tables = bench.each(partial(_boxes, bench), runs)
    sets = {
        name: np.vstack([own for run, own in zip(runs, tables, strict=True) if run.set == name])
        for name in sorted({run.set for run in runs})
    }
    rows = []
    for name, table in sets.items():
        weights = _fit([own for other, own in sets.items() if other not in (name, *HELD_OUT)])
        wrong, risk = table[:, 0] > 0, expit(table[:, 1:] @ weights)
        area = (rankdata(risk)[wrong].mean() - (wrong.sum() + 1) / 2) / (~wrong).sum()
        rows.append((name, f"{wrong.mean():.3f}", f"{risk.mean():.3f}", f"{area:.2f}"))
    print_table(("Set", "Wrong", "Mean risk", "AUC"), rows)
    weights = _fit([own for name, own in sets.items() if name not in HELD_OUT])
    for name, weight in zip(_WEIGHTS, weights, strict=True):
        click.echo(f"{name} = {weight:.1f}")


def _boxes(bench: Bench, run: Run) -> Array:
    """A row for each unreviewed box: whether it is wrong, and then its terms."""
    truth, rows = bench.footage(run.set).clips(), [np.zeros((0, 1 + len(_WEIGHTS)))]
    for stage in bench.stages(run)[1:]:
        clips = Session(stage).view.footage().clips
        reviews = sum(int(view.reviewed.sum()) for view in clips)
        for view in clips:
            boxes, wrong = view.boxes, np.ones(len(view.boxes))
            for own in boxes.rows_by_frame():
                true = truth[view.clip.source][boxes.frame[own[0]]].objects
                wrong[own[match(boxes[own], true, run.tolerance)[0]]] = 0
            terms = risk_terms(view.clip, boxes, view.reviewed, reviews)
            table = np.column_stack([wrong, *(terms.get(name, 0 * wrong) for name in _WEIGHTS)])
            rows.append(table[~view.reviewed[boxes.frame]])
    return np.vstack(rows)


def _fit(tables: Sequence[Array]) -> Array:
    table, present = np.vstack(tables), np.array(list(_WEIGHTS.values()))
    counts = np.concatenate([np.full(len(t), min(1, _BOXES_PER_SET / len(t))) for t in tables])
    wrong, terms = table[:, 0], table[:, 1:]

    def loss(weights: Array) -> tuple[float, Array]:
        logits, change = terms @ weights, weights - present
        value = counts @ (np.logaddexp(0, logits) - wrong * logits) + _PULL * change @ change / 2
        return value, terms.T @ (counts * (expit(logits) - wrong)) + _PULL * change

    return minimize(loss, present, jac=True).x


if __name__ == "__main__":
    main()
