"""What comes back from each kind of editor: exports, sidecars, zipped folders, empty frames."""

import json
import shutil

import pytest

from isa_core import IsaError
from isa_core.store.edits import Edits
from tests.support import dialects
from tests.support.dialects import unpack, zipped
from tests.support.helpers import folder_of
from tests.support.staging import FISH, PROPOSALS, SIZE, TURTLE, named, republish, reviewed, scan

NEW, MOVED = ("fish", 480, 10, 512, 40), ("turtle", 310, 190, 390, 250)
ANSWER = {0: [FISH, NEW, TURTLE], 30: [MOVED]}
LABEL_STUDIO = {"contributor": "Label Studio"}


def drop(session, files, name=None):
    done = folder_of(session, 1) / "done"
    (done / name).write_bytes(zipped(files)) if name else unpack(files, done)
    return scan(session)


def save_sidecar(session, frame, boxes=None, **keys):
    """As labelme does: keeps the keys that it does not know."""
    path = folder_of(session, 1) / f"tank_f{frame:06d}.json"
    data = json.loads(path.read_text()) | {"version": "6.3.1"} | keys
    if boxes is not None:
        (text,) = dialects.labelme(named({frame: boxes}), SIZE).values()
        data["shapes"] = json.loads(text)["shapes"]
    path.write_text(json.dumps(data))
    return path


def tick(session, frame, boxes=None):
    return save_sidecar(session, frame, boxes, flags={"reviewed": True})


@pytest.mark.parametrize("zip_name", [None, "export.bin"])
@pytest.mark.parametrize("write", dialects.ALL)
def test_every_format_gives_the_same_answer_loose_or_zipped(waiting, write, zip_name):
    status = drop(waiting, write(named(ANSWER), SIZE), zip_name)
    assert (status.problems, status.state) == ([], "waiting")
    assert status.rounds[0].edits == Edits(added=1, moved=1, deleted=1)
    assert reviewed(waiting) == ANSWER


@pytest.mark.parametrize("write", dialects.WITH_SIZES)
def test_a_messy_file_gives_the_same_answer_as_a_clean_one(waiting, write):
    def messy(label, x1, y1, x2, y2):  # stretched, corners swapped, and past the right edge
        return f"{label.upper()} ", (x2 + 9 * (x2 == 512)) / 2, y2 * 0.8, x1 / 2, y1 * 0.8

    frames = {
        f"..\\up\\0b1e77aa-Tank_f{frame:06d}_jpg.rf.1c.jpg": [
            messy(*box) for box in [*boxes, boxes[0]]
        ]
        for frame, boxes in ANSWER.items()
    }
    files = {f"x/{name}": "\ufeff" + text for name, text in write(frames, (256, 256)).items()}
    clutter = {"__MACOSX/x/._a.json": b"\0\5", "x/README.roboflow.txt": "a", "x/a.jpg": b"\xff"}
    assert drop(waiting, files | clutter, "a.zip").problems == []
    assert reviewed(waiting) == ANSWER


def test_a_folder_can_be_submitted(waiting, tmp_path):
    unpack(dialects.yolo(named(ANSWER), SIZE), tmp_path / "mine")
    waiting.submit(tmp_path / "mine")
    assert reviewed(waiting) == ANSWER


def test_two_empty_text_files_are_two_empty_frames(waiting):
    drop(waiting, {"tank_f000000.txt": "", "tank_f000059.txt": ""})
    assert reviewed(waiting) == {0: [], 59: []}


def test_class_numbers_with_no_list_are_checked_against_the_proposals(waiting):
    status = drop(waiting, dialects.yolo(named(ANSWER), SIZE, ["turtle", "fish"]), "a.zip")
    assert "classes.txt" in status.problems[0]
    drop(waiting, dialects.yolo(named(ANSWER), SIZE, ["fish", "turtle"]), "a.zip")
    assert reviewed(waiting) == ANSWER


def test_images_that_were_padded_are_not_taken_for_stretched(waiting):
    padded = {
        f: [(c, a, b + 96, x, y + 96) for c, a, b, x, y in boxes] for f, boxes in PROPOSALS.items()
    }
    assert "padded" in drop(waiting, dialects.coco(named(padded), (512, 512))).problems[0]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.csv": "fish,1,1,9,9,tank_f000000.jpg,512,32"}, "may be cut off"),
        (dialects.voc(named({0: [("fish", 600, 0, 700, 9)]}), SIZE), "lies outside"),
        (
            {"tank_f000030.xml": dialects.voc(named({0: []}), SIZE)["tank_f000000.xml"]},
            "belongs to",
        ),
        ({"tank_f000000.json": '{"shapes": [], "isa_session": "x"}'}, "another session"),
        (
            {"tank_f000000.json": '{"shapes": [{"shape_type": "point", "points": [[1, 2]]}]}'},
            "which is no box",
        ),
    ],
)
def test_a_file_that_would_be_misread_is_refused(waiting, files, cause):
    assert cause in drop(waiting, files).problems[0]
    assert reviewed(waiting) == {}


def test_a_saved_sidecar_is_a_draft_until_it_is_ticked(waiting):
    save_sidecar(waiting, 30, [MOVED])
    status = scan(waiting)
    assert (status.draft_frames, status.reviewed_frames, status.problems) == (1, 0, [])
    tick(waiting, 30)
    save_sidecar(waiting, 59, checked=True)
    assert scan(waiting).draft_frames == 0
    assert reviewed(waiting) == {30: [MOVED], 59: [TURTLE]}


def test_a_ticked_sidecar_follows_later_saves(waiting):
    for boxes in ([MOVED], [], PROPOSALS[30]):
        tick(waiting, 30, boxes)
        assert scan(waiting).problems == []
        assert reviewed(waiting) == {30: boxes}


def test_a_draft_with_a_typo_is_no_error_until_it_is_ticked(waiting):
    save_sidecar(waiting, 30, [("fsh", 1, 1, 9, 9)])
    assert (scan(waiting).problems, waiting.status().draft_frames) == ([], 1)
    note = tick(waiting, 30).with_suffix(".json.PROBLEM.txt")
    assert scan(waiting).refused_files == 1 and "'fish'" in note.read_text()


def test_labelimgs_verified_mark(staged):
    session = staged(editor="labelImg")
    unpack(dialects.voc(named({0: []}), SIZE, verified=True), folder_of(session))
    unpack(dialects.voc(named({30: [MOVED]}), SIZE), folder_of(session))
    assert scan(session).draft_frames == 1
    assert reviewed(session) == {0: []}


@pytest.mark.parametrize("partial", [False, True])
def test_submitting_counts_unticked_edits(waiting, partial):
    save_sidecar(waiting, 30, [MOVED])
    save_sidecar(waiting, 0)
    assert waiting.submit(partial=partial).problems == []
    assert reviewed(waiting) == ({} if partial else PROPOSALS) | {30: [MOVED]}


def test_done_accepts_the_rest_after_a_round_ended_early(waiting):
    unpack(
        {"request.json": dialects.coco(named(PROPOSALS | ANSWER), SIZE)["result.json"]},
        folder_of(waiting),
    )
    waiting.submit(partial=True)
    assert reviewed(waiting) == ANSWER
    (folder_of(waiting) / "DONE").touch()
    scan(waiting)
    assert reviewed(waiting) == PROPOSALS | ANSWER


def test_an_untouched_copy_of_the_folder_wipes_no_correction(waiting, tmp_path):
    stale = shutil.copytree(folder_of(waiting), tmp_path / "colleague")
    tick(waiting, 30, [MOVED])
    scan(waiting)
    shutil.copytree(stale, folder_of(waiting), dirs_exist_ok=True)
    assert waiting.submit().problems == []
    assert reviewed(waiting)[30] == [MOVED]


def test_a_deleted_sidecar_is_put_back_and_is_not_an_empty_frame(waiting):
    sidecar = folder_of(waiting) / "tank_f000030.json"
    content, edited = sidecar.read_bytes(), save_sidecar(waiting, 0, [])
    sidecar.unlink()
    assert scan(waiting).reviewed_frames == 0
    republish(waiting)
    assert sidecar.read_bytes() == content and json.loads(edited.read_text())["shapes"] == []


def test_a_sidecar_and_an_export_that_differ_are_a_conflict(waiting):
    tick(waiting, 30, [NEW])
    scan(waiting)
    (conflict,) = drop(waiting, dialects.coco(named(ANSWER), SIZE)).problems
    assert "tank_f000030.json" in conflict and "result.json" in conflict


def test_edits_that_were_never_submitted_are_not_forgotten(waiting):
    sidecar = save_sidecar(waiting, 30, [MOVED])
    status = drop(waiting, dialects.coco(named(PROPOSALS), SIZE))
    assert (status.refused_files, len(status.problems)) == (0, 1)
    assert "never submitted" in status.problems[0]
    assert waiting.submit(sidecar).problems == []
    assert reviewed(waiting)[30] == [MOVED]


def test_a_copy_of_the_folder_inside_itself_is_read(waiting, tmp_path):
    copy = shutil.copytree(folder_of(waiting), tmp_path / "round-001")
    unpack(dialects.labelme(named({0: [NEW]}), SIZE, reviewed=True), copy)
    unpack(dialects.cvat(named({30: [MOVED]}), SIZE), copy / "done")
    shutil.move(copy, folder_of(waiting))
    scan(waiting)
    assert reviewed(waiting) == {0: [NEW], 30: [MOVED]}


def test_label_studios_json_tells_unopened_skipped_and_empty_apart(waiting):
    tasks = json.loads(
        dialects.label_studio(named({0: [], 30: [], 59: []}), SIZE)["project-1.json"]
    )
    tasks[0]["annotations"] = []
    tasks[1]["annotations"][0]["was_cancelled"] = True
    assert drop(waiting, {"a.json": json.dumps(tasks)}).problems == []
    assert reviewed(waiting) == {59: []}


def test_two_people_in_one_label_studio_export_are_both_kept(waiting, tmp_path):
    files = [
        dialects.label_studio(named({0: [box]}), SIZE, by) for by, box in enumerate([NEW, MOVED])
    ]
    both = [task for file in files for task in json.loads(file["project-1.json"])]
    (conflict,) = drop(waiting, {"a.json": json.dumps(both)}).problems
    assert "user 0" in conflict and "user 1" in conflict
    unpack(files[0], tmp_path)
    assert waiting.submit(tmp_path / "project-1.json", overrule=True).problems == []
    assert reviewed(waiting) == {0: [NEW]}


@pytest.mark.parametrize("choice", ["confirm", "skip", "rename"])
def test_frames_that_may_be_unopened_need_confirmation(waiting, choice):
    status = drop(waiting, dialects.coco(named(ANSWER | {59: []}), SIZE, info=LABEL_STUDIO))
    file = folder_of(waiting) / "done" / "result.json"
    assert "tank_f000059" in status.problems[0] and "confirm" in status.problems[0]
    with pytest.raises(IsaError, match="stays open"):
        waiting.submit()
    assert reviewed(waiting) == {}
    if choice == "rename":
        file.rename(file.with_name("Confirmed-result.json"))
    else:
        waiting.submit(file, empty=choice)
    assert scan(waiting).problems == []
    assert reviewed(waiting) == ANSWER | ({} if choice == "skip" else {59: []})
    assert not list(file.parent.glob("*PROBLEM*"))


def test_label_studios_yolo_needs_confirmation_too(waiting):
    files = dialects.yolo(named(ANSWER | {59: []}), SIZE)
    files["notes.json"] = json.dumps({"info": LABEL_STUDIO})
    assert "confirm" in drop(waiting, files, "a.zip").problems[0]


def test_an_editor_that_never_showed_the_proposals_wipes_nothing(waiting):
    status = drop(waiting, dialects.cvat(named({0: [NEW], 30: [], 59: []}), SIZE))
    assert "keeps no proposal" in status.problems[0]
    assert drop(waiting, dialects.cvat(named({0: [FISH], 30: [], 59: []}), SIZE)).problems == []
    assert reviewed(waiting) == {0: [FISH], 30: [], 59: []}


def test_an_empty_frame_with_no_proposals_needs_no_confirmation(staged):
    session = staged(PROPOSALS | {59: []})
    drop(session, dialects.coco(named(ANSWER | {59: []}), SIZE, info=LABEL_STUDIO))
    assert reviewed(session) == ANSWER | {59: []}


def test_a_problem_has_its_cause_and_its_remedy_as_fields(waiting):
    drop(waiting, {"tank_f000000.json": '{"shapes": ['}, "a.zip")
    (problem,) = waiting.view.problems()
    assert problem.cause.startswith("in tank_f000000.json: the JSON is cut off")
    assert problem.remedy.startswith("Save or copy the file again")
    assert waiting.status().problems == [f"{problem.path}: {problem.cause} {problem.remedy}"]
