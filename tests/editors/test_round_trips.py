"""A round goes out, is corrected in a real tool, and comes back."""

import shutil

import pytest

from isa_core import IsaError
from isa_core.store.edits import Edits
from tests.support.helpers import folder_of
from tests.support.staging import FISH, PROPOSALS, TURTLE, reviewed, scan


def test_labelme(staged, drive):
    session = staged()
    shown = drive("labelme", cwd=folder_of(session))
    assert shown == [list(map(list, boxes)) for boxes in PROPOSALS.values()]
    status = scan(session)
    assert (status.draft_frames, status.problems) == (1, [])
    first = [FISH, ("fish", 400, 10, 440, 40), ("turtle", 310, 190, 390, 250)]
    assert reviewed(session) == {0: first}
    assert session.submit().rounds[0].edits == Edits(added=1, moved=1, deleted=1)
    assert reviewed(session) == {0: first, 30: [TURTLE], 59: [TURTLE]}


def test_x_anylabeling(staged, drive):
    session = staged()
    assert drive("x-anylabeling", cwd=folder_of(session)) == ["fish", "turtle"]
    assert scan(session).problems == []
    assert reviewed(session) == {0: [TURTLE]}


def test_labelimg(staged, drive):
    session = staged(editor="labelimg")
    assert drive("labelimg", cwd=folder_of(session)) == [["fish", "turtle"]] * 2
    assert scan(session).problems == []
    assert reviewed(session) == {0: [TURTLE], 30: [FISH, TURTLE]}


@pytest.mark.parametrize("format", ["coco_instances", "cvat", "voc", "yolo"])
def test_the_zip_for_cvat_through_datumaro(staged, drive, tmp_path, format):
    session = staged(editor="cvat")
    shutil.unpack_archive(folder_of(session) / "cvat-upload.zip", tmp_path / "task")
    found = drive("datumaro", tmp_path / "task", "coco_instances", tmp_path / "export", format)
    assert [item["image"] for item in found] == [True] * 3
    shutil.make_archive(folder_of(session) / "done" / "job_1", "zip", tmp_path / "export")
    assert scan(session).problems == []
    moved = ("turtle", 310, 200, 390, 260)
    assert reviewed(session) == {0: [FISH, moved], 30: [FISH, moved], 59: [moved]}


@pytest.mark.parametrize("format", ["JSON", "VOC", "COCO", "YOLO"])
def test_label_studios_converter(staged, drive, tmp_path, format):
    session, export = staged(editor="label-studio"), tmp_path / "export"
    assert drive("label-studio", folder_of(session), export, format) == [True] * 3
    if format in ("COCO", "YOLO"):  # which list the unopened task as empty
        with pytest.raises(IsaError, match="no boxes on tank_f000059"):
            session.submit(export)
        session.submit(export, empty="skip")
    else:
        session.submit(export)
    assert reviewed(session) == {0: [TURTLE], 30: [FISH, TURTLE]}
