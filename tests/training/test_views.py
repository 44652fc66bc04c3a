"""Augmented views, and the second stage on crops."""

import shutil

import numpy as np
import pytest

from benchmarks.runs import runtime_of
from exchange.boxes import Boxes
from exchange.formats import coco
from isa_core import Progress, Session
from isa_core.detection.cache import FrameFeatures
from isa_core.engine.train import train
from isa_core.geometry import paired_iou
from isa_core.media.clip import FrameKey
from isa_core.training.classifier import CropClassifier, confuses_classes
from isa_core.training.params import CropParams, ViewParams
from isa_core.training.probe import ClassProbe
from isa_core.training.view_files import missing
from isa_core.training.views import AugmentedViews, _orientation, has_no_upright, transformed
from tests.support import stills


@pytest.fixture(scope="module")
def stills_session(tmp_path_factory, quick):
    folder = tmp_path_factory.mktemp("stills")
    truth = stills.make_stills(folder / "stills", 12)
    session = Session.create(folder / "s", folder / "stills", stills.CLASSES, **quick)
    session.import_labels(truth, reviewed=True)
    return session.path, coco.load(truth)


@pytest.fixture
def engine(stills_session, tmp_path):
    state, runtime = runtime_of(Session(stills_session[0])._workspace)
    yield state, runtime, {key: review.boxes for key, review in state.reviews.items()}
    shutil.rmtree(runtime.config.models, ignore_errors=True)


@pytest.mark.parametrize("turns", [False, True])
@pytest.mark.parametrize("number", range(3))
def test_a_box_stays_on_its_object_in_every_view(engine, turns, number):
    views = AugmentedViews(None, engine[1].worker.features, 0, ViewParams(colour_jitter=0))
    image, box = np.zeros((600, 900, 3), np.uint8), Boxes.of([700, 100, 790, 150])
    image[100:150, 700:790] = 255
    rng = np.random.default_rng(number)
    view, matrix = views._render(image, box, _orientation(number, turns, rng), rng)
    rows, columns = np.nonzero(view[..., 0] > 200)
    drawn = np.array([columns.min(), rows.min(), columns.max() + 1, rows.max() + 1])
    moved = transformed(box, matrix, view.shape[1::-1], 0.7)
    assert view.shape == (448, 448, 3) and not moved.ignore.any()
    assert paired_iou(moved.xyxy[0], drawn) > 0.93
    assert (drawn[2] - drawn[0] < drawn[3] - drawn[1]) == (turns and number != 1)


def test_only_objects_with_no_upright_are_turned():
    assert not has_no_upright(Boxes.of([[0, 0, 20, 50], [0, 0, 25, 48], [0, 0, 18, 52]]))
    assert has_no_upright(Boxes.of([[0, 0, 20, 50], [0, 0, 60, 25], [0, 0, 40, 40]]))


def test_views_are_made_once_and_take_the_boxes_as_they_are_now(engine):
    _, runtime, reviews = engine
    views, key = runtime.worker.views, FrameKey(0, 0)
    views.make({key: reviews[key]}, Progress())
    assert set(missing(views.models, reviews, views.params)) == reviews.keys() - {key}
    corrected = reviews[key].but(label=1 - reviews[key].label)
    samples = views.samples([(runtime.worker.features.get(key), corrected)])
    assert [boxes.label.tolist() for _, boxes in samples] == [corrected.label.tolist()] * 3


def test_a_damaged_view_is_left_out_and_made_again(engine):
    _, runtime, reviews = engine
    views, frames = runtime.worker.views, {FrameKey(0, 0): reviews[FrameKey(0, 0)]}
    views.make(frames, Progress())
    next(views.models.glob("views-*/*")).write_bytes(b"")
    assert len(views.samples([(runtime.worker.features.get(k), b) for k, b in frames.items()])) == 2
    assert missing(views.models, frames, views.params) == list(frames)


def test_the_views_of_an_open_round_are_made_before_it_is_answered(later):
    state, runtime = runtime_of(later._workspace)
    proposed = {key: state.proposals[key] for key in state.open_round.requests}
    assert any(proposed.values()) and missing(runtime.config.models, proposed, ViewParams()) == []


def arrows(mirrored, rng):
    """Class 0 is bright on its left, and class 1 on its right."""
    for label in [0, 1] * 6:
        grid = rng.normal(0, 0.2, (8, 8, 4))
        grid[:, slice(4, 8) if label ^ mirrored else slice(0, 4)] += 1
        yield (
            FrameFeatures(None, None, [grid], None, None, 0, (64, 64)),
            Boxes.of([0, 0, 64, 64], label),
        )


def test_a_mirror_that_turns_one_class_into_another_is_noticed():
    rng = np.random.default_rng(0)
    probe = ClassProbe.fit(list(arrows(False, rng)), 100)
    assert probe.is_misled(list(arrows(True, rng)))
    assert not probe.is_misled(list(arrows(False, rng)))


def test_the_second_stage_puts_classes_right_and_is_saved(engine, tmp_path):
    state, runtime, reviews = engine
    crops, (*known, last) = train(state, runtime).model.crops, reviews
    CropClassifier.fit({key: reviews[key] for key in known}, crops, 2).save(tmp_path)
    true = reviews[last]
    unsure = Boxes.concat([true.but(label=1 - true.label, score=0.4), true.but(score=0.3)])
    found = CropClassifier.load(tmp_path, [0, 1]).reclassify(last, unsure, crops)
    assert found.label.tolist() == true.label.tolist() and (found.score > 0.5).all()
    assert CropClassifier.load(tmp_path, [0, 1, None]) is None


def test_a_crop_goes_through_the_backbone_once(engine, monkeypatch):
    state, runtime, reviews = engine
    crops, key = train(state, runtime).model.crops, FrameKey(0, 2)
    first = crops.of(key, reviews[key].xyxy)
    monkeypatch.setattr(crops.features.scanner, "pooled", None)
    assert np.array_equal(crops.of(key, reviews[key].xyxy + 0.5), first)


def test_there_is_a_second_stage_only_where_classes_are_confused():
    true = Boxes.of([[0, 0, 9, 9], [20, 0, 29, 9]], [0, 1])
    assert not confuses_classes([(true, true), (true.moved(100), true)] * 10, CropParams())
    assert confuses_classes([(true, true), (true.but(label=0), true)] * 10, CropParams())
