"""Attributes are kept as they were returned, carried along tracks, requested and exported."""

import json

import pytest

from exchange import attributes, returns
from exchange.errors import BadFile
from exchange.submission import Submission
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import exported, folder_of, request_of, save
from tests.support.staging import FISH, SIZE, named, reviewed, scan
from tests.support.tank import UPPER, answer, ask, edit_file, human_frames

SET = {"occluded": True, "colour": "<red> & 赤", "age": 3}


def describe(values):
    return lambda _, box: box["bbox"][1] == UPPER and box.update(attributes=values)


def by_frame(session):
    upper = (box for box in exported(session)["annotations"] if box["bbox"][1] == UPPER)
    return [box.get("attributes") for box in upper]


def read(path):
    members = returns.parse(Submission.read(path)).members
    images = (
        p for m in members for p in (*m.document.pictures, *(t.image for t in m.document.timelines))
    )
    return {attributes.meaning(text) for image in images for text in image.boxes.attributes}


@pytest.fixture
def described(tank):
    ask(tank, 10)
    answer(tank, describe(SET))
    return tank


def test_they_are_carried_to_the_next_reviewed_frame(described):
    ask(described, 40)
    assert request_of(described)["annotations"][0]["attributes"] == SET
    shape = json.loads((folder_of(described) / "tank_f000040.json").read_text())["shapes"][0]
    assert shape["flags"] | shape["attributes"] == SET and shape["flags"] == {"occluded": True}
    answer(described, describe({"occluded": False}))
    assert by_frame(described) == [None] * 10 + [SET] * 30 + [{"occluded": False}] * 20
    assert sum("attributes" in box for box in exported(described)["annotations"]) == 50


@pytest.mark.parametrize("format", ["coco", "cvat", "voc"])
def test_every_format_with_a_place_for_them_has_them(described, tmp_path, format):
    described.export(tmp_path / "set", format)
    assert read(tmp_path / "set") == {frozenset(), attributes.meaning(json.dumps(SET))}
    described.submit(tmp_path / "set")
    assert human_frames(described) == [10]


def test_ticking_an_attribute_in_a_sidecar_is_an_edit(described):
    ask(described, 40)
    sidecar = json.loads((path := folder_of(described) / "tank_f000040.json").read_text())
    sidecar["shapes"][0]["flags"]["occluded"] = False
    save(path, sidecar)
    assert described.status().draft_frames == 1
    described.submit()
    assert by_frame(described)[40] == SET | {"occluded": False}


def test_an_editor_without_attributes_loses_none_of_peoples(described, tmp_path):
    def moved(frame, box):
        box.pop("attributes", None)
        box["bbox"][0] += 5 * (frame == 20)

    described.export(path := tmp_path / "labels.json")
    described.submit(edit_file(path, moved))
    assert human_frames(described) == [10, 20]
    ask(described, 10)
    unpack(
        dialects.makesense(named({10: reviewed(described)[10]}), SIZE),
        folder_of(described) / "done",
    )
    assert scan(described).waiting_frames == 0 and by_frame(described)[10] == SET


def fiftyone():
    data = json.loads(dialects.coco(named({0: [FISH]}), SIZE)["result.json"])
    data["annotations"][0] |= {"origin": "model", "rotation": 0.0, "occluded": True, "kind": "van"}
    return data


def label_studio():
    (text,) = dialects.label_studio(named({0: [FISH]}), SIZE).values()
    result = (data := json.loads(text))[0]["annotations"][0]["result"]
    result[0]["id"] = "r"
    for name, value in (("kind", "van"), ("occluded", "true")):
        result.append(
            {"id": "r", "from_name": name, "type": "choices", "value": {"choices": [value]}}
        )
    return data


@pytest.mark.parametrize("editor", [fiftyone, label_studio])
def test_they_are_read_where_editors_put_them(tmp_path, editor):
    save(tmp_path / (name := "a.json"), editor())
    assert read(tmp_path / name) == {frozenset({("occluded", "true"), ("kind", "van")})}


@pytest.mark.parametrize("value", [float("nan"), "a" * 20_000])
def test_one_that_cannot_be_kept_is_refused(value):
    with pytest.raises(BadFile, match="attribute"):
        attributes.pack({"note": value})
