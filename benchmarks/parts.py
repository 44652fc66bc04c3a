"""What each part of the engine contributes: `python -m benchmarks.parts DATA`."""

from collections.abc import Callable
from functools import partial
from operator import truediv
from pathlib import Path
from statistics import fmean, geometric_mean
from typing import Any

from benchmarks.runs import Bench, Run, benchmark, print_table, replaced, workshop_of
from isa_core import Effort
from isa_core.engine.executor import CheckpointRef
from isa_core.engine.labeller import label_shot
from isa_core.media.clip import shots
from isa_core.metrics import count_errors
from isa_core.store.state import SessionState
from isa_core.store.track_hints import reviewed_with_hints
from isa_core.store.workspace import Workspace
from isa_core.tracking.appearance import embed_boxes


def _unchanged(first: Any, *_: Any) -> Any:
    return first


_WITHOUT: dict[str, dict[str, Any]] = {
    "nothing": {},
    "the detector's drifting bias": {"tracking.smoothing._BIAS": 1e-3},
    "exact drawn boxes": {"tracking.smoothing._DRAWN": 0.1},
    "noise fitted to each track": {"tracking.trajectory._SCALES": {}},
    "optical flow": {
        "tracking.smoothing._FLOW": 1e3,
        "propagation.paths._against_flow": lambda *_: 0,
    },
    "whole boxes at the image's edge": {"tracking.smoothing._uncut": _unchanged},
    "untangling": {"propagation.clip.untangle": _unchanged},
    "ending halfway": {"propagation.clip.end_halfway": _unchanged},
    "no new object beside a key frame": {"propagation.clip.near_a_key": _unchanged},
    "cuts": {},
}
"""What to replace in `isa_core`, to do without each part of propagation."""
_STAGES = 2


@benchmark
def main(bench: Bench) -> None:
    """Parts of propagation are replayed on the last rounds, with the same head and answers.
    Parts that change what is learnt or asked get whole sessions."""
    runs, names = bench.runs(), bench.sets()
    efforts = bench.play(runs)
    replays = dict(zip(runs, bench.each(partial(_replay, bench), runs), strict=True))

    def row(part: str, figure: Callable[[Run], float], base: Callable[[Run], float]) -> list[str]:
        means = [[fmean(f(r) for r in runs if r.set == n) for n in names] for f in (figure, base)]
        ratio = geometric_mean(map(truediv, *means))
        return [part, *(f"{mean:.1f}" for mean in means[0]), f"{ratio:.2f}"]

    def left(part: str, run: Run) -> float:
        return replays[run][part]

    rows = [row(part, partial(left, part), partial(left, "nothing")) for part in _WITHOUT]
    print_table(("Errors left, without", *names, "Ratio"), rows)

    others = {
        "nothing": list(efforts.values()),
        "choosing by doubt": list(bench.play([r._replace(strategy="even") for r in runs]).values()),
        "training on neighbours": bench.each(partial(_without_neighbours, bench), runs),
    }
    totals = {
        part: {run: effort.total for run, effort in zip(runs, own, strict=True)}
        for part, own in others.items()
    }
    rows = [row(p, own.__getitem__, totals["nothing"].__getitem__) for p, own in totals.items()]
    print_table(("Total, without", *names, "Ratio"), rows)


def _without_neighbours(bench: Bench, run: Run) -> Effort:
    with replaced({"rounds.learning._NEIGHBOURS_EACH": 0}):
        return bench.simulate(run._replace(variant="no-neighbours"))


def _replay(bench: Bench, run: Run) -> dict[str, float]:
    """The false and missed boxes, in percent of the true ones."""
    stages = [_errors(bench, run, stage) for stage in bench.stages(run)[-_STAGES:]]
    return {part: fmean(stage[part] for stage in stages) for part in _WITHOUT}


def _errors(bench: Bench, run: Run, stage: Path) -> dict[str, float]:
    workspace, truth = Workspace(stage), bench.footage(run.set).clips()
    equipment, clips = workshop_of(workspace).equipment, workspace.clips
    with workspace.reading() as tables:
        state, cuts, saved = (
            SessionState.read(tables),
            tables.labels.cuts(),
            tables.labels.ensembles(),
        )
    ensemble = CheckpointRef(state.trained and state.trained.model, saved).need(equipment).for_clips
    reviews, settings = reviewed_with_hints(state), workspace.settings().assistant
    errors = dict.fromkeys(_WITHOUT, 0.0)
    percent = 100 / sum(len(boxes.objects) for frames in truth.values() for boxes in frames)
    for clip in clips:
        scans = list(equipment.features.read(clip, range(len(clip))))
        seen = [embed_boxes(scan, ensemble.candidates(scan)) for scan in scans]
        for part, replacements in _WITHOUT.items():
            with replaced(replacements):
                for shot in shots(len(clip), [] if part == "cuts" else cuts[clip.number]):
                    own = slice(shot.start, shot.stop)
                    keys = (k for k in reviews if k.clip == clip.number and k.position in shot)
                    reviewed = {key.position - shot.start: reviews[key] for key in keys}
                    boxes = label_shot(scans[own], seen[own], reviewed, settings)
                    true = truth[clip.source][shot.start : shot.stop]
                    errors[part] += (
                        percent
                        * count_errors(boxes.by_frame(len(shot)), true, run.tolerance).errors
                    )
    return errors


if __name__ == "__main__":
    main()
