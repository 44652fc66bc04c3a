"""Crashes, full disks, damaged files and commands that meet."""

import errno
import fcntl
import json
import os
import shutil
import signal
import sqlite3
import subprocess
import sys
import threading
from contextlib import closing
from pathlib import Path

import pytest
import torch

from isa_core import IsaError, Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.training import train_head
from tests.support.helpers import (
    BOX,
    answer_truthfully,
    drop,
    exported,
    folder_of,
    human_boxes,
    request_of,
    save,
    set_setting,
    snapshot,
    until,
)

pytestmark = pytest.mark.slow

ISA = [sys.executable, "-m", "isa_tui"]
BOUND = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
"""Makes root obey a file's mode."""


@pytest.fixture
def answered(tmp_path, quick):
    """A short session, with a dropped file, a ticked sidecar and a `DONE` waiting."""
    make_aquarium(tmp_path / "a.mp4", tmp_path / "truth.json", 14)
    settings = quick | {"max_side": 64, "budget": 12, "strategy": "even"}
    session = Session.create(tmp_path / "template", tmp_path / "a.mp4", CLASSES, **settings)
    session.step()
    session.auto()
    first, second, *_ = request_of(session)["images"]
    drop(session, {first["frame_index"]: [BOX, [200, 100, 90, 60], [300, 200, 90, 60]]})
    sidecar = (folder_of(session) / second["file_name"]).with_suffix(".json")
    shape = {"label": "fish", "shape_type": "rectangle", "points": [[50, 60], [140, 120]]}
    save(
        sidecar, json.loads(sidecar.read_text()) | {"flags": {"reviewed": True}, "shapes": [shape]}
    )
    (folder_of(session) / "DONE").touch()
    return session


def harm(session, model, how, points):
    command = [sys.executable, "-m", "tests.support.killer", session.path, how, points, 0, model]
    alone = os.environ | {"OMP_NUM_THREADS": "1", "OPENCV_FOR_THREADS_NUM": "1"}
    done = subprocess.run(
        list(map(str, command)),
        cwd=Path(__file__).parents[2],
        env=alone,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_killed_at_120_points_it_carries_on_as_if_nothing_had_happened(answered, tiny_model):
    stages = harm(answered, tiny_model, "kill", 120)
    assert sum(stages.values()) == 120 and min(stages.values()) >= 40


def test_a_disk_that_fills_up_at_any_point_loses_nothing(answered, tiny_model):
    assert min(harm(answered, tiny_model, "fill", 30).values()) >= 5


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_during_training_ends_it_cleanly(session, footage, how):
    answer_truthfully(session, footage)
    set_setting(session, "steps", 100_000)
    usual = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # noqa: E731
    with subprocess.Popen(
        [*ISA, "step", session.path], stderr=subprocess.PIPE, text=True, preexec_fn=usual
    ) as step:
        until(lambda: session.engine.activity().stage == "Training")
        step.send_signal(how)
        told = step.communicate(timeout=60)[1]
    assert step.returncode == 1 and "Nothing is lost" in told and "Traceback" not in told
    assert (session.engine.activity().state, session.status().reviewed_frames) == ("stopped", 3)


def test_a_read_only_session_can_be_read_and_says_why_it_cannot_go_on(later, footage, tmp_path):
    answer_truthfully(later, footage)
    subprocess.run(["chmod", "-R", "a-w", later.path], check=True)
    before = snapshot(later.path)

    def isa(*arguments):
        return subprocess.run([*BOUND, *ISA, *arguments], capture_output=True, text=True)

    assert isa("status", later.path).returncode == 0
    assert isa("export", later.path, "-o", tmp_path / "labels.json").returncode == 0
    for command in ("step", "submit"):
        refused = isa(command, later.path)
        assert refused.returncode == 1 and "read-only for this account" in refused.stderr
    assert snapshot(later.path) == before
    subprocess.run(["chmod", "-R", "u+w", later.path], check=True)
    assert later.step().round == 3


def flip(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2 : len(content) // 2 + 8] = b"\1\2\3\4\5\6\7\10"
    path.write_bytes(content)


@pytest.mark.parametrize(
    "pattern", ["models/*/heads.*", "models/*/*.json", "models/*/proj*", "cache/*/*/00003*"]
)
@pytest.mark.parametrize("damage", [flip, lambda path: path.write_bytes(b"")])
def test_a_damaged_file_is_as_good_as_a_deleted_one(later, footage, tmp_path, pattern, damage):
    answer_truthfully(later, footage)
    bare = Session(shutil.copytree(later.path, tmp_path / "bare" / "s"))
    for folder in bare.path.glob("models/model-*" if pattern.startswith("models") else "cache"):
        shutil.rmtree(folder)
    paths = list(later.path.glob(pattern))
    for path in paths:
        damage(path)
    assert paths and later.step().round == bare.step().round == 3
    assert exported(later) == exported(bare)


def test_cache_and_models_may_be_deleted_also_while_a_round_is_open(later, footage):
    kept = human_boxes(later)
    for name in ("cache", "models"):
        shutil.rmtree(later.path / name)
    assert later.step().round == 2 and human_boxes(later) == kept
    answer_truthfully(later, footage)
    assert later.step().round == 3


@pytest.mark.parametrize("bad_steps", [1, 10**6])
def test_training_that_goes_to_nan_starts_over_or_stops(later, footage, monkeypatch, bad_steps):
    loss, steps = train_head._loss, iter(range(10**6))
    monkeypatch.setattr(
        train_head, "_loss", lambda *a: loss(*a) * (torch.nan if next(steps) < bad_steps else 1)
    )
    answer_truthfully(later, footage)
    if bad_steps > 1:
        models, boxes = snapshot(later.path / "models"), later.labels().pictures[7].boxes.xyxy
        with pytest.raises(IsaError, match="diverged twice"):
            later.step()
        assert snapshot(later.path / "models") == models and later.status().reviewed_frames == 5
        assert (later.labels().pictures[7].boxes.xyxy == boxes).all()
        monkeypatch.undo()
    assert later.step().round == 3


def test_many_commands_that_hand_in_one_file_count_it_once(session):
    file = drop(session, {0: [BOX], 30: [BOX]})
    commands = [subprocess.Popen([*ISA, "submit", session.path, file]) for _ in range(3)]
    session.step()
    assert [command.wait() for command in commands] == [0, 0, 0]
    with session._workspace.reading() as tables:
        assert list(map(len, tables.answers().values())) == [1, 1]


def test_status_during_a_write_sees_all_of_it_or_none(session):
    with session._workspace.writing() as tables:
        tables.mark_round(1, "cut_short")
        assert Session(session.path).status().state == "waiting"
    assert session.status().state == "working"
    with closing(sqlite3.connect(session.path / "session.db", check_same_thread=False)) as db:
        db.execute("BEGIN EXCLUSIVE")  # as during a commit
        threading.Timer(0.3, db.rollback).start()
        assert session.status().round == 1
        assert db.execute("PRAGMA journal_mode").fetchone() == ("delete",)  # WAL fails on NFS


@pytest.mark.parametrize("code", [errno.ENOLCK, errno.ENOSYS])
def test_a_file_system_without_locks_is_refused(session, monkeypatch, code):
    def flock(*_):
        raise OSError(code, os.strerror(code))

    monkeypatch.setattr(fcntl, "flock", flock)
    with pytest.raises(IsaError, match="has no locks"):
        session.step()


def test_a_setting_that_lands_in_the_wrong_section_is_shown_its_place(session):
    with (session.path / "isa.toml").open("a") as file:
        file.write("bugdet = 3\n")
    with pytest.raises(IsaError, match=r"`budget` is meant, it goes above the first \[section\]"):
        session.step()
