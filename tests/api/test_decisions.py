"""Decisions about frames, tracks and conflicts: they last, and they can be undone."""

import json

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core import IsaError
from isa_core.store.amendments import Amendments
from isa_core.store.decisions import amend_labels
from isa_core.store.records import Decision
from isa_core.store.workspace import Workspace
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import answer_truthfully, folder_of, request_of, set_setting
from tests.support.scenes import box_at
from tests.support.staging import (
    FISH,
    PROPOSALS,
    SIZE,
    TURTLE,
    named,
    reviewed,
    scan,
    set_labels,
    shapes,
)

NEW, MOVED = ("fish", 400, 10, 440, 40), ("fish", 44, 60, 104, 90)


def everything(session):
    labels = session.labels()
    return {p.frame_index: shapes(p, labels.classes) for p in labels.pictures if len(p.boxes)}


def submit_file(session, frames, name="a"):
    unpack(dialects.coco(named(frames), SIZE), folder_of(session, 1) / "done" / name)
    return scan(session)


def track(frames, number, x=50):
    return Boxes.of([box_at(x, 50)] * len(frames), track=number, frame=list(frames))


@pytest.mark.parametrize(
    ("now", "left"),
    [
        (track(range(8, 23), 7, x=53), 0),  # renumbered, shifted and a little longer
        (track(range(100), 7), 90),  # joined to a much longer one
        (track(range(18, 60), 7), 42),  # another object, which only passes there
        (track(range(10, 20), 1, x=200), 10),  # another object under the old number
    ],
)
def test_a_track_is_found_again_by_overlap(now, left):
    decision = Decision("delete", "", boxes=track(range(10, 20), 1))
    assert len(amend_labels(now, 0, Amendments([], 1), [decision])) == left
    assert len(amend_labels(now, 1, Amendments([], 1), [decision])) == len(now)


def test_a_whole_track_changes_on_reviewed_frames_too_and_comes_back(staged, isa):
    session = staged({0: [FISH, TURTLE], 30: [FISH, TURTLE]})
    before = everything(session)
    submit_file(session, {0: [FISH, TURTLE]})
    isa("decide", "delete", session.path, 10)
    isa("decide", "relabel", session.path, 7, "FISH")
    assert everything(session) == {frame: [("fish", *TURTLE[1:])] for frame in (0, 30)}
    listed = isa("decide", "list", session.path).stdout
    assert "1       Deleted track 10 (fish, 2 boxes" in listed and "as fish" in listed
    isa("decide", "undo", session.path, 1)
    assert everything(session)[0] == [FISH, ("fish", *TURTLE[1:])]
    isa("decide", "undo", session.path)
    assert everything(session) == before
    assert "nothing to undo" in isa("decide", "undo", session.path, code=1).stderr


@pytest.mark.parametrize(("box", "stands"), [(FISH, True), (MOVED, False)])
def test_a_later_answer_overrules_a_deletion_only_if_it_touches_the_box(staged, box, stands):
    session = staged({0: [FISH], 30: [FISH]})
    session.decide.delete_track(10)
    submit_file(session, {0: [box]})
    assert everything(session) == ({} if stands else {0: [MOVED], 30: [FISH]})
    assert bool(session.decide.standing()) == stands


def test_moving_a_box_is_no_objection_to_its_new_class(staged):
    session = staged({0: [FISH], 30: [FISH]})
    session.decide.relabel_track(10, "turtle")
    submit_file(session, {0: [MOVED]})
    assert reviewed(session) == {0: [("turtle", *MOVED[1:])]}


def test_accepting_reviews_a_frame_until_a_file_says_more(staged):
    session = staged()
    for frame in (0, 30, 59):
        session.decide.accept(f"tank_f{frame:06d}.jpg")
    assert (session.status().state, reviewed(session)) == ("working", PROPOSALS)
    session.decide.undo()
    assert submit_file(session, {0: [NEW]}).problems == []
    assert (session.status().state, reviewed(session)) == ("waiting", {0: [NEW], 30: PROPOSALS[30]})


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("accept", "tank_f000060"), "such as tank_f000059"),
        (("ask", "tank_f000030"), "is in round 1"),
        (("delete", 99), "no track 99"),
        (("relabel", 10, "crab"), "Name one of: fish, turtle"),
        (("settle", "a.json"), "not in any conflict"),
    ],
)
def test_a_decision_about_nothing_is_refused(staged, isa, arguments, cause):
    assert cause in isa("decide", arguments[0], staged().path, *arguments[1:], code=1).stderr


def test_nothing_is_decided_about_labels_that_have_changed_since_they_were_seen(staged):
    session = staged()
    seen = session.view.footage().version
    submit_file(session, {0: [NEW]})
    with pytest.raises(IsaError, match="changed just now"):
        session.decide.delete_track(10, seen)
    with pytest.raises(IsaError, match="Round 2 is not open"):
        session.submit(round=2)


def test_settling_touches_only_the_disputed_frames(staged, isa):
    session = staged()
    submit_file(session, {0: [NEW], 30: PROPOSALS[30]}, "a")
    (conflict,) = submit_file(session, {0: [MOVED], 30: [NEW]}, "b").problems
    assert "isa decide settle" in conflict
    isa("decide", "settle", session.path, folder_of(session) / "done/a/result.json")
    assert (session.status().problems, reviewed(session)) == ([], {0: [NEW], 30: [NEW]})
    submit_file(session, {0: [NEW, TURTLE]}, "a")
    assert (session.status().problems, reviewed(session)[0]) == ([], [NEW, TURTLE])
    session.decide.undo()
    assert len(session.status().problems) == 1


def test_a_refused_file_can_be_set_aside_and_is_kept(staged, isa, tmp_path):
    session = staged()
    for _ in range(2):
        unpack({"a.json": "{"}, folder_of(session) / "done")
        assert scan(session).refused_files == 1
        isa("set-aside", session.path, folder_of(session) / "done/a.json")
    assert session.status().problems == [] and not list((folder_of(session) / "done").iterdir())
    assert len(list((session.path / "set-aside").iterdir())) == 2
    assert (
        "not a file in" in isa("set-aside", session.path, session.path / "isa.toml", code=1).stderr
    )


def test_a_frame_that_was_asked_for_comes_next_even_with_the_budget_used(session, footage):
    set_setting(session, "budget", 3)
    answer_truthfully(session, footage)
    assert session.step().state == "done"
    session.decide.ask("tank_f000007")
    assert session.step().round == 2
    assert [image["frame_index"] for image in request_of(session)["images"]] == [7]


def test_decisions_survive_retraining(later, isa):
    tracks = json.loads(isa("footage", later.path, "--json").stdout)["tracks"]
    whole = [
        t["track"] for t in tracks if (t["first"], t["last"]) == ("tank_f000000", "tank_f000059")
    ]
    (view,) = later.view.footage().clips
    deleted, relabelled = (view.boxes[view.boxes.track == number] for number in whole[:2])
    label = 1 - int(relabelled.label[0])
    later.decide.delete_track(whole[0])
    later.decide.relabel_track(whole[1], later.status().classes[label])
    later.submit(yes=True)
    assert later.step().round == 3
    (view,) = later.view.footage().clips

    def classes_along(boxes):
        gaps = np.abs(view.boxes.xyxy - boxes.xyxy[view.boxes.frame]).max(axis=1)
        return set(view.boxes.label[gaps < 4].tolist())

    assert (classes_along(deleted), classes_along(relabelled)) == (set(), {label})
    later.decide.undo(1)
    later.step()
    (view,) = later.view.footage().clips
    assert classes_along(deleted)


UNDER = ("turtle", *FISH[1:])
BESIDE = ("fish", 46, 60, 106, 90)


@pytest.mark.parametrize("real", [UNDER, BESIDE])
@pytest.mark.parametrize("returned_first", [False, True])
@pytest.mark.parametrize("kept", [[], [FISH]])
def test_deleting_a_track_spares_the_object_under_it(staged, real, returned_first, kept):
    session = staged({0: [FISH, real], 30: [FISH, real]})
    if returned_first:
        submit_file(session, {0: [*kept, real]})
    session.decide.delete_track(10)
    submit_file(session, {0: [*kept, real]})
    assert everything(session) == {0: [real], 30: [real]}
    assert len(session.decide.standing()) == 1


def test_a_deleted_track_that_retraining_has_dropped_takes_no_other_with_it(staged):
    session = staged({0: [FISH, BESIDE], 30: [FISH, BESIDE]})
    session.decide.delete_track(10)
    retrained = Boxes.of([BESIDE[1:], UNDER[1:]] * 2, [0, 1] * 2, 1, [1, 2] * 2, [0, 0, 30, 30])
    set_labels(Workspace(session.path), retrained)
    assert everything(session) == {0: [BESIDE, UNDER], 30: [BESIDE, UNDER]}


def test_a_turtle_drawn_where_a_deleted_fish_was_stays(staged):
    session = staged({0: [FISH], 30: [FISH]})
    session.decide.delete_track(10)
    submit_file(session, {0: [UNDER]})
    assert everything(session) == {0: [UNDER]}


@pytest.mark.parametrize("kept", [[], [FISH]])
def test_relabelling_a_track_spares_the_object_under_it(staged, kept):
    session = staged({0: [UNDER, FISH], 30: [UNDER, FISH]}, classes=("fish", "turtle", "crab"))
    session.decide.relabel_track(7, "crab")
    submit_file(session, {0: [UNDER, *kept]})
    crab = ("crab", *FISH[1:])
    assert everything(session) == {0: [crab] * len(kept) + [UNDER], 30: [crab, UNDER]}


def test_a_third_class_overrules_a_relabelling(staged):
    session = staged({0: [FISH], 30: [FISH]}, classes=("fish", "turtle", "crab"))
    session.decide.relabel_track(10, "crab")
    submit_file(session, {0: [UNDER]})
    assert (everything(session), session.decide.standing()) == ({0: [UNDER], 30: [FISH]}, {})


def test_a_relabelling_is_not_undone_from_under_a_later_decision(staged):
    session = staged({0: [FISH], 30: [FISH]})
    session.decide.relabel_track(10, "turtle")
    session.decide.delete_track(10)
    with pytest.raises(IsaError, match="Decision 2 changed the same track"):
        session.decide.undo(1)
    assert everything(session) == {}
