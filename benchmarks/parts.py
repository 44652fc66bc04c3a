"""What each part of the engine contributes: `python -m benchmarks.parts DATA`."""

from functools import partial
from operator import truediv
from statistics import fmean, geometric_mean

from benchmarks.runs import Bench, Outcome, Run, benchmark, print_table, runtime_of
from isa_core.engine.params import EngineParams
from isa_core.engine.train import train
from isa_core.engine.training_set import reviewed_with_hints
from isa_core.media.clip import shots
from isa_core.metrics import count_errors
from isa_core.store.workspace import Workspace
from isa_core.tracking.appearance import embed_boxes
from isa_core.tracking.params import (
    CameraMotionParams,
    GapParams,
    IdSwitchParams,
    LinkParams,
    PropagationParams,
    SmoothingParams,
    TrackingParams,
)
from isa_core.tracking.shot import label_shot
from isa_core.training.params import BoxRegressionParams, TrainingParams, ViewParams

_WITHOUT = {
    "nothing": TrackingParams(),
    "the detector's drifting bias": TrackingParams(smoothing=SmoothingParams(bias_std=1e-3)),
    "exact drawn boxes": TrackingParams(smoothing=SmoothingParams(drawn_std=0.1)),
    "noise fitted to each track": TrackingParams(smoothing=SmoothingParams(fit_noise=False)),
    "optical flow": TrackingParams(smoothing=SmoothingParams(flow_std=1e3)),
    "restoring truncated boxes": TrackingParams(smoothing=SmoothingParams(restore_truncated=False)),
    "fixing id switches": TrackingParams(id_switches=IdSwitchParams(passes=0)),
    "abrupt moves": TrackingParams(links=LinkParams(abrupt=1e-6, min_abrupt=1e-6)),
    "appearance": TrackingParams(links=LinkParams(max_appearance_cost=0)),
    "dropping boxes in gaps": TrackingParams(gaps=GapParams(max_error=1e3)),
    "zoom compensation": TrackingParams(camera_motion=CameraMotionParams(max_zoom=0)),
    "no new object beside a key frame": TrackingParams(
        propagation=PropagationParams(new_track_margin=0)
    ),
    "cuts": TrackingParams(),
}
"""The parameters that leave out each part of propagation."""
_TRAINED_WITHOUT = {
    "augmented views": TrainingParams(views=ViewParams(per_frame=0)),
    "box regression": TrainingParams(box_regression=BoxRegressionParams(max_examples=0)),
}


@benchmark
def main(bench: Bench) -> None:
    """Parts of propagation are replayed on the last round, with the same head and answers.
    Parts that change training or selection get whole sessions."""
    runs, names = bench.runs(), bench.sets()

    def table(title: str, figures: dict[str, list[float]]) -> None:
        """`figures` has a value for each run."""
        means = {
            part: [fmean(v for r, v in zip(runs, own, strict=True) if r.set == n) for n in names]
            for part, own in figures.items()
        }
        ratios = {p: geometric_mean(map(truediv, means[p], means["nothing"])) for p in means}
        rows = [[p, *(f"{mean:.1f}" for mean in means[p]), f"{ratios[p]:.2f}"] for p in means]
        print_table((title, *names, "Ratio"), rows)

    outcomes = {"nothing": list(bench.play(runs).values())}
    replays = bench.each(partial(_errors, bench), runs)
    table("Errors left, without", {part: [own[part] for own in replays] for part in _WITHOUT})
    outcomes["uncertainty"] = list(bench.play([r._replace(strategy="even") for r in runs]).values())
    for part in _TRAINED_WITHOUT:
        outcomes[part] = bench.each(partial(_trained_without, bench, part), runs)
    table("Total, without", {part: [o.final.total for o in own] for part, own in outcomes.items()})


def _trained_without(bench: Bench, part: str, run: Run) -> Outcome:
    return bench.simulate(run._replace(variant=part), EngineParams(_TRAINED_WITHOUT[part]))


def _errors(bench: Bench, run: Run) -> dict[str, float]:
    """The false and missed boxes, in percent of the true ones."""
    workspace, truth = Workspace(bench.folder(run) / "session"), bench.footage(run.set).clips()
    (state, runtime), clips = runtime_of(workspace), workspace.clips
    with workspace.reading() as tables:
        cuts = tables.labels.cuts()
    ensemble = train(state, runtime).ensembles.for_clips  # it is up to date, and only loaded
    reviews, settings = reviewed_with_hints(state), workspace.settings().assistant
    errors = dict.fromkeys(_WITHOUT, 0.0)
    percent = 100 / sum(len(boxes.objects) for frames in truth.values() for boxes in frames)
    for clip in clips:
        features = list(runtime.worker.features.read(clip, range(len(clip))))
        detections = list(map(embed_boxes, features, ensemble.candidates(features)))
        for part, params in _WITHOUT.items():
            for shot in shots(len(clip), [] if part == "cuts" else cuts[clip.number]):
                own = slice(shot.start, shot.stop)
                keys = (k for k in reviews if k.clip == clip.number and k.position in shot)
                reviewed = {key.position - shot.start: reviews[key] for key in keys}
                boxes = label_shot(features[own], detections[own], reviewed, settings, params)
                labels, true = boxes.by_frame(len(shot)), truth[clip.source][own]
                errors[part] += percent * count_errors(labels, true, run.tolerance).errors
    return errors


if __name__ == "__main__":
    main()
