"""Both trackers, through the `Tracker` protocol."""

import numpy as np
import pytest

from isa_core import Progress
from isa_core.tracking.params import SiameseParams
from isa_core.tracking.sam2 import Sam2
from isa_core.tracking.siamese import SiameseTracker
from tests.support import tiny
from tests.support.scenes import HEIGHT, WIDTH, Scene, box_at, walk


@pytest.mark.parametrize("kind", ["siamese", "sam2"])
def test_a_tracker_yields_a_box_in_pixels_and_a_confidence_per_object_and_frame(kind, tmp_path):
    scene = Scene(3, walk(range(3), 100, 4), walk(range(3), 280, -4))
    if kind == "siamese":
        tracker, frames = SiameseTracker(SiameseParams()), scene.stabilised
    else:  # its weights are random
        tracker = Sam2(str(tiny.save_tiny_sam(tmp_path)), tiny.CPU, Progress())
        frames = np.random.default_rng(0).integers(0, 255, (3, HEIGHT, WIDTH, 3), np.uint8)
    steps = tracker.follow(iter(frames), scene.truth(0).xyxy)
    found = [next(steps), steps.send(scene.truth(0).xyxy), *steps]
    assert len(found) == 3
    for xyxy, confidence in found:
        assert (xyxy.shape, confidence.shape) == ((2, 4), (2,)) and (confidence <= 1).all()
        visible = xyxy[~np.isnan(xyxy).any(axis=1)]
        assert (visible[:, 2:] - visible[:, :2] > 1).all()
        assert (visible >= 0).all() and (visible <= [WIDTH, HEIGHT] * 2).all()


def test_the_siamese_tracker_is_finer_than_a_cell():
    scene = Scene(2, {0: (100, 96), 1: (111, 91)})
    _, (xyxy, similarity) = SiameseTracker(SiameseParams()).follow(
        scene.stabilised, scene.truth(0).xyxy
    )
    assert xyxy[0] == pytest.approx(box_at(111, 91), abs=2) and similarity[0] > 0.8


def test_the_siamese_tracker_searches_around_a_corrected_box():
    scene = Scene(2, {0: (100, 96), 1: (250, 96)})
    steps = SiameseTracker(SiameseParams()).follow(scene.stabilised, scene.truth(0).xyxy)
    next(steps)
    xyxy, _ = steps.send(box_at(242, 96)[None])
    assert xyxy[0] == pytest.approx(box_at(250, 96), abs=2)
