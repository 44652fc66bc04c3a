"""Unrelated images: choosing them, learning from them, and the poster's schedules."""

from dataclasses import replace

import numpy as np
import pytest

from exchange.boxes import NO_TRACK, Boxes
from isa_core import IsaError, Session, evaluate, simulate
from isa_core.detection.cache import FrameFeatures
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.selection import STRATEGIES
from isa_core.selection.base import SelectionContext
from isa_core.selection.diversity import most_diverse
from isa_core.training.calibration import HoldoutImage, fit_calibration, logit_bias
from isa_core.training.ensemble import Ensemble
from isa_core.training.heads import Heads
from isa_core.training.multiscale import levels_for, stretched
from tests.support import stills
from tests.support.helpers import request_of
from tests.support.staging import stage


def folder(images):
    return Clip(0, "stills", "stills", None, "images", (Frame(100, 100),) * images)


def rounds(strategy, images, budget=None, labels=None, **fields):
    labels = labels or Boxes.of()
    context = SelectionContext(
        [folder(images)], [[]], lambda: [labels], set(), set(), budget or images, False, None, 0
    )
    found, asked = [], set()
    while choice := STRATEGIES[strategy].choose(
        replace(context, asked=asked, reviewed=asked, **fields)
    ):
        found.append([key.position for key in choice])
        asked = asked | set(choice)
    return found


def test_the_posters_orders():
    counts = Boxes.of([[0, 0, 9, 9]] * 6, frame=[4, 4, 4, 1, 1, 3])
    assert rounds("iterative", 5, order="original", batch=2) == [[0, 1], [2, 3], [4]]
    assert rounds("iterative", 5, labels=counts, order="sorted", batch=2) == [[4, 1], [3, 0], [2]]
    shuffled = rounds("iterative", 120)
    assert list(map(len, shuffled)) == [50, 50, 20]
    assert sorted(order := np.concatenate(shuffled)) == list(range(120)) != list(order)
    assert rounds("iterative", 120, seed=1) != shuffled
    assert list(map(len, rounds("iterative", 120, budget=70))) == [50, 20]


def test_two_stages():
    assert list(map(len, rounds("two-stage", 200))) == [12, 188]
    assert list(map(len, rounds("two-stage", 200, budget=50, batch=20))) == [20, 30]


def test_default_rounds_start_small_and_grow():
    embeddings = np.random.default_rng(0).normal(size=(1000, 8))
    found = rounds("adaptive", 1000, embeddings=lambda _: embeddings)
    sizes = list(map(len, found))
    assert sizes[0] <= 8 and 100 < max(sizes) < 200 and len(sizes) < 22
    assert sorted(np.concatenate(found)) == list(range(1000))
    assert max(map(len, rounds("adaptive", 1000, batch=30))) == 30


@pytest.mark.parametrize("seed", range(5))
def test_images_are_chosen_from_every_kind_that_is_not_reviewed(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.repeat(np.arange(5), [200, 60, 15, 15, 10]))
    embeddings = np.eye(16)[kinds] + rng.normal(0, 0.02, (300, 16))
    taken = np.arange(300) == np.flatnonzero(kinds == 0)[0]
    assert sorted(kinds[most_diverse(embeddings, taken, np.zeros(300), 4, rng)]) == [1, 2, 3, 4]


def test_identical_images_are_each_chosen_once():
    rng = np.random.default_rng(0)
    assert sorted(most_diverse(np.ones((9, 4)), np.arange(9) < 2, np.zeros(9), 7, rng)) == [
        *range(2, 9)
    ]


def guesses(chance_of_right, images=120):
    """Ten boxes of each of two classes on an image, and those of them that are real."""
    rng, corners = np.random.default_rng(0), np.arange(20)[:, None] * 4 + [0, 0, 3, 3]
    for position in range(images):
        boxes = Boxes.of(corners, np.arange(20) % 2, rng.uniform(0.3, 0.999, 20))
        yield FrameKey(0, position), boxes, boxes[rng.random(20) < chance_of_right(boxes, position)]


def test_each_class_gets_the_threshold_that_saves_most():
    found = guesses(lambda boxes, _: boxes.score > np.array([0.5, 0.95])[boxes.label])
    holdout = [HoldoutImage(key, Boxes.of(), boxes, truth) for key, boxes, truth in found]
    odds = fit_calibration(holdout, np.zeros(2), 0.85)
    assert [o.threshold for o in odds] == pytest.approx([0.5, 0.95], abs=0.03)


@pytest.mark.parametrize("drifts", [True, False])
def test_neighbours_move_a_threshold_only_if_they_have_foretold_anything(drifts):
    found = guesses(lambda b, at: b.score**2 + (0.3 if at < 60 else -0.3) * drifts)
    holdout = [HoldoutImage(key, Boxes.of(), boxes, truth) for key, boxes, truth in found][::2]
    odds = fit_calibration(holdout, np.zeros(2), 0.85)[0]
    shift = logit_bias(odds, [trial.key for trial in holdout], 0, 120)[1::2]
    if drifts:
        assert shift[:25].mean() > 0.5 and shift[35:].mean() < -0.5
    else:
        assert np.abs(shift).mean() < 0.1


class Knowing:
    knows, replaces_detector = np.ones(2, bool), False


def test_a_class_goes_to_whichever_of_detector_and_model_has_been_right():
    scans, holdout, reviews = {}, {}, {}
    for key, boxes, truth in guesses(lambda *_: 0.5, 20):
        real = np.isin(boxes.xyxy[:, 0], truth.xyxy[:, 0])
        wise, wild = np.where(real, 0.97, 0.2), boxes.score
        scores = np.eye(2)[boxes.label] * np.where(boxes.label == 0, wise, wild)[:, None]
        scans[key] = FrameFeatures(boxes.xyxy, scores, [], None, None, 0, (100, 100))
        holdout[key], reviews[key] = boxes.but(score=np.where(boxes.label == 1, wise, wild)), truth
    ensemble = Ensemble.untested([[0], [1]], Knowing(), 0.85)
    detector_weight = ensemble.tried(holdout, reviews, scans.get, []).detector_weight
    assert detector_weight[0] >= 0.75 and detector_weight[1] <= 0.5
    # Before the model has been tried, a detector that has saved edits keeps its class.
    assert ensemble.tried(dict.fromkeys(holdout), reviews, scans.get, []).detector_weight[0] == 1


@pytest.mark.parametrize(
    ("at_home", "finds", "detector_f1", "trust"),
    [
        (False, slice(1, 2), 0.9, 1),  # blind in a strange scene
        (False, slice(0), 0.0, 1),
        (False, slice(4), 0.9, 0.2),  # it agrees with the detector
        (False, slice(1, 2), 0.3, 0.2),  # the detector never was right
        (True, slice(0), 0.9, 0.2),  # it has learnt that those are false
    ],
)
def test_the_detector_takes_over_where_the_model_is_lost(
    at_home, finds, detector_f1, detector_weight
):
    corners = np.arange(4)[:, None] * 20 + [0, 0, 10, 10]
    model = Knowing()
    model.is_in_domain, model.detect = lambda _: at_home, lambda _: Boxes.of(corners)[finds]
    ensemble = Ensemble(
        [[0], []], model, np.array([0.2, 0]), np.full(2, 0.6), 0.85, np.full(2, detector_f1)
    )
    with_domain_fallback = ensemble.with_domain_fallback(
        [FrameFeatures(corners, np.full((4, 1), 0.99), [], None, None, 0, (100, 100))]
    )
    assert with_domain_fallback.detector_weight.tolist() == [detector_weight, 0]
    assert with_domain_fallback.thresholds.tolist() == [0.85 if detector_weight == 1 else 0.6, 0.6]


def test_heads_suit_the_sizes_of_the_objects():
    assert levels_for(np.array([5.0])) == {8, 16}
    assert levels_for(np.array([1300.0])) == {64, 128}
    assert levels_for(np.array([5.0, 100, 1300])) >= {8, 16, 32, 128}


@pytest.mark.parametrize("seed", range(5))
def test_stretched_features_stay_under_their_boxes(seed):
    maps = [np.zeros((480 // stride, 640 // stride, 1)) for stride in (8, 16, 32)]
    for grid in maps:
        grid[len(grid) // 3 :, : grid.shape[1] // 4] = 1
    scan = stretched(
        FrameFeatures(None, None, maps, None, None, 0, (640, 480)), np.random.default_rng(seed)
    )
    assert scan.maps[2].shape != maps[2].shape
    for grid, zoom in zip(scan.maps, (4, 2, 1), strict=True):
        assert grid.shape[:2] == tuple(zoom * side for side in scan.maps[2].shape[:2])
        rows, columns, _ = np.nonzero(grid)
        box = [columns.min(), rows.min(), columns.max() + 1, rows.max() + 1]
        assert box == pytest.approx([0, 160, 160, 480] * scan.cells_per_pixel(grid), abs=0.51)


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


@pytest.mark.parametrize(("train_on", "lessons"), [("all", [2, 4, 5]), ("newest", [2, 2, 1])])
def test_it_trains_on_every_batch_or_on_the_newest(
    train_on, training_set, tmp_path, quick, monkeypatch
):
    truth, seen, train = stills.make_stills(tmp_path / "stills", 5), [], Heads.train
    monkeypatch.setattr(Heads, "train", lambda m, k, *r: (seen.append(len(k)), train(m, k, *r)))
    settings = quick | {"order": "original", "batch_size": 2, "train_on": train_on, "max_side": 64}
    simulate(Session.create(tmp_path / "s", tmp_path / "stills", stills.CLASSES, **settings), truth)
    assert seen == training_set


@pytest.mark.parametrize(("strategy", "proposals"), [("adaptive", 1), ("iterative", 0)])
def test_only_the_poster_draws_its_first_batch_by_hand(strategy, proposals, tmp_path):
    stills.make_stills(tmp_path / "stills", 3)
    boxes = {0: [("disc", 1, 1, 9, 9)]}
    session = stage(tmp_path / "s", tmp_path / "stills", boxes, stills.CLASSES, strategy=strategy)
    assert len(request_of(session)["annotations"]) == proposals


def test_an_order_needs_a_strategy_that_has_one(tmp_path, footage):
    with pytest.raises(IsaError, match="Leave out --order"):
        Session.create(tmp_path / "s", footage, ["fish"], strategy="even", order="sorted")
