"""The tables of Le et al., on other sets: `python -m benchmarks.le_tables DATA`."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import fmean
from typing import Any

import click
import numpy as np

from benchmarks.runs import NO_SELF_TRAINING, Bench, benchmark, print_table, runtime_of
from exchange.boxes import Boxes
from exchange.document import ImageLabels
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core import Progress, Session, evaluate, simulate
from isa_core.engine.chunks import LabelJob, lay_out
from isa_core.engine.labeller import tidy
from isa_core.engine.params import EngineParams
from isa_core.engine.runtime import Runtime
from isa_core.engine.train import label_excerpts
from isa_core.media.clip import FrameKey
from isa_core.metrics import match_to_truth
from isa_core.store.records import ChunkLabels, ChunkVersion
from isa_core.store.workspace import Workspace
from isa_core.tracking.assistant import threshold
from isa_core.training.checkpoints import TrainedModel
from isa_core.training.params import SelfTrainingParams, TrainingParams
from isa_core.training.recurrent import RecurrentTrainer

SETS = ("pets09", "stadtmitte", "kitti")

_TOLERANCE = 0.5
_LEAST_SCORE = 0.1
_WHOLE = "whole"

Figures = dict[str, Sequence[float]]


_ALL_ITERATIONS = EngineParams(TrainingParams(self_training=SelfTrainingParams(converged_f1=2)))
_ASSISTANTS = ("none", "threshold", _WHOLE)


def _without_assistant(
    runtime: Runtime, least: float, model: TrainedModel
) -> dict[FrameKey, Boxes]:
    """Every frame's own detections, from this score up."""
    features, labels = runtime.worker.features, {}
    for clip in runtime.config.clips:
        for frame in features.read(clip, range(len(clip))):
            (boxes,) = model.ensembles.for_clips.candidates([frame])
            labels[frame.key] = boxes[threshold(boxes, least)].but(frame=frame.key.position)
    return labels


@benchmark
def main(bench: Bench) -> None:
    """Only for sets whose classes the detector knows, as the paper assumes."""
    if unsuited := sorted(set(bench.names) - set(SETS)):
        raise click.UsageError(f"--set {unsuited[0]}: name one of {', '.join(SETS)}.")
    bench = bench.only(SETS, len(bench.seeds))
    bench.each(partial(measure, bench), jobs(bench))
    print_tables(bench)


def jobs(bench: Bench) -> list[tuple[str, int, str]]:
    return list(product(bench.sets(), bench.seeds, [*_ASSISTANTS, "IRA", "ISA"]))


def print_tables(bench: Bench) -> None:
    names = bench.sets()
    results: dict[tuple[str, str], list[Sequence[float]]] = {}
    for job in jobs(bench):
        name, figures = job[0], measure(bench, job)
        for row, values in figures.items():
            results.setdefault((row, name), []).append(values)

    def table(title: str, rows: dict[str, str]) -> None:
        def cell(row: str, name: str) -> str:
            return " / ".join(f"{fmean(v):.1f}" for v in zip(*results[row, name], strict=True))

        body = ([shown, *(cell(row, name) for name in names)] for shown, row in rows.items())
        print_table((title, *names), body)

    iterations = {f"ARA, iteration {n}": f"{_WHOLE} {n}" for n in (1, 2, 3)}
    baseline = {"Pretrained, every box": "none 0", "Pretrained, thresholded": "threshold 0"}
    table("mSIU / mIoU / F1", baseline | {"Pretrained, assistant": f"{_WHOLE} 0"} | iterations)
    table("Assistant: mSIU / mIoU / F1", {name: f"{name} 3" for name in _ASSISTANTS})
    methods = {"Manual": "manual", "Pre-train+": "threshold 0 work", "ARA+": f"{_WHOLE} 3 work"}
    table("Corrected: frames / objects", methods | {"IRA": "IRA", "ISA": "ISA"})


def measure(bench: Bench, job: tuple[str, int, str]) -> Figures:
    name, seed, method = job
    path = bench.work / name / f"le-{seed}-{method}"
    if not (result := path / "outcome.json").exists():
        settings: dict[str, Any] = {"seed": seed, "strategy": "hierarchical"}
        workspace = bench.scanned(
            name, path, settings | (NO_SELF_TRAINING if method == "IRA" else {})
        )
        if method in _ASSISTANTS:
            figures = _self_train(bench, name, workspace, method)
        else:
            figures = {method: _correct(bench, name, workspace)}
        result.write_text(json.dumps(figures))
    return json.loads(result.read_text())


def _self_train(bench: Bench, name: str, workspace: Workspace, method: str) -> Figures:
    """All three iterations, also where the labels settle before."""
    footage, figures = bench.footage(name), Figures()
    (state, runtime), truth = runtime_of(workspace, _ALL_ITERATIONS), footage.clips()
    worker, settings = runtime.worker, runtime.config.settings
    label = partial(label_excerpts, state, runtime)
    if method != _WHOLE:
        least = _LEAST_SCORE if method == "none" else settings.assistant.score_threshold
        label = partial(_without_assistant, runtime, least)
    trainer = RecurrentTrainer(worker.features, worker.checkpoints.initial(), settings, Progress())
    chunks = lay_out(runtime.config)
    jobs = [LabelJob(chunk, chunk.frames, {}, {}) for chunk in chunks]
    for number, model in enumerate(trainer.iterations(label)):
        if method == _WHOLE:
            labels = [own for _, own in runtime.executor.label(jobs, model)]
        else:
            boxes = label(model)
            parts = (Boxes.concat(boxes[FrameKey(c, at)] for at in frames) for c, frames in chunks)
            labels = [ChunkLabels(tidy(own.but(track=np.arange(len(own))))) for own in parts]
        with workspace.writing() as tables:
            for chunk, own in zip(chunks, labels, strict=True):
                tables.labels.put(chunk, ChunkVersion(0, 0, ""), own)
        images = Session(workspace.root).export(path := workspace.root / "labels.json").pictures
        found = evaluate(path, footage.truth_file, _TOLERANCE)
        shares = found.mean.siu or 0, found.mean.region_iou or 0, found.counts.f1
        figures[f"{method} {number}"] = [100 * share for share in shares]
        figures[f"{method} {number} work"] = _work(images, truth)
    nothing = [replace(image, boxes=Boxes.of()) for image in images]
    return figures | {"manual": _work(nothing, truth)} if method == _WHOLE else figures


def _correct(bench: Bench, name: str, workspace: Workspace) -> Sequence[float]:
    """Hierarchical Correction down to every frame, so that all the labels end up right."""
    footage = bench.footage(name)
    rounds = simulate(Session(workspace.root), footage.truth_file, _TOLERANCE).final.round
    requests = (RoundFolder.of(workspace.exchange, n + 1).request for n in range(rounds))
    return _work([p for request in requests for p in coco.load(request).pictures], footage.clips())


def _work(proposed: Sequence[ImageLabels], truth: dict[str, list[Boxes]]) -> Sequence[float]:
    """The frames that need an edit, and the edits, in percent of the frames and the true boxes."""
    counts = [
        match_to_truth(p.boxes, truth[str(p.source)][p.frame_index or 0], _TOLERANCE).counts
        for p in proposed
    ]
    objects = sum(own.true_boxes for own in counts)
    return 100 * fmean(c.errors > 0 for c in counts), 100 * sum(c.errors for c in counts) / objects


if __name__ == "__main__":
    main()
