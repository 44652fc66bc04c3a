"""The metrics, the simulated annotator and the interpolation baseline."""

import json

import numpy as np
import pytest
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from benchmarks.interpolation import interpolate_clip
from benchmarks.sets import TruthSet
from exchange.boxes import Boxes
from exchange.document import Document, ImageLabels
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core import IsaError, evaluate
from isa_core.api.annotator import Annotator
from isa_core.geometry import to_xyxy
from isa_core.metrics import Counts, count_errors, count_identities, region_scores

A, B, C = [0, 0, 20, 20], [50, 0, 70, 20], [100, 0, 120, 20]


def write(path, frames, classes=("a", "b"), source="v.mp4"):
    images = [ImageLabels(f"{n}.jpg", boxes, 400, 400, source, n) for n, boxes in enumerate(frames)]
    coco.write(path, Document(list(classes), images))
    return path


@pytest.mark.parametrize("seed", range(2))
def test_ap_agrees_with_pycocotools(tmp_path, seed):
    rng, truth, labels = np.random.default_rng(seed), [], []
    for count in rng.integers(0, 9, 12):
        true = np.hstack([rng.uniform(60, 200, (count, 2)), rng.uniform(30, 90, (count, 2))])
        classes = rng.integers(0, 2, count)
        truth.append(Boxes.of(to_xyxy(true), classes, ignore=rng.random(count) < 0.2))
        picks = rng.integers(0, count, rng.choice([0, 6, 260])) if count else np.zeros(0, int)
        predicted = to_xyxy(true[picks] + rng.normal(0, 5, (len(picks), 4)))
        labels.append(
            Boxes.of(
                predicted,
                classes[picks] ^ (rng.random(len(picks)) < 0.1),
                rng.random(len(picks)).round(2),
            )
        )
    files = write(tmp_path / "labels.json", labels), write(tmp_path / "truth.json", truth)
    reference = COCO(files[1])
    run = COCOeval(
        reference, reference.loadRes(json.loads(files[0].read_text())["annotations"]), "bbox"
    )
    run.evaluate(), run.accumulate(), run.summarize()
    mean = evaluate(*files).mean
    assert 0 < mean.ap < 1
    assert [mean.ap, mean.ap50] == pytest.approx(run.stats[:2], abs=1e-9)


def test_siu_by_hand():
    truth = [Boxes.of([[0, 0, 10, 10]])]
    assert region_scores([Boxes.of([[5, 0, 15, 10]], score=0.8)], truth) == pytest.approx(
        (1 - (50 * 1 + 50 * 0.2 + 50 * 0.8) / 150, 50 / 150)
    )
    assert region_scores([Boxes.of([[0, 0, 10, 10]] * 2, score=0.7)], truth) == (1, 1)


def test_siu_agrees_with_painted_heat_maps_pooled_over_frames():
    rng, sides, maps = np.random.default_rng(0), ([], []), np.zeros((2, 4, 60, 60))
    for side, frame in np.ndindex(2, 4):
        low = rng.integers(0, 40, (frame + 1, 2))
        boxes = Boxes.of(
            np.hstack([low, low + rng.integers(1, 20, low.shape)]),
            score=1 if side else rng.random(len(low)),
        )
        sides[side].append(boxes)
        for (x1, y1, x2, y2), score in zip(boxes.xyxy.astype(int), boxes.score, strict=True):
            maps[side, frame, y1:y2, x1:x2] += score
    ours, true = maps.clip(0, 1)
    union = ((ours > 0) | (true > 0)).sum()
    expected = 1 - np.abs(ours - true).sum() / union, ((ours > 0) & (true > 0)).sum() / union
    assert region_scores(*sides) == pytest.approx(expected)


def test_classes_meet_by_name_and_one_absent_from_both_sides_is_skipped(tmp_path):
    truth = write(tmp_path / "t.json", [Boxes.of([A, B]), Boxes.of([A])], ["Car", "bus"])
    labels = write(tmp_path / "l.json", [Boxes.of([A, C], [1, 0])], ["van", "car"])
    result = evaluate(labels, truth)
    assert list(result.classes) == ["Car", "van"]
    assert (result.counts, result.frames_without_labels) == (Counts(1, 1, 2), 1)
    assert (result.classes["Car"].f1, result.mean.f1, result.classes["van"].ap) == (0.5, 0.25, None)
    with pytest.raises(IsaError, match="no frame in common"):
        evaluate(write(labels, [Boxes.of()], source="other.mp4"), truth)


def test_the_annotator_follows_the_protocol(tmp_path):
    region = [200, 200, 300, 300]
    truth = Boxes.of([A, B, C, region], track=[1, 2, 3, -1], ignore=[0, 0, 0, 1])
    loose, misplaced, in_region = [2, 0, 22, 20], [60, 0, 80, 20], [190, 210, 230, 230]
    folder = RoundFolder(tmp_path)
    folder.done.mkdir()
    request = coco.load(
        write(folder.request, [Boxes.of([loose, misplaced, C, in_region], [0, 0, 1, 1], track=7)])
    )
    annotator = Annotator(write(tmp_path / "truth.json", [truth]), request, 0.5)
    assert annotator.count(request).errors == 4  # two each for the misplaced and the mislabelled
    annotator.answer(folder)
    (returned,) = folder.inventory().returns
    assert coco.load(returned).pictures[0].boxes.xyxy.tolist() == [loose, B, C]
    assert "track_id" not in returned.read_text()


@pytest.mark.parametrize(
    ("name", "totals"),
    [
        ("pets09", (10.8, 18.3)),
        ("stadtmitte", (6.8, 7.9)),
        ("kitti", (31.0, 50.8)),
        ("drones", (8.6, 16.5)),
    ],
)
def test_the_interpolation_baseline_gives_the_reference_figures(shared, name, totals):
    for tolerance, expected in zip((0.5, 0.7), totals, strict=True):
        edits, left = 0, Counts()
        for truth in TruthSet.load(shared / "data" / name).clips().values():
            labels, _, made = interpolate_clip(truth, 0.15, tolerance)
            edits, left = edits + made, left + count_errors(labels, truth, tolerance)
        assert 100 * (edits + left.errors) / left.true_boxes == pytest.approx(expected, abs=0.5)


def test_idf1_counts_the_frames_on_which_a_track_is_on_its_own_object():
    true = [Boxes.of([[0, 0, 9, 9], [20, 0, 29, 9]], track=[1, 2])] * 10
    swapped = [boxes.but(track=[7, 8] if at < 7 else [8, 7]) for at, boxes in enumerate(true)]
    assert count_identities(swapped, true) == Counts(14, 6, 6)
    assert count_identities([boxes.but(track=-1) for boxes in true], true).f1 == 0
