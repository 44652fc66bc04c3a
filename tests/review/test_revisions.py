"""A second file about the same frames: a new version of the first, or someone else's work."""

import shutil

import pytest

from isa_core import IsaError, examine
from isa_tui.app.session.remedies import remedies
from tests.support import dialects
from tests.support.helpers import folder_of
from tests.support.staging import FISH, PROPOSALS, SIZE, TURTLE, named, reviewed, scan

NEW, OTHER = ("fish", 400, 10, 440, 40), ("fish", 200, 10, 240, 40)
SECOND_NAMES = [
    ("export.json", "export.json"),
    ("export.json", "export (1).json"),
    ("export (1).json", "export(2).json"),
    ("export.json", "export-2.json"),
    ("project-1-at-2027-01-02-10-11-0b1e77aa.json", "project-1-at-2027-01-02-10-40-9f3a55c1.json"),
]


def put(session, name, edits):
    """An export of the whole round, which is as proposed but for `edits`."""
    path = folder_of(session, 1) / "done" / name
    path.write_text(dialects.coco(named(PROPOSALS | edits), SIZE)["result.json"])
    return path


def send(session, name, edits):
    put(session, name, edits)
    return scan(session).problems


@pytest.mark.parametrize(("first", "second"), SECOND_NAMES)
@pytest.mark.parametrize("kept", [{59: [NEW, TURTLE]}, {59: []}])
def test_a_new_version_restores_a_box_that_was_wrongly_deleted(waiting, first, second, kept):
    send(waiting, first, kept | {0: [TURTLE]})
    assert send(waiting, second, kept) == []
    assert reviewed(waiting) == PROPOSALS | kept


@pytest.mark.parametrize(("first", "second"), SECOND_NAMES)
def test_taking_back_the_only_edit_is_used_and_named(waiting, first, second):
    send(waiting, first, {0: [TURTLE]})
    (conflict,) = send(waiting, second, {})
    assert "tank_f000000" in conflict and first in conflict and second in conflict
    assert reviewed(waiting) == PROPOSALS


def test_a_new_version_under_quite_another_name_is_used_and_named(waiting):
    send(waiting, "monday.json", {0: [TURTLE], 59: [NEW]})
    assert len(send(waiting, "tuesday.json", {59: [NEW]})) == 1
    assert reviewed(waiting) == PROPOSALS | {59: [NEW]}


def test_two_versions_that_arrive_together_count_in_the_order_of_their_names(waiting):
    put(waiting, "export (1).json", {59: [NEW]})
    assert send(waiting, "export.json", {0: [TURTLE], 59: [NEW]}) == []
    assert reviewed(waiting) == PROPOSALS | {59: [NEW]}


def test_an_older_version_that_arrives_late_is_named(waiting):
    send(waiting, "export (1).json", {59: [NEW]})
    assert "tank_f000000" in send(waiting, "export.json", {0: [TURTLE], 59: [NEW]})[0]


def test_going_back_to_the_first_version_under_a_third_name(waiting):
    send(waiting, "export.json", {59: [NEW]})
    send(waiting, "export (1).json", {0: [TURTLE], 59: [NEW]})
    assert len(send(waiting, "export (2).json", {59: [NEW]})) == 1
    assert reviewed(waiting) == PROPOSALS | {59: [NEW]}


@pytest.mark.parametrize(("first", "second"), SECOND_NAMES[:2])
@pytest.mark.parametrize("theirs", [{59: [OTHER]}, {}])
def test_two_people_under_one_name_both_keep_their_edits(waiting, first, second, theirs):
    mine = {0: [NEW], 30: [FISH, NEW]}
    send(waiting, first, mine)
    (conflict,) = send(waiting, second, theirs)
    assert "tank_f000000, tank_f000030" in conflict
    assert reviewed(waiting) == PROPOSALS | mine | theirs


def test_the_first_persons_edit_outlasts_the_seconds_later_saves(waiting):
    send(waiting, "labels.json", {0: [NEW]})
    send(waiting, "labels.json", {30: [OTHER]})
    assert len(send(waiting, "labels.json", {30: [OTHER], 59: [OTHER]})) == 1
    assert reviewed(waiting) == {0: [NEW], 30: [OTHER], 59: [OTHER]}
    assert len(send(waiting, "labels.json", {0: [OTHER], 30: [OTHER], 59: [OTHER]})) == 1


def test_two_people_under_one_name_who_edit_one_frame_differently_conflict(waiting):
    send(waiting, "labels.json", {0: [NEW], 30: [NEW]})
    assert "tank_f000000" in send(waiting, "labels.json", {0: [OTHER], 59: [OTHER]})[0]


def test_one_person_fixes_their_only_edit(waiting):
    send(waiting, "labels.json", {0: [NEW]})
    assert send(waiting, "labels.json", {0: [OTHER]}) == []
    assert reviewed(waiting)[0] == [OTHER]


@pytest.mark.parametrize(("side", "boxes"), [("earlier", [NEW]), ("later", PROPOSALS[0])])
def test_a_conflict_under_one_name_is_settled_for_either_save(waiting, side, boxes):
    send(waiting, "labels.json", {0: [NEW]})
    send(waiting, "labels.json", {30: [OTHER]})
    with pytest.raises(IsaError, match="copy in returns/"):
        waiting.decide.settle(folder_of(waiting) / "done" / "labels.json")
    options = remedies(waiting.view.problems()[0], waiting)
    options[f"Use exchange/round-001/done/labels.json ({side} save)"]()
    assert scan(waiting).problems == []
    assert reviewed(waiting) == PROPOSALS | {0: boxes, 30: [OTHER]}


def test_versions_and_conflicts_outlast_a_rebuild(waiting):
    send(waiting, "labels.json", {0: [NEW]})
    problems = send(waiting, "labels.json", {30: [OTHER]})
    before = reviewed(waiting)
    (waiting.path / "session.db").unlink()
    next(one for one in examine(waiting.path, rebuild=True) if "atabase" in one.name)
    assert (waiting.status().problems, reviewed(waiting)) == (problems, before)


def test_a_file_that_is_in_use_is_not_set_aside(waiting, isa):
    file = put(waiting, "a.json", {0: [NEW]})
    scan(waiting)
    for path in (file, shutil.copy(file, file.with_name("b.json"))):
        assert "already ingested" in isa("set-aside", waiting.path, path, code=1).stderr
        assert path.exists()
    file.write_text("{")
    assert "stays in use on 3 frames" in isa("set-aside", waiting.path, file).stderr
