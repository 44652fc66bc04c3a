"""Every format that was stored opens, whole, in this version."""

import json
import shutil
import signal
import subprocess
import sys

import pytest

from isa_core import Session, examine
from isa_core.api.doctor.session import check_database
from isa_core.store.database import FORMAT_VERSION
from tests.support.helpers import folder_of, human_boxes, set_setting
from tests.support.stored import FOLDER, facts


def test_the_present_format_is_stored():
    assert (FOLDER / f"format-{FORMAT_VERSION}.zip").exists()


@pytest.fixture(params=sorted(FOLDER.glob("*.zip")), ids=lambda path: path.stem)
def stored(request, tmp_path, tiny_model):
    shutil.unpack_archive(request.param, tmp_path)
    session = Session(tmp_path / "session")
    set_setting(session, "model", str(tiny_model))
    return session


def test_it_opens_whole_and_goes_on(stored, tmp_path):
    known = json.loads((tmp_path / "facts.json").read_text())
    assert facts(stored) == known and known["problems"] and known["decisions"]
    before = human_boxes(stored)
    (folder_of(stored) / "DONE").touch()
    assert stored.step().round == known["round"] + 1
    assert before.items() <= human_boxes(stored).items()


def test_its_database_can_be_rebuilt(stored):
    before = human_boxes(stored)
    (stored.path / "session.db").unlink()
    assert all(found.ok for found in examine(stored.path, rebuild=True))
    assert human_boxes(Session(stored.path)) == before


MIGRATE = """
import os, resource, signal, sqlite3, sys
from isa_core import IsaError, Session

def connect(*arguments, connect=sqlite3.connect, **options):
    db = connect(*arguments, **options)
    db.set_trace_callback(count)
    return db

def count(sql):
    global left
    if "CREATE TABLE" in sql or sql.startswith(("INSERT", "UPDATE", "PRAGMA user_version =")):
        if (left := left - 1) < 0:
            os.kill(os.getpid(), signal.SIGKILL)

for left, size in eval(sys.argv[2]):
    if not (child := os.fork()):
        sqlite3.connect = connect
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))
        try:
            Session(f"{sys.argv[1]}-{left}-{size}").zones.add("0,0 3,3")
        except (IsaError, OSError):
            os._exit(1)
        os._exit(0)
    print(os.waitpid(child, 0)[1])
"""


def test_a_kill_or_a_full_disk_during_the_migration_loses_nothing(tmp_path):
    shutil.unpack_archive(FOLDER / "format-4.zip", tmp_path)
    known, size = (
        json.loads((tmp_path / "facts.json").read_text()),
        (tmp_path / "session/session.db").stat().st_size,
    )
    harms = [
        *((left, -1) for left in range(3, 30, 3)),
        *((999, room) for room in (100, size, size + 20_000)),
    ]
    copies = [shutil.copytree(tmp_path / "session", tmp_path / f"s-{a}-{b}") for a, b in harms]
    command = [sys.executable, "-c", MIGRATE, str(tmp_path / "s"), repr(harms)]
    ends = list(map(int, subprocess.run(command, capture_output=True, check=True).stdout.split()))
    assert ends.count(signal.SIGKILL) >= 7 and all(ends[-3:])
    for copy in copies:
        if (session := Session(copy)).zones.list():
            session.decide.undo()
        assert facts(session) == known
        session.zones.add("0,0 3,3")
        assert check_database(copy).startswith(f"format {FORMAT_VERSION}")


def test_what_it_holds_can_be_taken_back_and_asked_for_again(stored):
    before = human_boxes(stored)
    stored.withdraw(round=1)
    assert 0 not in human_boxes(stored) and not stored.status().problems
    stored.decide.undo()
    assert "now" in stored.decide.ask(0) and human_boxes(stored) == before
    assert stored.add_classes(["crab"]).incomplete_frames == stored.status().reviewed_frames
