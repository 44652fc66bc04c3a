"""Corrections that arrive where none was expected are used or named, and never ignored."""

import shutil

import pytest

from isa_core import IsaError, Progress
from isa_core.review.inbox import Inbox
from isa_core.store.workspace import Workspace
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import BOX, drop, folder_of
from tests.support.staging import PROPOSALS, SIZE, named, republish, reviewed, scan

NEW = ("fish", 400, 10, 440, 40)
EXPORT = dialects.coco(named({0: [NEW]}), SIZE)
TICKED = dialects.labelme(named({0: [NEW]}), SIZE, reviewed=True)
DRAFT = dialects.labelme(named({0: [NEW]}), SIZE)


def link_done(session, target):
    done = folder_of(session, 1) / "done"
    done.rmdir()
    done.symlink_to(target)
    return done


def copy_of_round(session, place, files):
    copy = shutil.copytree(folder_of(session, 1), place)
    unpack(files, copy)
    return copy


@pytest.mark.parametrize("link", ["done", "done/shared", "shared"])
def test_linked_folders_are_read(waiting, tmp_path, link):
    unpack(EXPORT, tmp_path / "shared")
    (tmp_path / "shared" / "again").symlink_to(tmp_path / "shared")
    (tmp_path / "shared" / "session").symlink_to(waiting.path)
    if link == "done":
        link_done(waiting, tmp_path / "shared")
    else:
        (folder_of(waiting) / link).symlink_to(tmp_path / "shared")
    assert waiting.submit().problems == []
    assert reviewed(waiting) == PROPOSALS | {0: [NEW]}


def test_a_link_that_leads_nowhere_is_named_and_holds_the_round(waiting, tmp_path):
    done = link_done(waiting, tmp_path / "unmounted")
    (folder_of(waiting) / "DONE").touch()
    republish(waiting)
    (problem,) = scan(waiting).problems
    assert str(done) in problem and "unmounted" in problem and reviewed(waiting) == {}
    unpack(EXPORT, tmp_path / "unmounted")
    assert scan(waiting).problems == []
    assert reviewed(waiting) == PROPOSALS | {0: [NEW]}


def test_a_refused_file_in_a_linked_folder_can_be_set_aside(waiting, tmp_path):
    unpack({"a.json": "{"}, tmp_path / "shared")
    waiting.set_aside(link_done(waiting, tmp_path / "shared") / "a.json")
    assert waiting.status().problems == [] and not list((tmp_path / "shared").iterdir())


@pytest.mark.parametrize("files", [EXPORT, TICKED, {"done/a.json": EXPORT["result.json"]}])
@pytest.mark.parametrize("place", ["loose", "folder", "zip", "gztar"])
def test_exports_and_ticks_beside_the_rounds_are_used(waiting, tmp_path, files, place):
    exchange = waiting.path / "exchange"
    if place == "loose":
        unpack(files, exchange)
    elif place == "folder":
        copy_of_round(waiting, exchange / "round-001 (1)", files)
    else:
        copy_of_round(waiting, tmp_path / "home" / "round-001", files)
        shutil.make_archive(exchange / "round-001", place, tmp_path / "home")
    assert scan(waiting).problems == []
    assert reviewed(waiting) == {0: [NEW]}


@pytest.mark.parametrize(
    "files",
    [DRAFT, {"request.json": dialects.coco(named(PROPOSALS | {0: [NEW]}), SIZE)["result.json"]}],
)
def test_drafts_beside_the_rounds_are_named_and_hold_the_round(waiting, files):
    copy = copy_of_round(waiting, waiting.path / "exchange" / "round-001 (1)", files)
    (folder_of(waiting) / "DONE").touch()
    (problem,) = scan(waiting).problems
    assert str(copy) in problem and "isa submit" in problem
    with pytest.raises(IsaError, match="stays open"):
        waiting.submit(yes=True)
    assert reviewed(waiting) == {}
    assert waiting.submit(copy).problems == []
    assert reviewed(waiting) == PROPOSALS | {0: [NEW]}


def test_a_stray_folder_is_read_again_when_it_changes_and_can_be_set_aside(waiting):
    copy = copy_of_round(waiting, waiting.path / "exchange" / "mine", DRAFT)
    inbox = Inbox(Workspace(waiting.path), Progress())
    assert list(inbox.scan()) == [copy]
    unpack(TICKED, copy)
    assert inbox.scan() == {} and reviewed(waiting) == {0: [NEW]}
    unpack({"tank_f000030.json": "{"}, copy)
    assert list(inbox.scan()) == [copy]
    waiting.set_aside(copy)
    assert waiting.status().problems == []


def test_other_files_beside_the_rounds_are_left_alone(waiting, tmp_path):
    exchange = waiting.path / "exchange"
    unpack({"sync.sh": "rsync", "old/a.jpg": "", "a.PROBLEM.txt": "mine"}, exchange)
    shutil.move(waiting.pack(tmp_path / "out.zip"), exchange)
    assert (scan(waiting).problems, reviewed(waiting)) == ([], {})
    assert (exchange / "a.PROBLEM.txt").read_text() == "mine"


@pytest.mark.parametrize("name", ["labels.txt", "test.txt", "notes.json", "readme-fixed.json"])
@pytest.mark.parametrize("place", ["done", "."])
def test_a_label_file_is_known_by_its_content(waiting, name, place):
    unpack({name: EXPORT["result.json"]}, folder_of(waiting) / place)
    assert waiting.submit().problems == []
    assert reviewed(waiting) == PROPOSALS | {0: [NEW]}


def test_a_refused_file_in_an_earlier_rounds_folder_holds_the_open_round(later):
    unpack({"done/late.json": "{"}, folder_of(later, 1))
    (folder_of(later) / "DONE").touch()
    assert scan(later).rounds[1].reviewed_frames == 0


@pytest.mark.parametrize("text", ['{"images": [', EXPORT["result.json"].replace("fish", "fsh")])
def test_a_draft_that_cannot_be_read_is_named_once_its_round_is_over(waiting, text):
    unpack({"mine.json": text}, folder_of(waiting))
    assert scan(waiting).problems == []
    unpack(dialects.coco(named(PROPOSALS), SIZE), folder_of(waiting) / "done")
    (problem,) = scan(waiting).problems
    assert "mine.json" in problem and "never submitted" in problem


def test_boxes_that_cannot_be_used_are_named_until_the_file_is_corrected(waiting):
    drop(waiting, {0: [BOX, BOX, [5, 5, 0, 9], [900, 5, 9, 9]], 30: [BOX]})
    status = scan(waiting)
    (notice,) = status.problems
    assert all(word in notice for word in ("export.json", "tank_f000000", "1 box (outside"))
    assert notice.count("1 box") == 2 and (status.refused_files, status.reviewed_frames) == (0, 2)
    drop(waiting, {0: [BOX], 30: [BOX]})
    assert scan(waiting).problems == []
