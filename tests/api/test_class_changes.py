"""Adding, merging and removing classes once frames are reviewed."""

import json
import shutil

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core import IsaError, Session, evaluate
from isa_core.engine.training_set import reviewed_with_hints
from isa_core.settings import AssistantSettings
from isa_core.tracking.shot import label_shot
from isa_core.training.targets import make_example
from tests.support.helpers import answer_truthfully, exported, folder_of, request_of, set_setting
from tests.support.scenes import HEIGHT, WIDTH, Scene, walk
from tests.support.staging import reviewed, scan, state_of
from tests.support.tank import (
    TURTLE,
    answer,
    ask,
    edit_file,
    human_frames,
    relabel,
    swimming,
    three,
)

CRAB = swimming(280, 9, label=2)


@pytest.fixture
def grown(tank):
    """Frames 10 and 40 were reviewed before there was the class crab."""
    ask(tank, 10, 40)
    answer(tank)
    assert tank.add_classes(["crab"]).incomplete_frames == 2
    return tank


def counts(session):
    return session.view.footage().boxes_per_class()


def test_no_export_takes_an_earlier_frame_to_be_free_of_the_class(grown, tmp_path):
    assert len(grown.export(tmp_path / "yolo", "yolo").pictures) == 58
    with pytest.raises(IsaError, match="No frame is reviewed for the class crab"):
        grown.export(tmp_path / "reviewed.json", reviewed_only=True)
    relabel(grown, three(), CRAB)
    grown.export(tmp_path / "yolo", "yolo")
    assert (tmp_path / "yolo/labels/train/tank_f000010.txt").read_text().count("\n") == 4
    data = exported(grown)
    image = data["images"][10]
    own = {
        (b["category_id"], b["origin"]) for b in data["annotations"] if b["image_id"] == image["id"]
    }
    assert own == {(1, "human"), (2, "human"), (3, "model")}
    assert (image["origin"], image["not_exhaustive_category_ids"]) == ("model", [3])


def test_it_is_no_negative_example_and_no_key_frame_for_the_class(grown):
    boxes = reviewed_with_hints(state_of(grown))[0, 10]
    assert boxes.unreviewed_classes.tolist() == [2]
    scene = Scene(21, walk(range(21), 100, 4, y=60), walk(range(21), 220, -4, y=130))
    unseen = Boxes.of([0, 0, WIDTH, HEIGHT], 1, ignore=True, weight=0)
    keys = {at: Boxes.concat([scene.truth(at)[:1].but(track=-1), unseen]) for at in (0, 10, 20)}
    features = [frame.features for frame in scene.stabilised]
    heat = make_example(features[0], keys[0], 2).grids.heat
    assert heat[..., 0].min() == 0 and (heat[..., 1] == -1).all()
    detections = scene.detections(lambda _, truth: truth.but(label=[0, 1]))
    labels = label_shot(features, detections, keys, AssistantSettings())
    assert np.bincount(labels.label).tolist() == [21, 21] and len(set(labels.track)) == 2


@pytest.mark.parametrize("at_once", [True, False])
def test_absent_says_that_they_have_none(tank, isa, at_once):
    ask(tank, 10)
    answer(tank)
    if not at_once:
        assert "asked for again" in isa("classes", "add", tank.path, "crab").stderr
    isa("classes", "add", tank.path, "crab", "--absent")
    relabel(tank, three(), CRAB)
    assert (len(reviewed(tank)[10]), state_of(tank).due_again()) == (3, [])
    tank.decide.undo()
    assert (tank.status().incomplete_frames, len(tank.classes())) == ((0, 2) if at_once else (1, 3))


def test_a_late_save_in_an_old_folder_does_not_answer_for_the_new_class(grown):
    relabel(grown, three(), CRAB)
    ask(grown, 10, 40)
    assert "Look for: crab." in (folder_of(grown) / "README.txt").read_text()
    edit_file(
        folder_of(grown, 1) / "done/answer.json",
        lambda _, box: box["bbox"][1] == TURTLE and box.clear(),
    )
    status = scan(grown)
    assert (status.incomplete_frames, status.waiting_frames) == (2, 2)


@pytest.mark.slow
def test_the_earlier_frames_are_asked_for_again_outside_the_budget(footage, quick, tmp_path):
    settings = quick | {"budget": 6, "strategy": "even", "training": {"steps": 60}}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", ["fish"], **settings)
    while session.step().request:
        answer_truthfully(session, footage)
    before = reviewed(session)
    assert session.add_classes(["turtle"]).estimate is None
    assert session.step().waiting_frames == 6 == len(before)
    assert {image["frame_index"] for image in request_of(session)["images"]} == set(before)
    answer_truthfully(session, footage)
    status = session.step()
    assert (status.state, status.reviewed_frames, status.incomplete_frames, status.problems) == (
        "done",
        6,
        0,
        [],
    )
    assert all(set(before[at]) < set(boxes) for at, boxes in reviewed(session).items())
    session.export(tmp_path / "labels.json")
    assert evaluate(tmp_path / "labels.json", footage / "truth.json").classes["turtle"].recall > 0.7


def test_a_merge_covers_every_box_and_the_files_that_are_out(tank, isa):
    ask(tank, 10)
    answer(tank)
    ask(tank, 40)
    sent = shutil.copy(folder_of(tank) / "request.json", tank.path.parent)
    isa("classes", "merge", tank.path, "fish", "turtle")
    assert [c["name"] for c in request_of(tank)["categories"]] == ["turtle"]
    status = tank.submit(sent, yes=True)
    assert (counts(tank), tank.classes()) == ({"turtle": 180}, {"turtle": ["fish"]})
    assert (status.rounds[1].edits.relabelled, human_frames(tank)) == (0, [10, 40])
    tank.decide.undo()
    assert counts(tank) == {"fish": 120, "turtle": 60}


def test_a_frame_reviewed_while_a_class_was_removed_says_nothing_of_it(tank, isa):
    ask(tank, 10)
    answer(tank)
    assert "2 reviewed boxes" in isa("classes", "remove", tank.path, "fish").stderr
    ask(tank, 40)
    answer(tank)
    assert counts(tank) == {"turtle": 60}
    assert {box["category_id"] for box in exported(tank)["annotations"]} == {1}
    assert "only class" in isa("classes", "remove", tank.path, "turtle", code=1).stderr
    tank.add_classes(["Fish"], absent=True)
    with pytest.raises(IsaError, match="Another class is called"):
        tank.decide.undo(1)
    tank.decide.undo()
    tank.decide.undo()
    assert (counts(tank), human_frames(tank)) == ({"fish": 120, "turtle": 60}, [10])


def test_the_engine_and_its_model_go_on_with_the_classes_that_are_left(later, footage, tmp_path):
    later.merge_classes("fish", "turtle")
    later.submit(yes=True)
    set_setting(later, "steps", 20)
    assert later.step().round == 3 and set(counts(later)) == {"turtle"}
    assert later.export(tmp_path / "model", "model").classes == ["turtle"]
    made = Session.create(tmp_path / "next", footage / "tank.mp4", model=tmp_path / "model")
    assert made.status().classes == ["turtle"]
    assert json.loads((tmp_path / "model/isa-model.json").read_text())["classes"] == ["", "turtle"]
