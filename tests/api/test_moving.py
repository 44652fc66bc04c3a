"""Sessions and footage that change their place, their content or their user."""

import os
import shutil
import socket
import stat
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isa_core import IsaError, Session, examine
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.media.clip import fingerprint
from tests.support.helpers import BOX, drop, folder_of, human_boxes, snapshot
from tests.support.staging import republish, scan, stage


@pytest.fixture
def project(tmp_path, quick):
    """A folder with a session, its video and its folder of images."""
    (stills := tmp_path / "project" / "media" / "stills").mkdir(parents=True)
    make_aquarium(stills.with_name("a.mp4"), tmp_path / "truth.json", 12)
    for n in range(3):
        noise = np.random.default_rng(n).integers(0, 255, (80, 80, 3), np.uint8)
        Image.fromarray(noise).save(stills / f"{n}.png")
    session = Session.create(tmp_path / "project" / "s", stills.parent, CLASSES, budget=9, **quick)
    session.step()
    (folder_of(session) / "DONE").touch()
    return tmp_path / "project"


def test_a_session_that_is_moved_with_its_footage_goes_on(project):
    moved = project.rename(project.with_name("новое место 新"))
    assert Session(moved / "s").step().round == 2


def test_a_copy_is_independent(later, tmp_path):
    drop(later, {15: [BOX]})
    later.step()
    before, copy = snapshot(later.path), Session(shutil.copytree(later.path, tmp_path / "a" / "b"))
    drop(copy, {44: [BOX]}, "more.json")
    status = copy.step()
    assert (status.round, status.problems) == (3, []) and status.request.is_relative_to(copy.path)
    assert snapshot(later.path) == before and len(human_boxes(copy)) == 5


def test_footage_that_moved_is_found_by_its_content_under_any_name(project, tmp_path, isa):
    (new := tmp_path / "archive" / "deep").mkdir(parents=True)
    (project / "media" / "a.mp4").rename(new / "renamed.mp4")
    (project / "media" / "stills").rename(tmp_path / "others")
    make_aquarium(new / "a.mp4", tmp_path / "other.json", 13)
    assert "isa relocate" in isa("step", project / "s", code=1).stderr
    assert "none of the" in isa("relocate", project / "s", new / "a.mp4", code=1).stderr
    assert "Still missing: stills" in isa("relocate", project / "s", new.parent).stderr
    isa("relocate", project / "s", tmp_path / "others")
    session = Session(project / "s")
    assert session.step().round == 2
    assert {image.source for image in session.labels().pictures} == {"a.mp4", "stills"}


def test_changed_footage_stops_the_engine_before_a_request_and_is_named_by_an_export(project, isa):
    make_aquarium(project / "media" / "a.mp4", project / "other.json", 13)
    with pytest.raises(IsaError, match="has changed"):
        Session(project / "s").step()
    assert not (project / "s" / "exchange" / "round-002").exists()
    assert "has changed" in isa("export", project / "s", "-o", project / "labels.json").stderr
    isa("export", project / "s", "-o", project / "set", "--images", code=1)
    assert [found.name for found in examine(project / "s") if not found.ok] == ["footage"]


@pytest.mark.parametrize(("size", "changed"), [(3_000_000, 1), (30_000_000, 1_000_000)])
def test_a_change_in_the_middle_that_keeps_the_size_is_noticed(tmp_path, size, changed):
    (tmp_path / "a").write_bytes(bytes(size))
    (tmp_path / "b").write_bytes((bytes(size // 2) + b"x" * changed).ljust(size, b"\0"))
    assert fingerprint(tmp_path / "a") != fingerprint(tmp_path / "b")


@pytest.mark.slow
@pytest.mark.real_model
def test_a_model_that_was_downloaded_needs_no_network(tmp_path, monkeypatch):
    from isa_core import Progress
    from isa_core.detection.detectors.download import locate
    from isa_core.settings import DEFAULT_MODEL

    locate(DEFAULT_MODEL, Progress())
    tried = []

    def refuse(*arguments):
        tried.append(arguments)
        raise OSError("no network")

    monkeypatch.setattr(socket, "getaddrinfo", refuse)
    monkeypatch.setattr(socket.socket, "connect", refuse)
    make_aquarium(tmp_path / "a.mp4", tmp_path / "truth.json", 3)
    session = Session.create(tmp_path / "s", tmp_path / "a.mp4", CLASSES, max_side=128)
    assert session.step().state == "waiting" and not tried


@pytest.fixture
def umask():
    usual = os.umask(0o022)
    yield os.umask
    os.umask(usual)


@pytest.mark.parametrize(("mask", "group"), [(0o022, True), (0o000, True), (0o077, False)])
def test_the_group_may_write_in_the_exchange_and_others_never(staged, umask, mask, group):
    umask(mask)
    session = staged(annotators="a,b")
    shutil.rmtree(session.path / "exchange")
    republish(session)
    (folder_of(session) / "a" / "request.json").unlink()
    republish(session)
    modes = [path.stat().st_mode for path in (session.path / "exchange").rglob("*")]
    assert {bool(mode & stat.S_IWGRP) for mode in modes} == {group}
    assert not any(mode & stat.S_IWOTH for mode in modes)


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can be two users")
def test_another_account_of_the_group_submits_and_a_stranger_cannot(footage, umask):
    def run(script, user, groups):
        ids = {"user": user, "group": user, "extra_groups": groups, "umask": 0o027}
        return subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, **ids)

    with tempfile.TemporaryDirectory() as scratch:
        os.chown(scratch, 0, team := 54321)
        Path(scratch).chmod(0o2755)
        session = stage(Path(scratch, "s"), footage / "tank.mp4")
        folder = folder_of(session)
        work = "echo >> tank_f000000.json; cp request.json done/mine.json; touch DONE"
        for part in work.split("; "):
            assert run(part, 54323, []).returncode != 0
        assert run(work, 54322, [team]).returncode == 0
        assert run("echo >> ../../session.db", 54322, [team]).returncode != 0
        assert (
            folder / "done" / "mine.json"
        ).stat().st_gid == team  # so that its owner may read it
        assert scan(session).reviewed_frames == 3
