"""Sessions from start to end, and through crashes."""

import shutil
import sqlite3
import subprocess
import sys
import threading
from contextlib import nullcontext

import numpy as np
import pytest
from PIL import Image

from isa_core import IsaError, Progress, Session, evaluate, simulate
from isa_core.api.aquarium import CLASSES
from isa_core.media.video import read_video
from tests.support.helpers import (
    BOX,
    answer_truthfully,
    drop,
    exported,
    folder_of,
    human_boxes,
    request_of,
    set_setting,
    snapshot,
)


def test_the_loop_learns_classes_that_the_detector_never_saw(tmp_path, footage, tiny_model):
    session = Session.create(
        tmp_path / "s",
        [footage / "tank.mp4"],
        CLASSES,
        model=str(tiny_model),
        budget="15%",
        max_side=256,
        training={"steps": 40},
    )
    assert session.status().state == "new"
    result = simulate(session, footage / "truth.json")
    assert result.rounds[0].f1 == 0
    assert (result.final.frames_opened, session.status().state) == (9, "done")
    assert result.final.round >= 3
    assert result.final.f1 > 0.9
    session.export(tmp_path / "labels.json")
    counts = evaluate(tmp_path / "labels.json", footage / "truth.json").counts
    assert result.final.total == pytest.approx(
        100 * (result.final.edits_made + counts.errors) / counts.true_boxes
    )
    tracks = {box["track_id"] for box in exported(session)["annotations"]}
    assert len(tracks) <= 12  # of 6 true ones
    assert simulate(session, footage / "truth.json").final == result.final


def test_a_larger_budget_reopens_a_finished_session(session, footage):
    set_setting(session, "budget", 3)
    simulate(session, footage / "truth.json")
    set_setting(session, "budget", 5)
    assert session.status().state == "working"
    assert simulate(session, footage / "truth.json").final.frames_opened == 5


def test_clips_of_one_name_share_a_model_but_no_track(tmp_path, footage, quick):
    for camera in ("north", "south"):
        (tmp_path / "media" / camera).mkdir(parents=True)
        shutil.copy(footage / "tank.mp4", tmp_path / "media" / camera)
    session = Session.create(tmp_path / "s", [tmp_path / "media"], CLASSES, budget=18, **quick)
    session.step()
    assert len({image["file_name"] for image in request_of(session)["images"]}) == 2
    drop(session, {0: [BOX], 59: [BOX]})
    session.step()
    tracks = {}
    for image in session.labels().pictures:
        tracks.setdefault(image.source, set()).update(image.boxes.track)
    assert list(tracks) == ["north/tank.mp4", "south/tank.mp4"]
    assert all(tracks.values()) and not set.intersection(*tracks.values())
    assert len(list((session.path / "models").glob("model-*"))) == 1


def test_unrelated_images_of_mixed_sizes_are_not_tracked(tmp_path, quick):
    (tmp_path / "images").mkdir()
    for number in range(4):
        noise = np.random.default_rng(number).integers(0, 255, (70 + 40 * number, 90, 3), np.uint8)
        Image.fromarray(noise).save(tmp_path / "images" / f"{number}.png")
    session = Session.create(
        tmp_path / "s", [tmp_path / "images"], ["cell"], budget="100%", **quick
    )
    while session.step().state != "done":
        drop(session, {number: [BOX] for number in range(4)})
    assert human_boxes(session) == {number: [BOX] for number in range(4)}
    assert not any("track_id" in box for box in exported(session)["annotations"])


def test_a_requested_image_is_that_very_frame(later, footage):
    frames = dict(read_video(footage / "tank.mp4", {14, 15, 16}))
    sent = np.asarray(Image.open(folder_of(later) / "tank_f000015.jpg"), float)
    errors = {index: np.abs(sent - pixels).mean() for index, pixels in frames.items()}
    assert errors[15] < 1.5 < min(errors[14], errors[16])


class Crash(Exception):
    pass


def crash(*_, **__):
    raise Crash


def test_an_interrupted_scan_goes_on_where_it_stopped(tmp_path, footage, quick):
    totals = []

    class Interrupting(Progress):
        def track(self, items, stage, total):
            totals.extend([total] * (stage == "Scanning"))
            for number, item in enumerate(items):
                if totals == [60] and number == 25:
                    crash()
                yield item

    options = quick | {"progress": Interrupting(), "frame_stride": 1}
    session = Session.create(tmp_path / "s", [footage / "tank.mp4"], CLASSES, **options)
    with pytest.raises(Crash):
        session.auto()
    assert session.auto().unlabelled_frames == 0
    assert totals[0] == 60 and 20 < totals[1] <= 35 and len(totals) == 2


@pytest.mark.slow
def test_a_second_engine_is_refused_and_a_dead_one_leaves_no_lock(session):
    hold = (
        "import sys, isa_core\n"
        "for _ in isa_core.Session(sys.argv[1]).watch(): print(flush=True); input()"
    )
    with subprocess.Popen(
        [sys.executable, "-c", hold, session.path], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    ) as other:
        other.stdout.readline()
        with pytest.raises(IsaError, match="another isa process"):
            session.step()
        assert session.status().engine_running
        assert session.submit([drop(session, {0: [BOX]})]).reviewed_frames == 1
        other.kill()
    assert not session.step().engine_running


@pytest.mark.parametrize("events", [True, False])
def test_watch_runs_to_the_end_on_events_or_on_its_timer(session, footage, monkeypatch, events):
    set_setting(session, "budget", 3)
    set_setting(session, "scan_interval", 3600 if events else 0.05)
    if not events:
        sleep = threading.Event().wait
        monkeypatch.setattr("isa_core.api.session.watching", lambda _: nullcontext(sleep))
    states = []

    def run():
        for status in session.watch():
            states.append((status.state, status.round))
            if status.state == "waiting":
                answer_truthfully(session, footage)

    watcher = threading.Thread(target=run, daemon=True)
    watcher.start()
    watcher.join(120)
    assert states == [("waiting", 1), ("done", 1)]


def test_peoples_boxes_cannot_be_changed_in_the_database(later):
    with sqlite3.connect(later.path / "session.db") as db:
        for statement in ("DELETE FROM human_boxes", "UPDATE human_boxes SET x1 = 0"):
            with pytest.raises(sqlite3.IntegrityError, match="append-only"):
                db.execute(statement)


def test_a_session_of_a_newer_format_is_refused_untouched(session):
    with sqlite3.connect(session.path / "session.db") as db:
        db.execute("PRAGMA user_version = 99")
    before = snapshot(session.path)
    with pytest.raises(IsaError, match="Upgrade isa"):
        Session(session.path)
    assert snapshot(session.path) == before


@pytest.mark.parametrize(
    "target", ["session.db", "isa.toml", "exchange/round-001/done/x.json", "."]
)
def test_an_export_never_lands_on_the_sessions_own_files(session, footage, target):
    before = snapshot(session.path)
    for path in (session.path / target, footage / "tank.mp4"):
        with pytest.raises(IsaError):
            session.export(path)
    assert snapshot(session.path) == before
