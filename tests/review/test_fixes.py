"""An export that people have edited comes back, and so does a fix that nobody asked for."""

import json
import re
import shutil
from xml.etree import ElementTree

import pytest

from isa_core import IsaError
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of, request_of, save
from tests.support.staging import SIZE, named, reviewed, scan
from tests.support.tank import (
    LOWER,
    UPPER,
    answer,
    ask,
    edit_file,
    human_frames,
    ids,
    relabel,
    swimming,
    three,
)


def drop_upper(*frames):
    return lambda frame, box: frame in frames and box["bbox"][1] == UPPER and box.clear()


def without_first_line(path):
    path.write_text("".join(path.read_text().splitlines(True)[1:]))


def fix_coco(folder):
    edit_file(folder / "annotations/instances_default.json", drop_upper(20))


def fix_yolo(folder):
    without_first_line(folder / "labels/train/tank_f000020.txt")


def fix_voc(folder):
    path = folder / "Annotations/tank_f000020.xml"
    path.write_text(re.sub("<object>.*?</object>", "", path.read_text(), count=1, flags=re.S))


def fix_mot(folder):
    path = folder / "tank/gt/gt.txt"
    path.write_text(re.sub(r"(?m)^21,1,.*\n", "", path.read_text()))


def fix_cvat(folder):
    path = folder / "tank/annotations.xml"
    path.write_text(
        re.sub(r'(frame="20" keyframe="1" outside=)"0"', r'\1"1"', path.read_text(), count=1)
    )


@pytest.mark.parametrize("way", ["submit", "done"])
@pytest.mark.parametrize("fix", [fix_coco, fix_yolo, fix_voc, fix_mot, fix_cvat])
def test_only_the_changed_frame_is_reviewed_even_after_more_training(tank, isa, tmp_path, fix, way):
    ask(tank, 10, 40)
    tank.export(folder := tmp_path / "set", fix.__name__[4:], images=fix is fix_coco)
    relabel(tank, three(shift=4))
    tank.export(tmp_path / "newer.json")
    fix(folder)
    if way == "submit":
        assert ": tank_f000020." in isa("submit", tank.path, folder).stderr
    else:
        shutil.copytree(folder, folder_of(tank) / "done" / "set")
    status = scan(tank)
    assert (human_frames(tank), status.waiting_frames, status.problems) == ([20], 2, [])
    assert [round(box[2]) for box in reviewed(tank)[20]] == [120, 220]
    tank.decide.undo()
    assert scan(tank).reviewed_frames == 0


@pytest.mark.parametrize("name", ["labels.json", "labels.xml", "labels.txt"])
def test_an_export_that_nobody_changed_reviews_nothing(tank, isa, tmp_path, name):
    tank.export(tmp_path / name)
    relabel(tank, three(shift=0.7))
    assert "nothing new" in isa("submit", tank.path, tmp_path / name).stderr
    assert (human_frames(tank), tank.decide.standing()) == ([], {})


def test_what_an_editor_does_to_every_box_is_no_fix_but_a_nudge_is(tank, tmp_path):
    def rewrite(frame, box):
        box["bbox"] = [round(value, 1) for value in box["bbox"]]
        box["bbox"][0] += frame == 7
        box["attributes"] = {"occluded": frame == 9, "rotation": 0.0, "colour": "red"}
        del box["track_id"], box["origin"]

    tank.export(path := tmp_path / "labels.json")
    tank.submit(edit_file(path, rewrite))
    assert human_frames(tank) == [7, 9]


def test_a_fix_replaces_the_review_that_it_was_shown_and_disputes_a_later_one(tank, tmp_path):
    ask(tank, 10)
    answer(tank, lambda _, box: box["bbox"][1] == LOWER and box.clear())
    ask(tank, 40)
    tank.export(path := tmp_path / "labels.json")
    answer(tank, lambda _, box: box["bbox"][1] == LOWER and box.clear())
    (conflict,) = tank.submit(edit_file(path, drop_upper(10, 40))).problems
    assert "Conflict on tank_f000040:" in conflict and len(reviewed(tank)[10]) == 1


def test_a_second_version_may_take_a_fix_back(tank, tmp_path):
    tank.export(path := tmp_path / "labels.json")
    original = path.read_text()
    tank.submit(edit_file(path, drop_upper(5, 6)))
    path.write_text(original)
    assert tank.submit(edit_file(path, drop_upper(6, 30))).problems == []
    assert {at: len(boxes) for at, boxes in reviewed(tank).items()} == {5: 3, 6: 2, 30: 2}


def test_importing_an_edited_export_takes_its_fixes_too(tank, tmp_path):
    tank.export(path := tmp_path / "labels.json")
    tank.import_labels(edit_file(path, drop_upper(20)), reviewed=True)
    assert human_frames(tank) == [20]


def test_a_split_made_in_an_export_comes_along_and_reviews_nothing(tank, tmp_path):
    tank.export(path := tmp_path / "labels.json")
    tank.submit(
        edit_file(
            path, lambda at, box: at >= 25 and box["track_id"] == 1 and box.update(track_id=77)
        )
    )
    relabel(tank, three(shift=2))
    assert (ids(tank, UPPER), human_frames(tank)) == ([(1, 0, 24), (77, 25, 59)], [])
    tank.decide.undo()
    assert ids(tank, UPPER) == [(1, 0, 59)]


def test_a_merge_made_in_cvat_comes_along_whatever_its_numbers(tank, tmp_path):
    broken = swimming(UPPER, 1, range(20)), swimming(LOWER, 2), swimming(UPPER, 3, range(30, 60))
    relabel(tank, *broken)
    (first, *_), (second, *_) = before = ids(tank, UPPER)
    tank.export(path := tmp_path / "labels.xml")
    tree = ElementTree.parse(path)
    upper = [track for track in tree.iterfind("track") if track[0].get("ytl") == str(UPPER)]
    upper[0].extend(upper[1])
    tree.getroot().remove(upper[1])
    tree.write(path)
    tank.submit(path)
    relabel(tank, *broken)
    assert first != second and len(ids(tank, UPPER)) == len(ids(tank, LOWER)) == 1
    tank.decide.undo()
    assert (ids(tank, UPPER), human_frames(tank)) == (before, [])


@pytest.mark.parametrize(
    "number",
    [lambda box: box["id"], lambda box: 50 - box["track_id"], lambda box: box["track_id"] ** 2],
)
def test_an_editor_that_only_renumbers_changes_no_track(tank, tmp_path, number):
    tank.export(path := tmp_path / "labels.json")
    tank.submit(edit_file(path, lambda _, box: box.update(track_id=number(box))))
    assert (ids(tank, UPPER), tank.decide.standing()) == ([(1, 0, 59)], {})


def test_a_file_that_matches_no_export_is_refused(tank, tmp_path):
    tank.export(path := tmp_path / "labels.json")
    shutil.rmtree(tank.path / "exports")
    relabel(tank, three(shift=3))
    with pytest.raises(IsaError, match=r"(?s)matches no export.*isa import"):
        tank.submit(path)
    assert human_frames(tank) == []


def test_a_rounds_images_loaded_as_a_video_are_not_taken_for_the_clip(tank, tmp_path):
    still = swimming(UPPER, 1, [0] * 60).but(frame=range(60))
    relabel(tank, still)
    ask(tank, 10, 40)
    box = [("fish", *still.xyxy[0].tolist())]
    unpack(dialects.coco({"frame_000000.png": box, "frame_000001.png": []}, SIZE), tmp_path)
    with pytest.raises(IsaError, match="numbered, as in a video"):
        tank.submit(tmp_path / "result.json")


def test_a_fix_for_any_frame_is_taken_beside_the_answers_to_a_round(tank):
    ask(tank, 10, 40)
    request = request_of(tank)
    request["images"].append({"id": 9, "file_name": "tank_f000033.jpg"})
    request["annotations"].append({"image_id": 9, "category_id": 1, "bbox": [1, 2, 30, 40]})
    save(folder_of(tank) / "done" / "answer.json", request)
    scan(tank)
    assert human_frames(tank) == [10, 33, 40]
    unpack(dialects.voc(named({34: [("turtle", 1, 2, 30, 40)]}), SIZE), folder_of(tank) / "done")
    scan(tank)
    assert reviewed(tank)[34] == [("turtle", 1, 2, 30, 40)]


def test_asking_adds_a_frame_to_the_open_round_at_once(tank, isa):
    ask(tank, 10)
    answer(tank, drop_upper(10))
    ask(tank, 40)
    for frame in ("10", "tank_f000022.jpg"):
        assert "in round 2 now" in isa("decide", "ask", tank.path, frame).stderr
    request = request_of(tank)
    assert [image["frame_index"] for image in request["images"]] == [10, 22, 40]
    assert len(request["annotations"]) == 8 and (folder_of(tank) / "tank_f000022.jpg").exists()
    tank.decide.undo()
    assert [image["frame_index"] for image in request_of(tank)["images"]] == [10, 40]
    status = answer(
        tank, lambda frame, box: frame == 10 and box["bbox"][1] == LOWER and box.clear()
    )
    assert (status.problems, status.waiting_frames, len(reviewed(tank)[10])) == ([], 0, 1)
    assert [one.edits.deleted for one in status.rounds] == [1, 1]


def test_a_second_look_that_changes_nothing_is_an_answer_though_its_file_is_the_same(tank):
    for number in (1, 2):
        ask(tank, 10)
        sidecar = folder_of(tank, number) / "tank_f000010.json"
        assert tank.status().waiting_frames == 1
        save(sidecar, json.loads(sidecar.read_text()) | {"flags": {"reviewed": True}})
        assert scan(tank).waiting_frames == 0


def test_a_frame_is_not_added_to_a_folder_that_is_submitted_or_being_edited(tank):
    ask(tank, 10, 40)
    edit_file(path := folder_of(tank) / "request.json", drop_upper(10))
    before = path.read_text()
    assert "comes in the next" in tank.decide.ask(22)
    assert (path.read_text(), tank.status().waiting_frames) == (before, 2)
