import json
import shutil
import sqlite3
from collections import namedtuple
from contextlib import closing

import psutil
import pytest

from isa_core import IsaError, Session, examine
from tests.support.helpers import BOX, answer_truthfully, drop, human_boxes, snapshot


def failures(session, **how):
    return {found.name: found.message for found in examine(session.path, **how) if not found.ok}


def sql(session, statement):
    with closing(sqlite3.connect(session.path / "session.db")) as db:
        db.executescript(statement)


@pytest.fixture
def busy(later):
    """With a fix, a conflict, an alias, a decision and a round that is half done."""
    drop(later, {0: [BOX]}, "fix.json", number=1)
    drop(later, {15: [BOX, [5, 5, 30, 30]]})
    later.alias_class("carp", "fish")
    later.decide.accept("tank_f000007")
    assert len(later.status().problems) == 1
    return later


def test_an_intact_session_passes_and_stays_untouched(busy, isa):
    before = snapshot(busy.path)
    report = json.loads(isa("doctor", busy.path, "--json", "--rebuild").stdout)
    names = "database journal returns footage disk settings install video device model"
    assert report["ok"] and [check["name"] for check in report["checks"]] == names.split()
    assert snapshot(busy.path) == before


def test_without_a_session_it_checks_the_machine(isa, tiny_model, tmp_path):
    assert "knows 2 classes" in isa("doctor", "--model", tiny_model, "--device", "cpu").stdout
    assert "FAULT  model" in isa("doctor", "--model", tmp_path, "--device", "cpu", code=1).stdout
    assert "FAULT  device" in isa("doctor", "--device", "cuda:99", code=1).stdout


def work(session):
    status = session.status()
    kept = status.rounds, status.problems, session.classes(), session.decide.standing()
    return human_boxes(session), *kept


DAMAGE = {
    "garbage": lambda db: db.write_bytes(b"not a database" * 999),
    "emptied": lambda db: db.write_bytes(b""),
    "cut off": lambda db: db.write_bytes(db.read_bytes()[:50_000]),
    "zeroed": lambda db: db.write_bytes(db.read_bytes()[:20_000].ljust(db.stat().st_size, b"\0")),
    "deleted": lambda db: db.unlink(),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_database_is_rebuilt_with_all_of_peoples_work(busy, isa, damage):
    before = work(busy)
    DAMAGE[damage](busy.path / "session.db")
    assert "--rebuild" in isa("status", busy.path, code=1).stderr
    assert list(failures(busy)) == ["database"]
    isa("doctor", busy.path, "--rebuild")
    assert (busy.path / "session.db.damaged-1").exists() == (damage != "deleted")
    assert work(Session(busy.path)) == before


def test_a_rebuilt_session_trains_and_goes_on(busy, footage):
    before = work(busy)
    (busy.path / "session.db").unlink()
    assert not failures(busy, rebuild=True)
    session = Session(busy.path)
    assert session.step().reviewed_frames == 5 and work(session) == before
    answer_truthfully(session, footage)
    assert session.step().round == 3 and not failures(session)


def test_a_box_that_changed_in_the_database_is_noticed(busy):
    boxes = human_boxes(busy)
    sql(busy, "DROP TRIGGER fix_boxes; UPDATE human_boxes SET x1 = x1 + 1")
    assert "differs from the journal" in failures(busy)["database"]
    assert not failures(busy, rebuild=True) and human_boxes(Session(busy.path)) == boxes


def test_an_old_copy_of_the_database_does_not_write_over_later_work(later, tmp_path):
    old = shutil.copy(later.path / "session.db", tmp_path)
    later.decide.accept("tank_f000007")
    later.submit(shutil.move(drop(later, {15: [BOX]}), tmp_path))
    shutil.copy(old, later.path)
    with pytest.raises(IsaError, match="may be an old copy"):
        later.decide.ask("tank_f000009")
    assert not failures(later, rebuild=True) and Session(later.path).status().reviewed_frames == 5


def test_a_damaged_journal_is_written_anew_and_with_both_gone_the_returns_remain(busy, tmp_path):
    boxes, entry = human_boxes(busy), busy.path / "journal" / "00000002.json"
    entry.write_text(entry.read_text().replace("spread", "spreed"))
    hopeless = shutil.copytree(busy.path, tmp_path / "hopeless")
    assert list(failures(busy)) == ["journal"] and not failures(busy, rebuild=True)
    (busy.path / "session.db").unlink()
    assert not failures(busy, rebuild=True) and human_boxes(Session(busy.path)) == boxes
    (hopeless / "session.db").write_bytes(b"")
    with pytest.raises(IsaError, match=r"returns.* with isa import"):
        list(examine(hopeless, rebuild=True))


def test_a_newer_session_is_not_taken_for_a_damaged_one(session, isa):
    sql(session, "PRAGMA user_version = 999")
    before = snapshot(session.path)
    assert "Upgrade isa" in isa("doctor", session.path, "--rebuild", code=1).stderr
    assert snapshot(session.path) == before


def test_lost_copies_a_mount_without_locks_and_a_wrong_setting_are_named(later, monkeypatch):
    (copy,) = (later.path / "returns").iterdir()
    copy.write_text("{}")
    (later.path / "isa.toml").write_text("seed = many")
    mount = namedtuple("mount", "mountpoint fstype opts")(str(later.path), "nfs", "rw,nolock")
    monkeypatch.setattr(psutil, "disk_partitions", lambda all: [mount])
    found = failures(later)
    assert list(found) == ["returns", "disk", "settings"]
    assert copy.name in found["returns"] and "nolock" in found["disk"]
