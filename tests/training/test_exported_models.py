"""Exported models: `export --format model`, `init --model` and `predict`."""

import json
import shutil

import pytest

from isa_core import IsaError, Session, evaluate, predict
from isa_core.api.aquarium import CLASSES
from tests.support.helpers import exported, request_of


@pytest.fixture(scope="module")
def model(second_round, tmp_path_factory):
    Session(second_round).export(folder := tmp_path_factory.mktemp("out") / "model", "model")
    return folder


def test_it_is_safetensors_and_settings_with_no_trace_of_the_footage(model, second_round):
    names = {str(path.relative_to(model)) for path in model.rglob("[!.]*.*")}
    assert {name.rpartition(".")[2] for name in names} == {"safetensors", "json"}
    assert {"heads.safetensors", "detector/model.safetensors"} < names
    assert "trials.safetensors" not in names
    assert json.loads((model / "isa-model.json").read_text())["classes"] == CLASSES
    assert all(str(second_round.parent) not in p.read_text() for p in model.rglob("*.json"))


def test_predict_labels_and_tracks_with_it_and_leaves_nothing_behind(model, footage, tmp_path, isa):
    moved = shutil.copytree(model, tmp_path / "moved here")
    isa("predict", moved, footage / "tank.mp4", "-o", tmp_path / "out" / "labels.json")
    (written,) = (tmp_path / "out").iterdir()
    assert evaluate(written, footage / "truth.json").counts.f1 > 0.4
    assert all(box["track_id"] > 0 for box in json.loads(written.read_text())["annotations"])


def test_a_new_session_has_proposals_for_the_classes_of_the_same_name(model, footage, tmp_path):
    classes, training = ["crab", "Turtles"], {"steps": 10, "self_training_iterations": 0}
    session = Session.create(tmp_path / "s", footage, classes, model=model, training=training)
    session.step()
    assert "max_side = 192" in (session.path / "isa.toml").read_text()
    assert {box["category_id"] for box in request_of(session)["annotations"]} == {2}
    session.export(tmp_path / "labels.json")
    session.auto()
    session.export(tmp_path / "again", "model")
    with pytest.raises(IsaError, match="the session runs on this model"):
        session.export(model, "model")


def test_deleted_features_do_not_spoil_the_model(later, model, tmp_path):
    shutil.rmtree(later.path / "cache")
    later.export(tmp_path / "out", "model")
    for name in ("heads.safetensors", "projection.safetensors"):
        assert (tmp_path / "out" / name).read_bytes() == (model / name).read_bytes()


def test_a_deleted_model_is_trained_again(later, tmp_path):
    shutil.rmtree(later.path / "models")
    with pytest.raises(IsaError, match="`isa auto` trains it again"):
        later.export(tmp_path / "out", "model")
    later.auto()
    assert later.export(tmp_path / "out", "model").classes == CLASSES and exported(later)


def test_there_is_no_model_before_the_first_training(session, tmp_path, isa):
    said = isa("export", session.path, "--format", "model", "-o", tmp_path / "out", code=1).output
    assert "no model has been trained" in said and not (tmp_path / "out").exists()


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("isa-model.json", b"{", "isa-model.json: Invalid JSON"),
        ("isa-model.json", b'{"format": 3}', "Upgrade isa"),
        ("heads.safetensors", b"cut", "damaged"),
        ("heads.safetensors", None, "damaged"),
        ("projection.safetensors", None, "damaged"),
    ],
)
def test_a_damaged_model_is_refused_at_init(name, content, cause, model, footage, tmp_path):
    path = shutil.copytree(model, tmp_path / "model") / name
    path.unlink() if content is None else path.write_bytes(content)
    with pytest.raises(IsaError, match=cause):
        Session.create(tmp_path / "s", footage, model=path.parent)


def test_predict_refuses_before_it_scans(model, footage, tmp_path, isa, monkeypatch):
    monkeypatch.setattr("isa_core.engine.runtime.Runtime.read_state", None)
    with pytest.raises(IsaError, match="does not know the class 'crab'"):
        predict(model, footage, tmp_path / "labels.json", classes=["fish", "crab"])
    with pytest.raises(IsaError, match="holds other files"):
        predict(model, footage, footage, format="yolo")
    assert "--classes" in isa("predict", "some/detector", footage, "-o", "x.json", code=2).output
