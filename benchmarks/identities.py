"""IDF1 of the exported tracks, beside ByteTrack: `python -m benchmarks.identities DATA`.

It needs the packages `trackeval` and `trackers`.
"""

import contextlib
import sys
import tempfile
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import supervision
import trackers
import trackeval

from benchmarks.runs import Bench, Run, benchmark, print_table, runtime_of
from exchange.boxes import Boxes
from exchange.document import Document
from exchange.formats import mot_writer
from isa_core import Session
from isa_core.detection.class_names import counterparts
from isa_core.geometry import nms
from isa_core.metrics import match_to_truth
from isa_core.store.workspace import Workspace
from isa_core.training.ensemble import Ensemble

_BYTETRACK_THRESHOLDS = (0.7, 0.85, 0.95)
"""Its default, and two that suit DETR's high scores. The best of them is reported too."""


@benchmark
def main(bench: Bench) -> None:
    """For the sets of one clip and one class, which TrackEval's MOTChallenge reader can score."""
    rows = []
    for name in bench.sets():
        footage = bench.footage(name)
        if len(footage.clips()) > 1 or len(footage.truth.classes) > 1:
            continue
        runs = [run for run in bench.runs() if run.set == name]
        bench.play(runs)
        first = bench.start(name, bench.seeds[0])
        theirs = [_idf1(_bytetrack(first, t), footage.truth) for t in _BYTETRACK_THRESHOLDS]
        auto = [_idf1(Session(bench.start(name, s)).labels(), footage.truth) for s in bench.seeds]
        rows += [(name, "ByteTrack", f"{theirs[0]:.3f}", "")]
        rows += [(name, "ByteTrack, best threshold", f"{max(theirs):.3f}", "")]
        rows += [(name, "isa auto", *_mean(auto))]
        for tolerance in bench.tolerances:
            ours = [_exported(bench, run) for run in runs if run.tolerance == tolerance]
            rows += [(name, f"isa, tolerance {tolerance}", *_mean(ours))]
    print_table(("Set", "Tracks", "IDF1", "By seed"), rows)


def _mean(scores: list[float]) -> tuple[str, str]:
    return f"{fmean(scores):.3f}", ", ".join(f"{score:.3f}" for score in scores)


def _exported(bench: Bench, run: Run) -> float:
    return _idf1(Session(bench.folder(run) / "session").labels(), bench.footage(run.set).truth)


def _bytetrack(session: Path, threshold: float) -> Document:
    """On the boxes of the same scan."""
    workspace, labels = Workspace(session), Session(session).labels()
    features, clip = runtime_of(workspace)[1].worker.features, workspace.clips[0]
    ensemble = Ensemble.uncalibrated(
        counterparts(labels.classes, features.projection.labels), None, threshold
    )
    tracker = trackers.ByteTrackTracker(
        track_activation_threshold=threshold, high_conf_det_threshold=threshold - 0.1
    )
    frames = []
    for scan in features.read(clip, range(len(clip))):
        boxes = ensemble.detected(scan)
        boxes = boxes[nms(boxes, 0.7)]
        found = tracker.update(supervision.Detections(boxes.xyxy, None, boxes.score, boxes.label))
        boxes = Boxes.of(found.xyxy, track=found.tracker_id + 1)
        frames.append(boxes[boxes.track > 0])
    return _with_boxes(labels, frames)


def _with_boxes(document: Document, frames: Iterable[Boxes]) -> Document:
    pairs = zip(document.pictures, frames, strict=True)
    return replace(document, pictures=[replace(image, boxes=boxes) for image, boxes in pairs])


def _idf1(labels: Document, truth: Document) -> float:
    """A box that matches nothing and lies in an ignore region is left out, as for effort."""
    pairs = list(zip(labels.pictures, truth.pictures, strict=True))
    verdicts = (match_to_truth(ours.boxes, true.boxes, 0.5) for ours, true in pairs)
    labels = _with_boxes(labels, (Boxes.concat([v.right, v.false]) for v in verdicts))
    truth = _with_boxes(truth, (true.boxes.objects for _, true in pairs))
    with tempfile.TemporaryDirectory() as scratch, contextlib.redirect_stdout(sys.stderr):
        for document, path in ((truth, "gt/clip/gt/gt.txt"), (labels, "ours/isa/data/clip.txt")):
            Path(scratch, path).parent.mkdir(parents=True)
            Path(scratch, path).write_text("".join(mot_writer.lines(document)))
        quiet = {"PRINT_CONFIG": False}
        places = {"GT_FOLDER": f"{scratch}/gt", "TRACKERS_FOLDER": f"{scratch}/ours"}
        data = trackeval.datasets.MotChallenge2DBox(
            quiet | places | {"SKIP_SPLIT_FOL": True, "SEQ_INFO": {"clip": len(truth.pictures)}}
        )
        raw = data.get_raw_seq_data("isa", "clip")
        sequence = data.get_preprocessed_seq_data(raw, "pedestrian")
        return float(trackeval.metrics.Identity(quiet).eval_sequence(sequence)["IDF1"])


if __name__ == "__main__":
    main()
