"""Geometry, edits, fusion and class names."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torchvision import ops

from exchange.boxes import Boxes
from isa_core import geometry
from isa_core.detection.class_names import counterparts
from isa_core.geometry import iou, nms, to_cxcywh, to_xyxy
from isa_core.matching import match
from isa_core.store.edits import Edits, count_edits, same
from isa_core.training import fusion

corner, side = st.floats(0, 100), st.floats(1, 60)
corners = st.lists(st.tuples(corner, corner, side, side), max_size=8).map(
    lambda rows: to_xyxy(np.array(rows).reshape(-1, 4))
)
A, B, C = [0, 0, 20, 20], [50, 0, 70, 20], [100, 0, 120, 20]


@given(corners, corners)
def test_iou_agrees_with_torchvision(a, b):
    assert iou(a, b) == pytest.approx(ops.box_iou(torch.tensor(a), torch.tensor(b)).numpy())
    assert to_xyxy(to_cxcywh(a)) == pytest.approx(a)


@given(corners)
def test_suppression_agrees_with_torchvision(xyxy):
    scores = np.random.default_rng(0).random(len(xyxy))
    expected = ops.nms(torch.tensor(xyxy), torch.tensor(scores), 0.31)
    assert list(nms(Boxes.of(xyxy, score=scores), 0.31)) == expected.tolist()


@given(corners)
def test_rounding_and_reordering_are_no_edits(xyxy):
    before, after = Boxes.of(xyxy), Boxes.of(np.trunc(xyxy)[::-1])
    assert same(before, after) and count_edits(before, after) == Edits()


def test_matching_prefers_more_pairs_to_tighter_ones():
    a, b = Boxes.of([[0, 0, 10, 10], [3, 0, 13, 10]]), Boxes.of([[0, 0, 10, 10], [-3, 0, 7, 10]])
    assert [list(rows) for rows in match(a, b, 0.5)] == [[0, 1], [1, 0]]


def test_each_kind_of_edit_is_told_apart():
    before = Boxes.of([A, B, C])
    after = Boxes.of([[4, 0, 24, 20], B, [0, 90, 9, 99]], label=[0, 1, 0])
    assert count_edits(before, after) == Edits(added=1, moved=1, relabelled=1, deleted=1)


def test_fusion_averages_what_both_see_and_halves_the_rest():
    fused = fusion.fuse(
        Boxes.of([A, B], score=0.9), Boxes.of([[2, 0, 22, 20]], score=0.9), np.array([0.5])
    )
    assert fused.xyxy.tolist() == [[1, 0, 21, 20], B]
    assert fused.score == pytest.approx([0.9, 0.45])


def test_reviewed_frames_set_the_threshold_and_the_detector_weight():
    found, reviewed = [Boxes.of([A, B], score=[0.62, 0.48])], [Boxes.of([A])]
    thresholds = fusion.calibrate(found, reviewed, 2, 0.85)
    assert 0.48 < thresholds[0] < 0.62 and thresholds[1] == 0.85
    assert list(fusion.rescale(found[0], thresholds, 0.85).score >= 0.85) == [True, False]
    scores = (fusion.f1_by_class([Boxes.of([box])], reviewed, 1, 0.85)[0] for box in (A, B))
    right, wrong = map(fusion.weight_from_f1, scores)
    assert right > wrong == 0


def test_class_names_meet_the_detectors():
    labels = ["N/A", "person", "car", "motorcycle", "bus", "truck", "traffic light"]
    classes = ["Pedestrian", "motorbikes", "traffic_light", "drone", "行人", "vehicle", "car"]
    assert counterparts(classes, labels) == [[1], [3], [6], [], [], [4, 5], [2]]
    assert counterparts(["pedestrian", "person"], labels) == [[], [1]]


@given(st.integers(0, 2**32), st.integers(0, 120))
def test_many_boxes_at_once_give_what_one_by_one_does(seed, count):
    rng = np.random.default_rng(seed)
    corners = rng.uniform(0, 60, (count, 2))
    xyxy = np.hstack([corners, corners + rng.uniform(5, 40, (count, 2))])
    boxes = Boxes.of(
        xyxy, rng.integers(2, size=count), rng.random(count), -1, rng.integers(9, size=count)
    )
    crowded = geometry.occlusion_by_frame(boxes)
    for rows in boxes.rows_by_frame():
        assert crowded[rows] == pytest.approx(geometry.occlusion(xyxy[rows]))
    kept, overlap = [], geometry.iou(xyxy, xyxy) * (boxes.label[:, None] == boxes.label)
    for row in np.argsort(-boxes.score):
        kept += [row] if (overlap[row, kept] <= 0.3).all() else []
    assert geometry.nms(boxes, 0.3).tolist() == kept
