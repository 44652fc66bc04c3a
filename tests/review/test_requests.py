"""What goes out: each editor's files, a folder for each annotator, and the zip."""

import json
import shutil
import zipfile
from xml.etree import ElementTree

import pytest

from exchange.editors import EDITORS
from isa_core import IsaError
from isa_core.review.requests import share_out
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of, request_of, set_setting, snapshot
from tests.support.staging import FISH, PROPOSALS, SIZE, TURTLE, named, republish, reviewed, scan

NEW = ("fish", 400, 10, 440, 40)


def names_in(folder):
    return {
        path.name.replace("tank_f000000", "")
        for path in folder.iterdir()
        if "30" not in path.name and "59" not in path.name
    }


@pytest.mark.parametrize(
    ("editor", "extra"),
    [
        ("any", {".json", "classes.txt"}),
        ("labelImg", {".xml", "classes.txt"}),
        ("Label Studio", {"tasks.json", "label-config.xml"}),
        ("cvat", {"cvat-upload.zip"}),
        ("via", set()),
    ],
)
def test_each_editor_gets_its_files(staged, editor, extra):
    assert names_in(folder_of(staged(editor=editor))) == {
        ".jpg",
        "README.txt",
        "request.json",
        "done",
        *extra,
    }


@pytest.mark.parametrize("editor", ["any", *EDITORS])
def test_our_own_files_count_for_nothing_until_the_round_is_submitted(staged, editor):
    session = staged(editor=editor)
    readme = (folder_of(session) / "README.txt").read_text()
    assert EDITORS.get(editor, EDITORS["labelme"]).title in readme and "{" not in readme
    status = scan(session)
    assert (status.reviewed_frames, status.draft_frames, status.problems) == (0, 0, [])
    assert session.submit(yes=True).problems == []
    assert reviewed(session) == PROPOSALS


@pytest.mark.parametrize("editor", ["via", "coco-annotator"])
def test_polygons(staged, editor):
    box = request_of(staged(editor=editor))["annotations"][0]
    assert (box["segmentation"], box["isbbox"]) == ([[40, 60, 100, 60, 100, 90, 40, 90]], True)


def test_class_names_stay_text_in_the_labeling_config(staged):
    session = staged({0: []}, classes=('<a "b" & c>',), editor="label-studio")
    config = ElementTree.parse(folder_of(session) / "label-config.xml")
    assert [label.get("value") for label in config.iter("Label")] == ['<a "b" & c>']


def test_changing_the_editor_renews_the_open_round_and_keeps_every_edit(waiting):
    unpack(dialects.labelme(named({0: [NEW]}), SIZE), folder_of(waiting))
    set_setting(waiting, "editor", "via")
    republish(waiting)
    assert request_of(waiting)["annotations"][0]["segmentation"]
    assert "VIA" in (folder_of(waiting) / "README.txt").read_text()
    before = snapshot(waiting.path)
    republish(waiting)
    assert snapshot(waiting.path) == before
    waiting.submit()
    assert reviewed(waiting)[0] == [NEW]


@pytest.mark.parametrize(
    "option",
    [
        ("--editor", "paint"),
        ("--annotators", "../a"),
        ("--annotators", "a,A"),
        ("--annotators", "Done"),
    ],
)
def test_a_wrong_editor_or_name_is_wrong_usage(isa, tmp_path, option):
    assert (
        option[0] in isa("init", tmp_path / "s", "a.mp4", "--classes", "a", *option, code=2).stderr
    )


def test_shares_are_equal_ranges_and_even_out_over_the_rounds():
    first = list(share_out(range(5), ["a", "b"], []).values())
    assert first == ["a", "a", "a", "b", "b"]
    assert list(share_out(range(3), ["a", "b"], first).values()) == ["a", "b", "b"]


def test_each_annotator_has_a_folder_and_the_session_records_who_returned_what(staged, isa):
    session = staged(annotators="left, 右")
    left, right = (folder_of(session) / name for name in ("left", "右"))
    assert [sorted(p.name for p in folder.glob("*.jpg")) for folder in (left, right)] == [
        ["tank_f000000.jpg", "tank_f000030.jpg"],
        ["tank_f000059.jpg"],
    ]
    assert all(
        (folder_of(session) / i["file_name"]).is_file() for i in request_of(session)["images"]
    )
    unpack(dialects.labelme(named({0: [NEW]}), SIZE), left)
    (left / "DONE").touch()
    status = scan(session)
    assert [
        (a.name, a.waiting_frames, a.reviewed_frames, a.request) for a in status.annotators
    ] == [
        ("left", 0, 2, None),
        ("右", 1, 0, right / "request.json"),
    ]
    assert "右" in isa("status", session.path).stdout
    unpack(dialects.coco(named({59: [FISH, TURTLE]}), SIZE), right / "done")
    scan(session)
    session.export(session.path / "labels.json", reviewed_only=True)
    images = json.loads((session.path / "labels.json").read_text())["images"]
    assert [image["annotator"] for image in images] == ["left", "left", "右"]


def test_submitting_a_split_round_credits_only_real_edits(staged):
    session = staged(annotators=["a", "b"])
    unpack(dialects.labelme(named({0: [NEW]}), SIZE), folder_of(session) / "a")
    assert session.submit(annotator="b", yes=True).reviewed_frames == 1
    assert [person.reviewed_frames for person in session.submit().annotators] == [1, 1]
    assert reviewed(session) == PROPOSALS | {0: [NEW]}


def test_one_persons_refused_file_holds_up_only_their_own_frames(staged):
    session = staged(annotators=["a", "b"])
    unpack({"a/done/x.json": "{", "a/DONE": "", "b/DONE": "", "DONE": ""}, folder_of(session))
    scan(session)
    assert reviewed(session) == {59: [TURTLE]}
    with pytest.raises(IsaError, match="Name one of: a, b"):
        session.submit(annotator="c")


def round_trip(session, tmp_path, files, annotator=None):
    shutil.unpack_archive(
        session.pack(tmp_path / "out.zip", annotator=annotator), tmp_path / "home"
    )
    unpack(files, tmp_path / "home" / "round-001" / (annotator or ""))
    return session.submit(shutil.make_archive(tmp_path / "back", "zip", tmp_path / "home"))


TICKED = dialects.labelme(named({0: [NEW]}), SIZE, reviewed=True)
UNTICKED = dialects.labelme(named({30: [NEW]}), SIZE)
EXPORT = {"done/a.xml": dialects.cvat(named({0: [NEW]}), SIZE)["annotations.xml"]}


@pytest.mark.parametrize(
    ("editor", "files", "expected"),
    [
        ("any", TICKED | UNTICKED, {0: [NEW], 30: [NEW]}),
        ("any", TICKED | {"DONE.txt": ""}, PROPOSALS | {0: [NEW]}),
        ("any", UNTICKED, PROPOSALS | {30: [NEW]}),
        ("cvat", EXPORT, {0: [NEW]}),
        ("label-studio", dialects.label_studio(named({0: [NEW]}), SIZE), {0: [NEW]}),
    ],
)
def test_a_pack_comes_back_as_a_zip_of_the_folder(staged, tmp_path, editor, files, expected):
    session = staged(editor=editor)
    assert round_trip(session, tmp_path, files).problems == []
    assert reviewed(session) == expected


def test_one_annotators_pack_is_credited_to_them(staged, tmp_path):
    session = staged(annotators=["a", "b"])
    status = round_trip(session, tmp_path, TICKED | {"DONE": ""}, "a")
    assert [person.reviewed_frames for person in status.annotators] == [2, 0]


@pytest.mark.parametrize("marker", [{}, {"a/DONE": ""}, {"a/done/DONE": ""}])
def test_a_whole_pack_that_one_annotator_sends_back_leaves_the_others_frames(
    staged, tmp_path, marker
):
    session = staged(annotators=["a", "b"])
    round_trip(session, tmp_path, {f"a/{name}": text for name, text in UNTICKED.items()} | marker)
    assert reviewed(session) == {0: PROPOSALS[0], 30: [NEW]}


def test_a_pack_holds_the_request_and_nothing_else(staged, isa, tmp_path, monkeypatch):
    session = staged(editor="via")
    unpack({"done/mine.json": "{", ".hidden": ""}, folder_of(session))
    (folder_of(session) / "link.txt").symlink_to(session.path / "isa.toml")
    (folder_of(session) / "tank_f000030.jpg").unlink()
    scan(session)
    monkeypatch.chdir(tmp_path)
    assert isa("pack", session.path).stdout == "staged-round-001.zip\n"
    assert isa("pack", session.path).stdout == "staged-round-001-2.zip\n"
    expected = {"", "done/", "README.txt", "request.json", *named(PROPOSALS)}
    assert set(zipfile.ZipFile("staged-round-001.zip").namelist()) == {
        f"round-001/{n}" for n in expected
    }
    assert (
        "session itself"
        in isa("pack", session.path, "-o", folder_of(session) / "done/a.zip", code=1).stderr
    )
