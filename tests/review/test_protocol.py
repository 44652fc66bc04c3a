"""What counts as reviewed, and which answer is used."""

import json
import shutil
import sqlite3
import zipfile

import pytest
from PIL import Image

from isa_core import IsaError, Session
from isa_core.store.edits import Edits
from tests.support.helpers import (
    BOX,
    drawn,
    drop,
    exported,
    folder_of,
    human_boxes,
    request_of,
    save,
    set_setting,
    snapshot,
)
from tests.support.staging import scan

OTHER = [200.0, 100.0, 50.0, 30.0]
ALL = {0: [BOX], 30: [OTHER], 59: []}


def edit_in_place(session, boxes):
    request = request_of(session)
    request["annotations"] = drawn(request, boxes)["annotations"]
    save(folder_of(session) / "request.json", request)


def test_a_request_holds_all_that_an_annotator_needs(later):
    folder, request = folder_of(later), request_of(later)
    assert later.status().request == folder / "request.json"
    assert "fish, turtle" in (folder / "README.txt").read_text()
    assert list((folder / "done").iterdir()) == []
    assert [(i["source"], i["frame_index"]) for i in request["images"]] == [
        ("tank.mp4", 15),
        ("tank.mp4", 44),
    ]
    for image in request["images"]:
        with Image.open(folder / image["file_name"]) as picture:
            assert picture.size == (image["width"], image["height"])
            assert not picture.getexif()
    assert request["annotations"]
    for box in request["annotations"]:
        assert box["track_id"] >= 1 and box["category_id"] >= 1
        assert (box["segmentation"], box["iscrowd"]) == ([], 0)


def test_with_nothing_new_a_step_changes_nothing(later):
    before = snapshot(later.path)
    later.step()
    assert snapshot(later.path) == before


def test_a_full_return_starts_the_next_round_and_exports_exactly(session):
    drop(session, ALL)
    status = session.step()
    assert (status.state, status.round, status.reviewed_frames) == ("waiting", 2, 3)
    assert human_boxes(session) == {0: [BOX], 30: [OTHER]}
    data = exported(session)
    assert [image["frame_index"] for image in data["images"]] == list(range(60))
    assert not [box for box in data["annotations"] if box["image_id"] == 60]
    assert all("track_id" in box for box in data["annotations"])


def test_an_absent_frame_is_unreviewed_not_empty(later):
    drop(later, {15: [BOX]})
    status = scan(later)
    assert (status.state, status.rounds[1].reviewed_frames) == ("waiting", 1)
    assert [p.origin for p in later.labels().pictures if p.frame_index == 44] == ["model"]


def test_partial_moves_on_and_the_frame_is_not_asked_again(session):
    drop(session, {0: [BOX]})
    session.submit(partial=True)
    status = session.step()
    assert (status.round, status.reviewed_frames) == (2, 1)
    assert not {0, 30, 59} & {image["frame_index"] for image in request_of(session)["images"]}


def test_partial_takes_the_edits_made_in_place_and_accepts_nothing_else(session):
    edit_in_place(session, {0: [BOX]})
    status = session.submit(partial=True)
    assert (status.state, status.reviewed_frames) == ("working", 1)
    assert human_boxes(session) == {0: [BOX]}


def test_partial_with_a_file_submits_that_file_and_no_draft(session, tmp_path):
    edit_in_place(session, {0: [OTHER], 30: [OTHER]})
    file = save(tmp_path / "mine.json", drawn(request_of(session), {0: [BOX]}))
    status = session.submit([file], partial=True)
    assert (status.state, status.problems) == ("working", [])
    assert human_boxes(session) == {0: [BOX]}


def test_a_save_in_place_is_only_a_draft(session):
    edit_in_place(session, {0: [BOX]})
    status = session.step()
    assert (status.round, status.reviewed_frames, status.draft_frames) == (1, 0, 1)
    assert request_of(session)["annotations"][0]["bbox"] == BOX


@pytest.mark.parametrize("marker", ["DONE", "DONE.txt", "done/DONE", None])
def test_submitting_whole_counts_edits_and_accepts_the_rest(later, marker):
    request = request_of(later)
    untouched = [box["bbox"] for box in request["annotations"] if box["image_id"] == 2]
    edit_in_place(later, {15: [BOX], 44: untouched})
    (folder_of(later) / marker).touch() if marker else later.submit()
    assert scan(later).state == "working"
    assert human_boxes(later)[15] == [BOX]
    assert human_boxes(later)[44] == untouched


@pytest.mark.parametrize("box", [OTHER, "nudged"])
def test_submitting_whole_does_not_undo_a_file_in_done(later, box):
    boxes = [b["bbox"] for b in request_of(later)["annotations"] if b["image_id"] == 1]
    request = request_of(later)
    request["annotations"][0]["bbox"] = boxes[0] = (
        OTHER if box == OTHER else [boxes[0][0] + 0.5, *boxes[0][1:]]
    )
    request["images"] = request["images"][:1]
    request["annotations"] = [b for b in request["annotations"] if b["image_id"] == 1]
    save(folder_of(later) / "done" / "mine.json", request)
    assert later.submit().problems == []
    assert human_boxes(later)[15][0] == pytest.approx(boxes[0])


def test_an_export_saved_beside_the_images_counts_once_the_round_is_submitted(later):
    save(folder_of(later) / "mine.json", drawn(request_of(later), {15: [BOX]}))
    assert later.step().rounds[1].reviewed_frames == 0
    assert later.submit().rounds[1].reviewed_frames == 2
    assert human_boxes(later)[15] == [BOX]


def test_a_refused_file_keeps_the_proposals_from_being_accepted(later):
    (folder_of(later) / "done" / "mine.json").write_text('{"images": [')
    with pytest.raises(IsaError, match="The round stays open"):
        later.submit()
    (folder_of(later) / "DONE").touch()
    assert later.step().rounds[1].reviewed_frames == 0


def test_auto_submit_takes_an_edited_request_only(session):
    set_setting(session, "auto_submit", 1e-6)
    assert session.step().reviewed_frames == 0
    edit_in_place(session, {0: [BOX]})
    set_setting(session, "auto_submit", 3600)
    assert session.step().reviewed_frames == 0
    set_setting(session, "auto_submit", 1e-6)
    assert scan(session).reviewed_frames == 3


def test_a_submitted_file_is_kept_and_exported_before_any_retraining(session, tmp_path):
    file = save(tmp_path / "mine.json", drawn(request_of(session), ALL))
    content = file.read_bytes()
    assert session.submit([file]).state == "working"
    file.unlink()
    assert [copy.read_bytes() for copy in (session.path / "returns").iterdir()] == [content]
    assert human_boxes(session) == {0: [BOX], 30: [OTHER]}
    assert len({box["track_id"] for box in exported(session)["annotations"]}) == 2


def test_a_file_is_never_counted_twice(session):
    first = drop(session, {0: [BOX]})
    scan(session)
    shutil.copy(first, first.with_name("export (1).json"))
    session.submit([first])
    assert scan(session).rounds[0].edits == Edits(added=1)
    with sqlite3.connect(session.path / "session.db") as db:
        assert db.execute("SELECT count(*) FROM answers").fetchone() == (1,)


def test_a_late_fix_is_ingested_and_can_be_reverted(session):
    drop(session, ALL)
    session.step()
    request = (folder_of(session) / "request.json").read_bytes()
    for boxes, advance in (([BOX, OTHER], Session.step), ([BOX], scan)):
        drop(session, ALL | {0: boxes}, number=1)
        status = advance(session)
        assert (status.round, status.problems) == (2, [])
        assert human_boxes(session)[0] == boxes
    assert (folder_of(session) / "request.json").read_bytes() == request


def test_two_different_edits_are_both_kept_and_shown_until_settled(session):
    first = drop(session, {0: [BOX]}, "a.json")
    scan(session)
    drop(session, {0: [OTHER]}, "b.json")
    (conflict,) = scan(session).problems
    assert all(word in conflict for word in ("tank_f000000", "a.json", "b.json", "--overrule"))
    assert human_boxes(session) == {0: [OTHER]}
    assert len(list((session.path / "returns").iterdir())) == 2
    assert session.submit([first], overrule=True).problems == []
    assert scan(session).problems == []
    assert human_boxes(session) == {0: [BOX]}


def test_two_people_who_each_edit_their_own_frames_do_not_conflict(session):
    drop(session, {0: [BOX], 30: []}, "a.json")
    drop(session, {0: [], 30: [OTHER]}, "b.json")
    assert scan(session).problems == []
    assert human_boxes(session) == {0: [BOX], 30: [OTHER]}


def test_a_zip_as_cvat_exports_it(session):
    with zipfile.ZipFile(folder_of(session) / "done" / "job_1.zip", "w") as archive:
        archive.writestr(
            "annotations/instances_default.json", json.dumps(drawn(request_of(session), ALL))
        )
        archive.writestr("__MACOSX/annotations/._instances_default.json", b"\0\5")
    assert scan(session).reviewed_frames == 3


def test_renumbered_renamed_and_resized_gives_the_same_boxes(session):
    data = {
        "categories": [{"id": 0, "name": "unused"}, {"id": "7", "name": " FISH"}],
        "images": [
            {
                "id": 0,
                "file_name": "..\\up\\9f3a-Tank_f000030_jpg.rf.1c.jpg",
                "width": 256,
                "height": 160,
            }
        ],
        "annotations": [{"image_id": "0", "category_id": 7, "bbox": ["125", 65, -25, -15]}],
    }
    (folder_of(session) / "done" / "a.JSON").write_text(json.dumps(data), encoding="utf-8-sig")
    assert scan(session).problems == []
    assert human_boxes(session) == {30: [OTHER]}


def test_clutter_in_done_is_skipped(session):
    for name in (".export.json.Xk3f", "export.json.part", ".DS_Store", "tank_f000000.jpg"):
        (folder_of(session) / "done" / name).write_text("{")
    assert scan(session).problems == []


SPOILERS = {
    "cut off": lambda data: json.dumps(data)[:-40],
    "nearest is 'fish'": lambda data: json.dumps(data).replace('"fish"', '"fsh"'),
    "no frame of this session": lambda data: json.dumps(data).replace("f000030", "f000060"),
    "another session": lambda data: json.dumps(data | {"info": {"isa_session": "other"}}),
    "finite number": lambda data: json.dumps(data).replace("200.0", "NaN"),
    "twice": lambda data: json.dumps(data).replace("f000030", "f000000"),
    "not a label file": lambda data: "<html/>",
}


@pytest.mark.parametrize("cause", SPOILERS)
def test_a_bad_file_is_refused_whole_and_is_ingested_once_fixed(session, cause):
    data = drawn(request_of(session), ALL)
    file = folder_of(session) / "done" / "mine.json"
    note = file.with_name("mine.json.PROBLEM.txt")
    file.write_text(SPOILERS[cause](data))
    status = scan(session)
    assert (status.reviewed_frames, status.refused_files) == (0, 1)
    assert str(file) in status.problems[0] and cause in status.problems[0]
    assert cause in note.read_text()
    assert session.status().problems == status.problems
    save(file, data)
    status = scan(session)
    assert (status.reviewed_frames, status.problems, note.exists()) == (3, [], False)


def test_a_deleted_round_folder_is_written_again(later):
    request = request_of(later)
    shutil.rmtree(later.path / "exchange")
    later.step()
    assert request_of(later) == request


def test_a_crowd_region_is_kept_as_one(session):
    data = drawn(request_of(session), ALL)
    data["annotations"][0]["iscrowd"] = 1
    save(folder_of(session) / "done" / "a.json", data)
    scan(session)
    assert [b["iscrowd"] for b in exported(session)["annotations"] if b["image_id"] == 1] == [1]
