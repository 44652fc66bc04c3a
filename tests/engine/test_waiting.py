"""What people wait for, and what is done while they work."""

import threading

import pytest

from exchange.boxes import Boxes
from isa_core import Progress, Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.engine.params import ChunkParams, EngineParams
from isa_core.engine.reporting import Reporter
from isa_core.selection import STRATEGIES
from isa_core.selection.base import SelectionContext
from isa_core.settings import make_settings
from isa_core.training.checkpoints import CheckpointStore
from tests.support.helpers import (
    BOX,
    answer_truthfully,
    drop,
    exported,
    request_of,
    set_setting,
    snapshot,
    until,
)
from tests.support.staging import clips_of, state_of


class Log(Progress):
    def __init__(self):
        self.stages, self.said = [], []

    def say(self, message):
        self.said.append(message)

    def track(self, items, stage, total):
        self.stages.append((stage, total))
        return iter(items)

    def totals(self, name):
        return [total for stage, total in self.stages if stage == name]

    def order(self):
        return [stage for stage, _ in self.stages]


def create(folder, footage, quick, log, **settings):
    video = footage / "tank.mp4"
    return Session.create(folder / "s", video, CLASSES, progress=log, **quick | settings)


def test_the_first_request_takes_only_its_own_frames(tmp_path, footage, quick, isa):
    session = create(tmp_path, footage, quick, log := Log())
    status = session.step()
    asked = len(request_of(session)["images"])
    assert asked == 2 and log.totals("Scanning") == [4] and not log.totals("Labelling")
    assert (status.state, status.unlabelled_frames) == ("waiting", 60 - asked)
    before = snapshot(session.path)
    session.step()
    assert snapshot(session.path) == before
    told = isa("export", session.path, "-o", tmp_path / "early.json").stderr
    assert f"Left out {60 - asked} frames" in told
    assert len(exported(session)["images"]) == asked
    assert session.auto().unlabelled_frames == 0


def test_the_papers_order_labels_everything_first(tmp_path, footage, quick):
    session = create(tmp_path, footage, quick, log := Log(), strategy="hierarchical")
    assert session.step().unlabelled_frames == 0
    assert log.order().index("Labelling") < log.order().index("Writing the request")


def test_watch_labels_the_rest_while_the_person_works_and_scans_what_it_skipped(session):
    watching = threading.Thread(target=lambda: list(session.watch()))
    watching.start()
    try:
        until(lambda: session.status().unlabelled_frames == 0)
        until(lambda: len(list(session.path.rglob("[!.]*.zst"))) == 60)
        assert (session.status().round, session.status().state) == (1, "waiting")
    finally:
        session.engine.stop()
        watching.join()


def test_work_in_the_background_gives_way_to_a_finished_round_and_not_to_a_part(
    session, monkeypatch
):
    class Annotator(Log):
        def track(self, items, stage, total):
            for number, item in enumerate(super().track(items, stage, total)):
                if len(self.stages) == 1 and number in (2, 6):
                    drop(session, {0: [BOX]} if number == 2 else {30: [], 59: []}, f"{number}.json")
                    until(lambda n=number: session.status().reviewed_frames == (1 if n == 2 else 3))
                    self.reached.append(number)
                    until(lambda n=number: n == 2 or reporters[0].interrupt.is_set())
                yield item

    person, reporters, init = Annotator(), [], Reporter.__init__
    monkeypatch.setattr(Reporter, "__init__", lambda *a: (reporters.append(a[0]), init(*a))[1])
    person.reached = []
    rounds = Session(session.path, person).watch()
    assert [next(rounds).round, next(rounds).round] == [1, 2]
    rounds.close()
    assert person.reached == [2, 6]
    assert person.order()[:3] == ["Scanning", "Augmenting", "Training"]
    assert person.totals("Scanning")[1] > 1


def test_a_running_engine_does_not_load_the_model_that_it_saved(session, footage, monkeypatch):
    monkeypatch.setattr(CheckpointStore, "_read", None)
    with session.stepping() as step:
        for number in (2, 3):
            answer_truthfully(session, footage)
            assert step().round == number


def test_frames_that_were_trained_on_as_they_came_shorten_the_last_training(later):
    set_setting(later, "steps", 100)
    session = Session(later.path, log := Log())
    for frame in (15, 44):
        drop(session, {frame: [BOX]}, f"{frame}.json")
        session.step()
    assert log.totals("Training") == [50, 50]


def test_more_footage_is_labelled_without_training_or_labelling_the_old(later, tmp_path):
    make_aquarium(tmp_path / "more.mp4", tmp_path / "more.json", 20)
    session = Session(later.path, log := Log())
    assert session.add(tmp_path / "more.mp4").unlabelled_frames == 20
    assert session.step().unlabelled_frames == 0
    assert (log.totals("Training"), log.totals("Labelling")) == ([], [20])


LONG = EngineParams(chunks=ChunkParams(max_frames=12, wait_frames=5))
"""Makes 60 frames five chunks, and too many to wait for."""


def test_with_long_footage_the_request_comes_before_the_labels(session, footage):
    set_setting(session, "steps", 60)
    answer_truthfully(session, footage)
    status = Session(session.path, log := Log(), params=LONG).step()
    assert log.order().index("Writing the request") < log.order().index("Labelling")
    boxes = request_of(session)["annotations"]
    assert len({box["track_id"] for box in boxes}) == len(boxes) > 0
    assert (status.round, status.unlabelled_frames) == (2, 0)


def test_only_the_chunks_near_a_correction_are_labelled_again_until_the_end(session, footage):
    session = Session(session.path, params=LONG)
    answer_truthfully(session, footage)
    session.step()
    drop(session, {0: [BOX]}, "fix.json", number=1)
    Session(session.path, log := Log(), params=LONG).step()
    assert log.totals("Labelling") == [12 + 9]  # with its margin
    assert not state_of(session).labels_are_current
    set_setting(session, "budget", 5)
    answer_truthfully(session, footage)
    assert session.step().state == "done"
    assert state_of(session).labels_are_current
    assert len(exported(session)["images"]) == 60


@pytest.mark.parametrize(
    ("strategy", "settings", "most"),
    [
        ("even", {}, 200),
        ("adaptive", {"batch_size": 30}, 30),
        ("hierarchical", {"annotators": "a,b"}, 400),
    ],
)
def test_a_round_has_a_limit_however_many_clips_there_are(strategy, settings, most):
    clips, asked, sizes = clips_of([20] * 620), set(), []
    batch = make_settings({"strategy": strategy} | settings).batch_frames(12400)
    while len(asked) < 6 * most:
        labels = [Boxes.of()] * len(clips)
        known = clips, [[]] * len(clips), labels, asked, asked
        choice = STRATEGIES[strategy].choose(
            SelectionContext(*known, 12400, True, None, 0, batch=batch)
        )
        asked |= choice.keys()
        sizes.append(len(choice))
    assert most - 1 <= max(sizes) <= most
