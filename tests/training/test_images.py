"""Training on unrelated images: calibration, the ensemble, and multi-scale heads."""

import numpy as np
import pytest

from exchange.boxes import NO_TRACK, Boxes
from isa_core import Session, evaluate, simulate
from isa_core.detection.cache import FrameFeatures
from isa_core.media.clip import FrameKey
from isa_core.training.calibration import fit_calibration
from isa_core.training.ensemble import Ensemble
from isa_core.training.heads import Heads, levels_for
from isa_core.training.params import FusionParams, TrainingParams
from tests.support import stills
from tests.support.helpers import request_of


def predictions(chance_of_right, images=120):
    """Ten boxes of each of two classes on an image, and those of them that are real."""
    rng, corners = np.random.default_rng(0), np.arange(20)[:, None] * 4 + [0, 0, 3, 3]
    for position in range(images):
        boxes = Boxes.of(corners, np.arange(20) % 2, rng.uniform(0.3, 0.999, 20))
        yield FrameKey(0, position), boxes, boxes[rng.random(20) < chance_of_right(boxes, position)]


def test_each_class_gets_the_threshold_that_saves_most():
    found = predictions(lambda boxes, _: boxes.score > np.array([0.5, 0.95])[boxes.label])
    _, predicted, truth = zip(*found, strict=True)
    fit = fit_calibration(predicted, truth, 0.85, np.zeros(2))
    assert [o.threshold for o in fit] == pytest.approx([0.5, 0.95], abs=0.03)


class StubModel:
    knows, replaces_detector = np.ones(2, bool), False

    def refine(self, frame, boxes):
        return boxes


def test_a_class_goes_to_whichever_of_detector_and_model_has_been_right():
    frames, holdout, reviews = {}, {}, {}
    for key, boxes, truth in predictions(lambda *_: 0.5, 20):
        real = np.isin(boxes.xyxy[:, 0], truth.xyxy[:, 0])
        informed, random = np.where(real, 0.97, 0.2), boxes.score
        scores = np.eye(2)[boxes.label] * np.where(boxes.label == 0, informed, random)[:, None]
        frames[key] = FrameFeatures(boxes.xyxy, scores, [], None, None, 0, (100, 100))
        holdout[key], reviews[key] = (
            boxes.but(score=np.where(boxes.label == 1, informed, random)),
            truth,
        )
    ensemble = Ensemble.uncalibrated([[0], [1]], StubModel(), 0.85)
    detector_weight = ensemble.calibrated_on_holdout(holdout, reviews, frames.get).detector_weight
    assert detector_weight[0] >= 0.75 and detector_weight[1] <= 0.5
    # Before the model has been tried, a detector that has saved edits keeps its class.
    assert (
        ensemble.calibrated_on_holdout(dict.fromkeys(holdout), reviews, frames.get).detector_weight[
            0
        ]
        == 1
    )


@pytest.mark.parametrize(("right", "proposes"), [(1, False), (4, True)])
def test_a_model_that_has_seen_few_boxes_proposes_once_it_would_have_saved_edits(right, proposes):
    boxes = Boxes.of(np.arange(5)[:, None] * 20 + [0, 0, 10, 10], score=0.99)
    frame = FrameFeatures(np.zeros((0, 4)), np.zeros((0, 1)), [], None, None, 0, (100, 100))
    key, ensemble = FrameKey(0, 0), Ensemble.uncalibrated([[], []], StubModel(), 0.85)
    fitted = ensemble.calibrated_on_holdout({key: boxes[:right]}, {key: boxes}, lambda _: frame)
    assert (fitted.thresholds[0] < 0.99) == proposes


@pytest.mark.parametrize(
    ("in_domain", "finds", "detector_f1", "detector_weight"),
    [
        (False, slice(1, 2), 0.9, 1),  # the model misses most objects
        (False, slice(0), 0.0, 1),
        (False, slice(4), 0.9, 0.2),  # it agrees with the detector
        (False, slice(1, 2), 0.3, 0.2),  # the detector never was right
        (True, slice(0), 0.9, 0.2),  # it has learnt that those are false
    ],
)
def test_the_detector_takes_over_where_the_model_fails_out_of_domain(
    in_domain, finds, detector_f1, detector_weight
):
    corners = np.arange(4)[:, None] * 20 + [0, 0, 10, 10]
    model = StubModel()
    model.is_in_domain, model.detect = lambda _: in_domain, lambda _: [Boxes.of(corners)[finds]]
    ensemble = Ensemble(
        [[0], []], model, np.array([0.2, 0]), np.full(2, 0.6), 0.85, np.full(2, detector_f1)
    )
    frame = FrameFeatures(corners, np.full((4, 1), 0.99), [], None, None, 0, (100, 100))
    result = ensemble.with_domain_fallback([(frame, None)])
    assert result.detector_weight.tolist() == [detector_weight, 0]
    assert result.thresholds.tolist() == [0.85 if detector_weight == 1 else 0.6, 0.6]


def test_the_ensemble_uses_the_parameters_that_it_is_given():
    params = TrainingParams(fusion=FusionParams(max_detector_weight=0.3, min_score=0.5))
    model = StubModel()
    model.detect = lambda _: [Boxes.of([0, 0, 10, 10])]
    corners = np.array([[0, 0, 10, 10], [50, 50, 60, 60]])
    frame = FrameFeatures(corners, np.full((2, 1), 0.9), [], None, None, 0, (100, 100))
    ensemble = Ensemble.uncalibrated([[0], []], model, 0.85, params)
    assert next(ensemble.candidates([frame])).score == pytest.approx([0.3 * 0.9 + 0.7])
    assert len(next(Ensemble.uncalibrated([[0], []], model, 0.85).candidates([frame]))) == 2


def test_heads_suit_the_sizes_of_the_objects():
    assert levels_for(np.array([5.0])) == {8, 16}
    assert levels_for(np.array([1300.0])) == {64, 128}
    assert levels_for(np.array([5.0, 100, 1300])) >= {8, 16, 32, 128}


@pytest.mark.slow
def test_a_budget_leaves_the_rest_of_mixed_sizes_to_the_model(tmp_path, quick):
    truth = stills.make_stills(tmp_path / "stills", 24)
    settings = quick | {"budget": 12, "max_side": 128, "training": {"steps": 60}}
    session = Session.create(tmp_path / "s", tmp_path / "stills", stills.CLASSES, **settings)
    final = simulate(session, truth).final
    labels = session.export(tmp_path / "labels.json")
    rest = [image for image in labels.pictures if image.origin == "model"]
    assert len(rest) == 12 and final.round >= 2 and session.status().ended_by == "budget"
    assert all((image.boxes.track == NO_TRACK).all() for image in labels.pictures)
    assert evaluate(tmp_path / "labels.json", truth).counts.f1 > 0.85
    assert "unlike the reviewed" in str(request_of(session, 2)["images"])


@pytest.mark.parametrize(("train_on", "sizes"), [("all", [2, 4, 5]), ("newest", [2, 2, 1])])
def test_it_trains_on_every_batch_or_on_the_newest(train_on, sizes, tmp_path, quick, monkeypatch):
    truth, seen, train = stills.make_stills(tmp_path / "stills", 5), [], Heads.train
    monkeypatch.setattr(Heads, "train", lambda m, k, *r: (seen.append(len(k)), train(m, k, *r)))
    settings = quick | {"order": "original", "batch_size": 2, "train_on": train_on, "max_side": 64}
    simulate(Session.create(tmp_path / "s", tmp_path / "stills", stills.CLASSES, **settings), truth)
    assert seen == sizes
