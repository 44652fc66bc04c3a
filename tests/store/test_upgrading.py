"""A session of format 4 keeps its frames, their numbers and their pixels.

Version 0.1.0 made sessions/footage/format-4.zip from footage that is now read otherwise.
Its `pixels.npz` holds each frame as that version read it.
"""

import json
import shutil
import sqlite3
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest
from PIL import Image

from isa_core import Session
from isa_core.api.doctor.rebuilding import rebuild
from isa_core.api.doctor.session import check_database
from isa_core.media.discovery import are_among
from isa_core.store.database import FORMAT_VERSION
from tests.integration.test_faults import BOUND, ISA
from tests.support.helpers import folder_of, human_boxes, set_setting, snapshot
from tests.support.numbered import COLD, thermal
from tests.support.stored import FOLDER


@pytest.fixture
def old(tmp_path, tiny_model):
    shutil.unpack_archive(FOLDER / "footage" / "format-4.zip", tmp_path)
    set_setting(session := Session(tmp_path / "session"), "model", str(tiny_model))
    return session


def clips(session):
    return {clip.source: clip for clip in Session(session.path)._workspace.clips}


def assert_same_pixels(session):
    now = {
        f"{clip.slug}_f{position:06d}": image
        for clip in clips(session).values()
        for position, image in clip.read()
    }
    with np.load(session.path.with_name("pixels.npz")) as then:
        assert len(then) == 19
        for token, image in then.items():
            assert now[token].shape == image.shape, token
            assert np.abs(now[token].astype(int) - image).mean() < 1, token


def version(session):
    with closing(sqlite3.connect(session.path / "session.db")) as db:
        return db.execute("PRAGMA user_version").fetchone()[0]


def test_it_steps_and_exports_the_frames_that_it_had(old, tmp_path):
    assert_same_pixels(old)
    (folder_of(old) / "DONE").touch()
    assert old.step().frames == 19 and version(old) == FORMAT_VERSION
    old.auto()
    old.export(tmp_path / "set", "coco", images=True)
    listing = json.loads((tmp_path / "set/annotations/instances_default.json").read_text())
    assert len(listing["images"]) == 19
    with np.load(tmp_path / "pixels.npz") as then:
        for entry in listing["images"]:
            token = f"{clips(old)[entry['source']].slug}_f{entry['frame_index']:06d}"
            image = Image.open(tmp_path / "set/images/default" / entry["file_name"])
            assert np.abs(np.asarray(image.convert("RGB"), int) - then[token]).mean() < 1, token


def test_adding_its_footage_again_brings_what_it_lacked(old, tmp_path):
    before, boxes = clips(old), human_boxes(old)
    old.add(tmp_path / "media")
    after = clips(old)
    assert all(after[name].frames[: len(clip)] == clip.frames for name, clip in before.items())
    assert {name: len(clip) for name, clip in after.items() if clip != before.get(name)} == {
        "mixed": 4,
        "cover.mp4#2": 4,
        "c.tif": 3,
        "named": 1,
    }
    assert after["named"].frames[0][:3] == (128, 64, "c.heic")
    assert old.add(tmp_path / "media").frames == 19 + 9 and human_boxes(old) == boxes
    assert_same_pixels(old)


def test_a_16_bit_clip_grows_without_a_jump(old, tmp_path):
    Image.fromarray(thermal(1000, 5000)).save(tmp_path / "media" / "steady" / "2.png")
    old.add(tmp_path / "media" / "steady")
    assert np.ptp([np.median(image[COLD]) for _, image in clips(old)["steady"].read()]) <= 1


def test_its_footage_is_found_again(old, tmp_path):
    assert are_among([tmp_path / "media"], list(clips(old).values()))
    old.relocate(moved := (tmp_path / "media").rename(tmp_path / "archive"))
    assert all(clip.path.is_relative_to(moved) for clip in clips(old).values())
    assert_same_pixels(old)


def test_it_is_rebuilt_from_entries_of_both_formats(old, tmp_path):
    Image.fromarray(thermal(51400, 51900)).save(tmp_path / "media" / "thermal" / "2.png")
    old.add(tmp_path / "media")
    before, entries = (clips(old), human_boxes(old)), (old.path / "journal").iterdir()
    assert {json.loads(entry.read_text())["format"] for entry in entries} == {4, FORMAT_VERSION}
    assert "nothing was rebuilt" in rebuild(old.path)
    (old.path / "session.db").unlink()
    rebuild(old.path)
    assert (clips(old), human_boxes(Session(old.path))) == before


def test_reading_it_changes_nothing_and_needs_no_right_to_write(old, tmp_path):
    before = snapshot(old.path)
    assert old.status().frames == 19 and check_database(old.path).startswith("format 4")
    subprocess.run(["chmod", "-R", "a-w", old.path], check=True)
    for command in (["status"], ["export", "-o", tmp_path / "labels.json"]):
        subprocess.run([*BOUND, *ISA, *command, old.path], check=True, capture_output=True)
    subprocess.run(["chmod", "-R", "u+w", old.path], check=True)
    assert snapshot(old.path) == before


def test_a_write_that_fails_leaves_the_old_format_whole(old):
    with pytest.raises(KeyboardInterrupt), old._workspace.writing():
        raise KeyboardInterrupt
    assert version(old) == 4
    old.alias_class("rod", "bar")
    assert check_database(old.path).startswith(f"format {FORMAT_VERSION}")


def test_many_may_read_and_write_while_it_is_migrated(old):
    def work(number):
        workspace = Session(old.path)._workspace
        with workspace.writing() if number % 2 else workspace.reading() as tables:
            return len(tables.footage.clips(workspace.root))

    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(work, range(16))) == {9}
    assert check_database(old.path).startswith(f"format {FORMAT_VERSION}")
