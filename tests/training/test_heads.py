"""The head's stored form, and the regression that tightens its boxes."""

import numpy as np
import pytest
import torch

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import paired_iou
from isa_core.training import head as module
from isa_core.training.box_regression import BoxRegressor
from isa_core.training.ensemble import Ensemble
from isa_core.training.head import Head
from isa_core.training.params import BoxRegressionParams

PARAMS = BoxRegressionParams()


def test_a_head_of_model_format_1_gives_what_it_gave_in_that_release(monkeypatch):
    monkeypatch.setattr(module, "quick_precision", lambda _: torch.float32)
    rng, state = np.random.default_rng(0), Head([4, 4, 4], 1).state_dict()
    del state["dilations"]
    for name in sorted(name for name in state if name.endswith(("weight", "bias"))):
        state[name] = torch.tensor(rng.normal(0, 0.1, state[name].shape), dtype=torch.float32)
    maps = [torch.tensor(100 * rng.normal(size=(1, side, side, 4))) for side in (8, 4, 2)]
    head = Head.of(Head.of(state, [0]).state_dict(), [0])
    logits = head(maps, [torch.ones(1, 4)] * 3)[0][0, :, :, 0].diagonal()[::2]
    assert logits.tolist() == pytest.approx([-0.043, -0.211, -0.134, -0.106], abs=0.002)


def scene(rng):
    """One rectangle, whose share of each cell is all that the maps hold."""
    corner, image = rng.integers(20, 100, 2), np.zeros((256, 256))
    x1, y1, x2, y2 = *corner, *(corner + rng.integers(50, 130, 2))
    image[y1:y2, x1:x2] = 1
    maps = [image.reshape(n, -1, n, 256 // n).mean((1, 3))[..., None] for n in (32, 16, 8)]
    found = np.array([[x1, y1, x2, y2]]) + rng.normal(0, 6, 4)
    frame = FrameFeatures(found, np.ones((1, 1)), maps, None, None, 0, (256, 256))
    return frame, Boxes.of([x1, y1, x2, y2])


@pytest.fixture(scope="module")
def regressor():
    rng = np.random.default_rng(0)
    return BoxRegressor.fit([scene(rng) for _ in range(5)], 60, rng, PARAMS)


def test_loose_boxes_are_tightened_on_frames_that_it_has_not_seen(regressor, tmp_path):
    regressor.save(tmp_path)
    loaded, rng, overlaps = BoxRegressor.load(tmp_path), np.random.default_rng(1), []
    for frame, true in (scene(rng) for _ in range(30)):
        tightened = loaded.refine(frame, Boxes.of(frame.xyxy), PARAMS)
        overlaps.append([paired_iou(own, true.xyxy)[0] for own in (frame.xyxy, tightened.xyxy)])
    before, after = np.mean(overlaps, axis=0)
    assert before < 0.85 < 0.9 < after


def test_there_is_no_regression_without_an_object(tmp_path):
    frame, true = scene(rng := np.random.default_rng(0))
    assert BoxRegressor.fit([(frame, true.but(ignore=True))], 60, rng, PARAMS) is None
    assert BoxRegressor.load(tmp_path) is None


@pytest.mark.parametrize(("weight", "moves"), [(0.9, True), (1.0, False)])
def test_a_class_that_is_left_to_the_detector_keeps_its_boxes(regressor, weight, moves):
    class Model:
        def detect(self, frames):
            return (Boxes.of() for _ in frames)

        def refine(self, frame, boxes):
            return regressor.refine(frame, boxes, PARAMS)

    frame, _ = scene(np.random.default_rng(2))
    ensemble = Ensemble([[0]], Model(), np.array([weight]), np.array([0.85]), 0.85, np.ones(1))
    (found,) = ensemble.candidates([frame])
    assert np.allclose(found.xyxy, frame.xyxy) != moves
