"""Frames with up to 2,000 objects."""

import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from exchange.boxes import Boxes
from exchange.document import Document, ImageLabels
from exchange.formats import coco
from isa_core import Progress, Session, geometry
from isa_core.detection.detector import RawDetections
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.loading import load_network
from isa_core.detection.resolution import Resolution
from isa_core.detection.scan import Scanner, learn_projection
from isa_core.detection.tiling import refine_crowd
from isa_core.engine.labeller import tidy
from isa_core.matching import match
from isa_core.media.sources import index_clips
from isa_core.metrics import match_to_truth
from isa_core.tracking.appearance import Detections
from isa_core.tracking.association import associate
from isa_core.tracking.params import DEFAULTS
from isa_core.tracking.tracklets import Nodes
from isa_core.training.augmentation import make_samples
from isa_core.training.head import Head
from isa_core.training.heads import Heads
from tests.detection.test_tiling import Blots
from tests.support import tiny
from tests.support.scenes import Scene


def crowd(columns, rows, shift=0, zoom=1):
    """An image of white squares on a grid, and their boxes."""
    corners = 16 * np.stack(np.mgrid[:columns, :rows], axis=-1).reshape(-1, 2) + 11 + shift
    image = np.zeros((16 * rows + 32, 16 * columns + 32, 3), np.uint8)
    for x, y in corners:
        image[y : y + 10, x : x + 10] = 255
    boxes = Boxes.of(zoom * np.hstack([corners, corners + 10]))
    return image.repeat(zoom, 0).repeat(zoom, 1), boxes


def found_once(xyxy, truth):
    return len(xyxy) == len(match(Boxes.of(xyxy), truth, 0.5)[0]) == len(truth)


@pytest.mark.slow
def test_a_session_labels_every_object_of_a_crowd(tmp_path, tiny_model):
    (tmp_path / "dish").mkdir()
    frames = [crowd(22, 14, shift, zoom=2) for shift in (0, 1, 2)]
    for number, (image, _) in enumerate(frames):
        cv2.imwrite(tmp_path / "dish" / f"{number}.png", image)
    drawn = [ImageLabels(f"{n}.png", frames[n][1], 768, 512, "dish", n) for n in (0, 2)]
    coco.write(tmp_path / "drawn.json", Document(["cell"], drawn))
    options = {"model": tiny_model, "training": {"steps": 50}, "folders": "frames"}
    session = Session.create(tmp_path / "s", tmp_path / "dish", ["cell"], **options)
    session.import_labels(tmp_path / "drawn.json", reviewed=True)
    session.auto()
    counts = match_to_truth(session.labels().pictures[1].boxes, frames[1][1], 0.5).counts
    assert counts.true_boxes == 308 and counts.f1 > 0.95


@pytest.mark.parametrize("levels", [[8], [8, 16]])
def test_heads_find_2000_objects_of_four_cells_each(levels, monkeypatch):
    y, x = np.indices((80, 100)) // 2 * 2
    corners = np.dstack([x, y, x + 2, y + 2]).astype(np.float32)
    head, frame = Head([1, 1, 1], 1), Scene(1).stabilised[0].features
    head.typical_heat[:] = 0.8
    monkeypatch.setattr(head, "heat", lambda *_: (np.full((1, 80, 100, 1), 0.7), corners[None]))
    heads = Heads("images", None, np.ones(1, bool), 1, 1, tiny.CPU, Progress())
    heads.by_level = dict.fromkeys(levels, head)
    truth = Boxes.of(np.unique(corners.reshape(-1, 4), axis=0) / frame.cells_per_pixel(corners))
    assert len(truth) == 2000 and found_once(next(heads.detect([frame])).xyxy, truth)


def test_the_scan_keeps_2000_confident_boxes(tmp_path):
    image, truth = crowd(50, 40)
    cv2.imwrite(tmp_path / "a.png", image)
    (clip,), resolution = index_clips([tmp_path], None, Progress()), Resolution(1344)
    projection = learn_projection([clip], Blots(), resolution, Progress())
    (scan,) = Scanner(Blots(), projection, resolution, tiny.CPU).scan(clip, [0])
    assert found_once(scan.xyxy, truth)


def with_100_queries(images):
    return [
        RawDetections(xyxy[:100], scores[:100]) for xyxy, scores in Blots().forward(images).found
    ]


@pytest.mark.parametrize("padding", [0, 1200])
def test_a_detector_with_100_queries_finds_2000_objects_wherever_they_are(padding):
    image, truth = crowd(50, 40)
    image = np.pad(image, [(0, padding), (0, padding), (0, 0)])
    xyxy, _ = refine_crowd(with_100_queries(image[None])[0], image, with_100_queries, 100)
    assert found_once(xyxy * np.tile(image.shape[1::-1], 2), truth)


def test_an_ordinary_frame_is_not_quartered():
    image, _ = crowd(7, 7)
    (found,) = with_100_queries(image[None])
    assert refine_crowd(found, image, None, 100) is found


@pytest.mark.parametrize("kind", tiny.HUB + tiny.VISION)
def test_every_architecture_knows_its_capacity_and_quarters_a_full_image(kind, tmp_path):
    network = load_network(str(tiny.save_tiny(kind, tmp_path)), tiny.CPU, Progress())
    image, _ = crowd(6, 6)
    if kind == "ssdlite":  # of a small image, its own suppression leaves fewer
        network.module.nms_thresh = 1
    assert len(network.detect(image[None])[0].xyxy) == network.capacity
    network.decision_threshold = 1e-9
    assert len(OptimisedDetector(network).forward(image[None]).found[0].xyxy) > network.capacity


def test_a_crowd_is_fine_tuned_on_in_parts_that_fit_the_queries():
    samples = make_samples(*crowd(50, 40), 100)
    assert len(samples[0].objects) == 100 and sum(len(s.objects) for s in samples[1:]) >= 2000
    for image, objects in samples:
        white = image[..., 0] == 255
        blobs = cv2.connectedComponentsWithStats(white.astype(np.uint8))[2][1:]
        x, y, width, height, _ = blobs[blobs[:, 4] >= 40].T
        assert len(objects) <= 100 and found_once(np.c_[x, y, x + width, y + height], objects)
    assert len(make_samples(*crowd(7, 7), 100)) == 1


def test_tracks_through_a_crowd_stay_on_their_own_objects_across_a_gap():
    rng, shifts = np.random.default_rng(0), (0, 1, None, 3)
    orders = [rng.permutation(2000 * (shift is not None)) for shift in shifts]
    frames = [
        Detections(crowd(50, 40, shift or 0)[1], np.zeros((2000, 2)), np.ones((2000, 2)))[order]
        for shift, order in zip(shifts, orders, strict=True)
    ]
    bounds, is_key = np.tile([0, 0, 832, 672], (4, 1)), np.arange(4) == 0
    tracks, _ = associate(Nodes.of(frames, 0.85), is_key, bounds, 0.85, DEFAULTS)
    objects = np.concatenate(orders)[tracks.rows].reshape(2000, 3)
    assert len(tracks) == 2000 and (objects == objects[:, :1]).all()


def test_a_frame_keeps_the_2000_best_boxes_so_that_it_can_come_back():
    scores = np.random.default_rng(0).random(2105)
    boxes = Boxes.of([[0, 0, 9, 9]] * 2105, score=scores, frame=[1] * 2100 + [0] * 5)
    few, many = tidy(boxes).by_frame(2)
    assert len(few) == 5 and sorted(many.score) == sorted(scores[:2100])[100:]


@settings(max_examples=20)
@given(st.integers(0, 10_000), st.sampled_from([0.1, 0.5, 0.75]), st.booleans())
def test_searching_for_near_boxes_gives_what_comparing_all_does(seed, overlap, across_classes):
    rng = np.random.default_rng(seed)
    low = rng.integers(0, 100, (320, 2))
    xyxy = np.hstack([low, low + rng.lognormal(2.5, 0.7, (320, 2))])
    boxes = Boxes.of(xyxy, rng.integers(2, size=320), rng.random(320).round(2))
    every, kept = geometry.iou(xyxy, xyxy), []
    clash = (every > overlap) & (across_classes | (boxes.label[:, None] == boxes.label))
    for row in np.argsort(-boxes.score, kind="stable"):
        kept += [] if clash[row, kept].any() else [row]
    assert geometry.nms(boxes, overlap, across_classes).tolist() == kept
    assert (geometry.largest_iou(xyxy + 3, xyxy) == geometry.iou(xyxy + 3, xyxy).max(1)).all()
    inside = (geometry.share_inside(xyxy, xyxy) * (1 - np.eye(320))).max(axis=1)
    assert geometry.occlusion(xyxy) == pytest.approx(inside)
    assert geometry.occlusion_by_frame(boxes) == pytest.approx(inside)
