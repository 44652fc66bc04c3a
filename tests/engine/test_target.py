"""The estimate from random frames, and what ends a session."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from isa_core import IsaError, Session
from isa_core.estimates import estimate, frames_to_confirm
from isa_core.metrics import Counts
from isa_core.settings import make_settings
from isa_core.store.edit_counts import audit_counts
from tests.support.helpers import drop, folder_of, request_of, set_setting
from tests.support.staging import set_labels

samples = st.lists(st.builds(Counts, *[st.integers(0, 30)] * 3), min_size=1, max_size=40)


@given(samples)
def test_an_interval_holds_its_own_value(sample):
    total, found = sum(sample, Counts()), estimate(sample)
    assert (found is None) == (total == Counts())
    for name in ("precision", "recall", "f1") if found else ():
        interval = getattr(found, name)
        assert interval.value == pytest.approx(getattr(total, name))
        assert 0 <= interval.low <= interval.value <= interval.high <= 1


def test_single_boxes_give_the_textbook_interval():
    assert estimate([Counts(right=1)] * 20).f1.low == pytest.approx(0.025 ** (1 / 20))


def test_boxes_that_share_a_frame_or_fail_together_prove_less():
    apart, crowded = [Counts(right=1)] * 200, [Counts(right=100)] * 2
    assert estimate(crowded).f1.low < 0.8 < 0.98 < estimate(apart).f1.low
    scattered = [Counts(9, 1, 1)] * 20
    together = [Counts(10, 0, 0)] * 18 + [Counts(0, 10, 10)] * 2
    assert estimate(together).f1.low < estimate(scattered).f1.low - 0.1


@pytest.mark.parametrize("frames", [8, 40])
def test_the_interval_holds_the_truth_when_errors_come_in_runs(frames):
    rng, held = np.random.default_rng(0), 0
    for _ in range(200):
        wrong = np.zeros((6, 300), bool)
        for start in rng.integers(0, 300, 4):
            wrong[rng.random(6) < 0.4, start : start + rng.integers(5, 40)] = True
        clip = [Counts(6 - n, n, n) for n in wrong.sum(axis=0)]
        found = estimate([clip[n] for n in rng.choice(300, frames, replace=False)]).f1
        held += found.low <= sum(clip, Counts()).f1 <= found.high
    assert held >= 185


def test_the_frames_that_a_proof_needs():
    perfect = Counts(right=1)
    assert frames_to_confirm([perfect] * 10, 0.95, 1000) == 62
    assert estimate([perfect] * 72).f1.low >= 0.95 > estimate([perfect] * 71).f1.low
    assert frames_to_confirm([perfect] * 72, 0.95, 1000) == 0
    assert frames_to_confirm([perfect] * 10, 0.95, 61) is None
    assert frames_to_confirm([Counts(9, 1, 1)] * 10, 0.95, 1000) is None
    assert frames_to_confirm([Counts()] * 500, 0.95, 1000) is None


def test_a_nudge_is_no_error_but_a_refit_or_another_class_is():
    box, tiny = [0, 0, 100, 100], [200, 200, 203, 203]
    proposed = Boxes.of([box, tiny])
    assert audit_counts(proposed, Boxes.of([[4, 4, 104, 100], [201, 201, 204, 204]])) == Counts(
        right=2
    )
    assert audit_counts(proposed, Boxes.of([[0, 0, 60, 100], tiny])) == Counts(1, 1, 1)
    assert audit_counts(proposed, Boxes.of([box, tiny], label=[1, 0])) == Counts(1, 1, 1)
    assert audit_counts(proposed, Boxes.of([box, tiny], ignore=[True, False])) == Counts(right=1)


@pytest.mark.parametrize(
    ("given", "budget", "target"),
    [
        ({}, "100%", "auto"),
        ({"budget": 30, "target": " Auto"}, "30", "auto"),
        ({"budget": "15%"}, "15%", 0),
        ({"target": "98 %"}, "100%", 0.98),
        ({"budget": 30, "target": ".9"}, "30", 0.9),
        ({"strategy": "hierarchical"}, "100%", 0),
    ],
)
def test_what_ends_a_session_unless_it_is_said(given, budget, target):
    settings = make_settings(given)
    assert (settings.budget, settings.target) == (budget, target)


@pytest.mark.parametrize("target", [1, "100%", 95, -0.5, "0,95", "nan", True, ""])
def test_a_target_that_cannot_be_reached_is_refused(target):
    with pytest.raises(IsaError, match=r"`target` is wrong.*0\.95"):
        make_settings({"target": target})


SHOAL = [[20 + 60 * n, 100, 50, 40] for n in range(8)]


@pytest.fixture
def shoal(staged, monkeypatch):
    """Makes a session whose engine always finds `SHOAL`, and takes its first step."""

    def label(*given):
        xyxy = [[x, y, x + width, y + height] for x, y, width, height in SHOAL]
        frames = (Boxes.of(xyxy, track=np.arange(1, 9), frame=f) for f in range(60))
        set_labels(given[-1].workspace, Boxes.concat(frames))

    def make(**settings):
        session = staged({}, **{"strategy": "adaptive", "budget": "100%"} | settings)
        session.step()
        return session

    stages = {"train": lambda *_: None, "chunks_to_wait_for": lambda *_: [], "label": label}
    stages["needs_training"] = lambda state, _: not state.labels_are_current
    for name, stage in (stages | {"propose": lambda *_: {}}).items():
        monkeypatch.setattr(f"isa_core.engine.round.{name}", stage)
    return make


def play(session, true=SHOAL, rounds=99):
    status = session.step()
    while status.request and status.round <= rounds:
        drop(session, {image["frame_index"]: true for image in request_of(session)["images"]})
        status = session.step()
    return status


@pytest.mark.parametrize("strategy", ["adaptive", "even"])
def test_good_labels_end_the_session_at_the_target(shoal, strategy):
    status = play(session := shoal(target=0.9, strategy=strategy))
    assert (status.state, status.ended_by) == ("done", "target")
    assert status.estimate.f1.low >= 0.9 and status.reviewed_frames < 45
    assert session.step() == status
    set_setting(session, "target", 0.99)
    assert session.step().state == "waiting"


def test_the_budget_ends_it_first_where_the_labels_are_poor(shoal, isa):
    status = play(session := shoal(target=0.9, budget=20), SHOAL[:4])
    assert (status.ended_by, status.reviewed_frames) == ("budget", 20)
    assert (status.estimate.precision.value, status.estimate.recall.value) == (0.5, 1)
    printed = isa("status", session.path).stdout
    assert "the target is not reached" in printed and "precision 0.500" in printed
    data = json.loads(isa("status", session.path, "--json").stdout)
    assert (data["ended_by"], data["target"]) == ("budget", 0.9)
    assert data["estimate"]["f1"]["value"] == pytest.approx(2 / 3)


def test_a_budget_alone_is_used_however_good_the_labels_are(shoal):
    status = play(shoal(budget=50))
    assert (status.ended_by, status.reviewed_frames, status.target) == ("budget", 50, None)


def test_a_target_out_of_reach_ends_with_the_last_frame(shoal):
    status = play(shoal(target=0.9), SHOAL[:4])
    assert (status.ended_by, status.reviewed_frames) == ("frames", 60)


def test_only_random_frames_of_finished_rounds_count(shoal):
    status = play(session := shoal(target=0.99), rounds=1)
    reasons = {f.frame_index: f.reason for f in session.view.round()}
    drawn = [frame for frame, reason in reasons.items() if reason == "random"]
    assert drawn and status.estimate is None
    drop(session, dict.fromkeys(drawn, SHOAL), "first.json")
    assert session.step().estimate is None
    drop(session, {frame: [] for frame in reasons if frame not in drawn}, "second.json")
    found = session.step().estimate
    assert (found.frames, found.f1.value) == (len(drawn), 1)


@pytest.mark.parametrize(("annotators", "frames"), [("", 2), ("a,b,c", 3)])
def test_a_first_round_that_is_all_drawing_is_short(tmp_path, footage, quick, annotators, frames):
    settings = quick | {"annotators": annotators}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", "fish", **settings)
    assert session.step().rounds[0].frames == frames


def test_with_no_options_good_labels_end_the_session_early(shoal, isa):
    status = play(session := shoal(target="auto"))
    assert (status.state, status.ended_by, status.frames_left) == ("done", "estimate", 0)
    assert status.estimate.f1.value >= 0.95 and status.reviewed_frames < 20
    assert status.target is None and session.step() == status
    assert "would cost more work than it saves" in isa("status", session.path).stdout
    set_setting(session, "target", 0.9)
    assert session.step().state == "waiting"


def test_with_no_options_a_new_class_reopens_it(shoal):
    session = shoal(target="auto")
    assert play(session).state == "done"
    session.add_classes(["crab"])
    status = session.step()
    assert (status.state, status.estimate) == ("waiting", None)
    assert play(session).ended_by == "estimate"


def test_with_no_options_poor_labels_keep_it_going_and_it_says_for_how_long(shoal, isa):
    status = play(session := shoal(target="auto"), SHOAL[:4], rounds=3)
    assert status.state == "waiting" and status.frames_left > 15
    assert f"about {status.frames_left} frames to review" in isa("status", session.path).stdout
    status = play(session, SHOAL[:4])
    assert status.state == "done" and status.reviewed_frames > 50


def test_it_says_when_a_target_would_take_most_of_the_footage(shoal):
    assert "most of the footage" in play(shoal(target=0.99), rounds=3).finish


def test_rounds_that_nobody_looked_at_do_not_end_it(shoal):
    session = shoal(target="auto")
    for _ in range(4):
        (folder_of(session) / "DONE").touch()
        status = session.step()
    assert (status.state, status.estimate) == ("waiting", None)


def test_a_late_fix_or_a_new_class_takes_the_proof_away(shoal):
    status = play(session := shoal(target=0.9))
    frames = [image["frame_index"] for image in request_of(session)["images"]]
    drop(session, dict.fromkeys(frames, SHOAL[:2]))
    assert session.step().round == status.round + 1
    assert play(session).ended_by == "target"
    session.add_classes(["crab"])
    assert session.step().estimate is None
    assert session.status().state == "waiting"


def test_a_request_says_why_each_frame_was_chosen(shoal):
    play(session := shoal(), rounds=1)
    readme, images = (folder_of(session) / "README.txt").read_text(), request_of(session)["images"]
    assert len({image["reason"] for image in images}) > 1
    assert all(f"{image['file_name']}: {image['reason']}" in readme for image in images)


def test_the_report_is_one_page_in_which_names_stay_text(shoal, isa):
    play(session := shoal(budget=12), SHOAL[1:])
    session.rename_class("fish", "<script>&{{1}}")
    passing = Boxes.of([[5, 5, 25, 25]] * 60, 0, 0.3, np.arange(20, 80), np.arange(60))
    set_labels(session._workspace, passing)
    path = isa("report", session.path).stdout.strip()
    page = (session.path / "report.html").read_text()
    assert path == str(session.path / "report.html")
    assert "<script" not in page and "&lt;script&gt;&amp;{{1}}" in page
    assert "http" not in page.replace("http-equiv", "") and "data:image/jpeg;base64," in page
    assert f"{session.status().estimate.f1.value:.3f}" in page and "12 deleted" in page


def test_a_report_needs_no_round_and_never_replaces_the_sessions_files(staged, isa):
    session = staged({})
    assert "No estimate" in session.report(session.path / "new" / "r.html").read_text()
    refusal = isa("report", session.path, "-o", session.path / "session.db", code=1)
    assert "the session itself uses this path" in refusal.output
