"""`watch` against the ways in which files really arrive."""

import json
import os
import shutil
import threading
from contextlib import contextmanager

import pytest

from exchange import stability, watcher
from isa_core import Progress, Session
from isa_core.review.inbox import Inbox
from isa_core.store.workspace import Workspace
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of, set_setting, until
from tests.support.staging import FISH, SIZE, TURTLE, named, reviewed

ANSWER = {0: [FISH], 30: [TURTLE], 59: [FISH]}
(EXPORT,) = dialects.coco(named(ANSWER), SIZE).values()


@contextmanager
def watched(session, scan_interval=0.05):
    """The first round is the last, so the watcher must end by itself with `ANSWER`."""
    set_setting(session, "budget", 3)
    set_setting(session, "scan_interval", scan_interval)
    seen = []
    thread = threading.Thread(target=lambda: seen.extend(session.watch()), daemon=True)
    thread.start()
    until(lambda: seen)
    yield folder_of(session)
    thread.join(120)
    assert (seen[-1].state, seen[-1].problems) == ("done", [])
    assert reviewed(session) == ANSWER


def test_autosave_by_temp_and_rename_wakes_it_with_no_timer(session):
    with watched(session, scan_interval=3600) as folder:
        for frames, ticked in (({0: []}, False), ({0: [TURTLE]}, False), (ANSWER, True)):
            assert session.status().reviewed_frames == 0
            for name, text in dialects.labelme(named(frames), SIZE, ticked).items():
                (folder / f"{name}.tmp").write_text(text)
                (folder / f"{name}.tmp").replace(folder / name)


def test_a_copy_that_stalls_is_refused_and_then_is_ingested(session):
    with watched(session) as folder, (folder / "done" / "a.json").open("w") as copy:
        copy.write(EXPORT[:100])
        copy.flush()
        until((folder / "done" / "a.json.PROBLEM.txt").exists)
        copy.write(EXPORT[100:])
    assert [path.name for path in (folder / "done").iterdir()] == ["a.json"]


def test_a_mount_that_sends_no_events(session, monkeypatch):
    monkeypatch.setattr(watcher._ChangeHandler, "on_any_event", lambda *_: None)
    with watched(session) as folder:
        (folder / "done" / "a.json").write_text(EXPORT)


def test_the_exchange_folder_deleted_and_made_again(session):
    with watched(session) as folder:
        for _ in range(3):
            shutil.rmtree(folder.parent, ignore_errors=True)
            until((folder / "README.txt").exists)
        (folder / "done" / "a.json").write_text(EXPORT)


@pytest.mark.parametrize("name", ["exchange", "round-001", "done"])
def test_a_folder_deleted_just_as_it_is_listed(staged, monkeypatch, name):
    session, scandir = staged(), os.scandir

    def too_late(path):
        if str(path).rstrip("/").endswith(name):
            raise FileNotFoundError(path)
        return scandir(path)

    monkeypatch.setattr(os, "scandir", too_late)
    assert Inbox(Workspace(session.path), Progress()).scan() == {}


def test_changes_made_while_it_was_down(session):
    unpack(dialects.labelme(named(ANSWER), SIZE, reviewed=True), folder_of(session))
    with watched(session):
        pass


def test_a_save_during_the_last_training_or_after_it_is_not_overlooked(session, isa, tmp_path):
    def save(frames):
        unpack(dialects.labelme(named(frames), SIZE, reviewed=True), folder_of(session))

    class Meanwhile(Progress):
        def loss(self, _):
            save(ANSWER)

    set_setting(session, "budget", 3)
    save(ANSWER | {59: []})
    assert list(Session(session.path, Meanwhile()).watch())[-1].state == "done"
    assert reviewed(session) == ANSWER
    save({0: [TURTLE]})
    assert "edited after the last" in isa("export", session.path, "-o", tmp_path / "a.json").stderr


@pytest.mark.parametrize(
    "name", [".a.json.Xk3fQ2", ".~tmp~/a.json", "a.json.crdownload", "~$a.csv"]
)
def test_a_temporary_name_counts_only_once_renamed(staged, name):
    session = staged()
    done, inbox = folder_of(session) / "done", Inbox(Workspace(session.path), Progress())
    unpack({name: EXPORT}, done)
    assert (inbox.scan(), reviewed(session)) == ({}, {})
    (done / name).rename(done / "a.json")
    assert (inbox.scan(), reviewed(session)) == ({}, ANSWER)


def test_a_change_that_keeps_the_size_and_the_time_is_seen(staged):
    session = staged()
    file, inbox = (
        folder_of(session) / "done" / "a.json",
        Inbox(Workspace(session.path), Progress()),
    )
    for left in ("40", "41"):
        file.write_text(EXPORT.replace(json.dumps("40"), json.dumps(left)))
        os.utime(file, (1e9, 1e9))
        inbox.scan()
        assert reviewed(session)[0][0][1] == int(left)


def test_a_refused_file_is_tried_again_when_its_class_list_or_the_classes_change(staged):
    session = staged()
    done, inbox = folder_of(session) / "done", Inbox(Workspace(session.path), Progress())
    unpack({"tank_f000000.txt": "2 0.5 0.5 0.25 0.25"}, done)
    assert "class number 2" in str(inbox.scan())
    unpack({"classes.txt": "a\nb\ncrab"}, done)
    assert "'crab'" in str(inbox.scan())
    session.add_classes(["crab"])
    assert (inbox.scan(), reviewed(session)) == ({}, {0: [("crab", 192, 120, 320, 200)]})


def test_a_file_is_not_stable_until_its_writer_pauses(tmp_path, monkeypatch):
    path, pieces = tmp_path / "slow.json", [b"b", b"c"]
    path.write_bytes(b"a")

    def writer_goes_on(_seconds):
        if pieces:
            path.write_bytes(path.read_bytes() + pieces.pop(0))

    monkeypatch.setattr(stability, "SETTLE_SECONDS", 1000)
    monkeypatch.setattr(stability.time, "sleep", writer_goes_on)
    assert stability.wait_until_stable([path, tmp_path / "gone"])[path].size == 3
