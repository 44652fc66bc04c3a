"""No command replaces or deletes what it did not write, and none touches footage or a session."""

import json
import os
import shutil
from functools import partial
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from isa_core import IsaError, Progress, Session, predict
from isa_core.api.demo import Demo
from isa_core.media.video import write_video
from tests.support.helpers import snapshot
from tests.support.staging import FISH, stage

FILES = [
    ("export", "out.json"),
    ("export", "out.txt"),
    ("export", "out.xml"),
    ("export", "out.mp4"),
    ("export", "out.zip"),
    ("report", "out.html"),
    ("pack", "out.zip"),
]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, tmp_path_factory, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="module")
def clip(tmp_path_factory):
    """Small frames, since these tests are about paths."""
    path = tmp_path_factory.mktemp("small") / "tank.mp4"
    write_video(path, (np.full((96, 112, 3), 4 * n, np.uint8) for n in range(60)), 15)
    return path


@pytest.fixture
def own(clip, tmp_path):
    return stage(tmp_path / "own", Path(shutil.copy(clip, tmp_path)), {0: [FISH], 59: [FISH]})


@pytest.fixture
def other(clip, tmp_path):
    return stage(tmp_path / "other", clip, {5: [FISH]})


def on_images(folder, place="second"):
    return stage(Path(place), Path(folder).resolve(), {0: [FISH]})


def refused(write, cause, folder=Path()):
    before = snapshot(folder)
    with pytest.raises(IsaError, match=cause):
        write()
    assert snapshot(folder) == before


@pytest.mark.parametrize(("command", "name"), FILES)
def test_only_a_file_of_its_own_that_is_unchanged_is_replaced(own, isa, command, name):
    path, words = Path(name), (command, own.path, "-o", name)
    path.write_text("by hand")
    assert "--force" in isa(*words, code=1).stderr and path.read_text() == "by hand"
    isa(*words, "--force")
    isa(*words)
    edited = path.read_bytes()[:-1] + b"!"
    path.write_bytes(edited)
    isa(*words, code=1)
    assert path.read_bytes() == edited


@pytest.mark.parametrize(("name", "format"), [("out.json", "coco"), ("set", "yolo")])
def test_another_sessions_output_needs_force(own, other, name, format):
    other.export(name, format)
    refused(lambda: own.export(name, format), "not the unchanged output")
    own.export(name, format, force=True)
    own.export(name, format)


PROTECTED = [
    *("tank.mp4", "soft.mp4", "hard.mp4", "own/../tank.mp4", "link/isa.toml"),
    *("own/session.db", "own/session.db-journal", "own/cache/a.json", "own/models/a.json"),
    *("own/outputs.txt", "own/engine.log", "other/session.db", "other/journal/9.json"),
    *("other/exchange/round-001/done/a.json", "other/a.json"),
]


@pytest.mark.parametrize("command", ["export", "report", "pack"])
def test_footage_and_sessions_are_no_target_even_by_force(own, other, command):
    Path("soft.mp4").symlink_to("tank.mp4")
    Path("hard.mp4").hardlink_to("tank.mp4")
    Path("link").symlink_to("other")
    for name in PROTECTED:
        refused(partial(getattr(own, command), name, force=True), "session")


def test_nor_are_their_folders(own, other):
    for name in (".", "own", "other", "own/exchange", "other/set"):
        refused(partial(own.export, name, "yolo", force=True), "session|footage")


def test_a_pipe_is_never_replaced(own):
    os.mkfifo("pipe.json")
    refused(lambda: own.export("pipe.json", force=True), "pipe")
    assert Path("pipe.json").is_fifo()


def test_a_link_to_its_own_output_stays_a_link(own):
    Path("latest.json").symlink_to("labels.json")
    for _ in range(2):
        own.export("latest.json")
    assert Path("latest.json").is_symlink() and json.loads(Path("labels.json").read_text())


@pytest.mark.parametrize("images", [False, True])
def test_exported_images_that_became_footage_stay(own, tiny_model, images):
    own.export("set", "yolo", images=True)
    second, how = on_images("set/images/train"), {"images": images, "force": True}
    for session in (second, own):
        refused(lambda s=session: s.export("set", "yolo", **how), "footage", Path("set"))
    shutil.rmtree(second.path)
    refused(lambda: predict(tiny_model, "set/images/train", "set", format="yolo", **how), "footage")


def test_a_file_of_several_pages_is_footage():
    Image.new("L", (40, 30)).save("pages.tif", append_images=[Image.new("L", (40, 30), 9)])
    session = on_images("pages.tif")
    Path("hard.json").hardlink_to("pages.tif")
    for name in ("pages.tif", "hard.json"):
        refused(lambda n=name: session.export(n, force=True), "is footage")


def test_footage_that_is_linked_to_exported_images_stays(own):
    own.export("set", "yolo", images=True)
    Path("links").mkdir()
    Path("links/a.jpg").symlink_to(Path("set/images/train/tank_f000000.jpg").resolve())
    second = on_images("links")
    refused(lambda: second.export("set", "yolo", force=True), "is footage", Path("set"))


def test_labels_may_go_into_a_folder_of_footage_and_images_may_not(own):
    own.export("set", "yolo", images=True)
    second = on_images(shutil.copytree("set/images/train", "photos"))
    second.export("photos/labels.json")
    refused(lambda: second.export("photos/set", "yolo", images=True), "become part of")
    second.export("linked", "yolo")
    Path("linked/images").mkdir()
    Path("linked/images/train").symlink_to(Path("photos").resolve())
    second.export("linked", "yolo")
    with pytest.raises(IsaError, match="Move this link away"):
        second.export("linked", "yolo", images=True, force=True)


def test_an_edited_file_of_an_earlier_export_needs_force_which_spares_other_files(own):
    own.export("set", "yolo", val=0.5)
    edited = max(Path("set/labels/val").iterdir())
    edited.write_text("0 0.5 0.5 0.1 0.1\n")
    (theirs := Path("set/labels/val/mine.txt")).write_text("theirs")
    refused(lambda: own.export("set", "yolo"), edited.name)
    own.export("set", "yolo", force=True)
    assert list(Path("set/labels/val").iterdir()) == [theirs]
    Path("set/data.yaml").write_text("edited")
    own.export("set", "voc", force=True)
    assert Path("set/data.yaml").read_text() == "edited" and not Path("set/labels/train").exists()


def test_an_export_without_checksums_needs_force_once(own):
    own.export("set", "yolo", val=0.5)
    manifest = Path("set/.isa-export")
    manifest.write_text(json.dumps(list(json.loads(manifest.read_text()))))
    refused(lambda: own.export("set", "yolo"), "--force")
    own.export("set", "yolo", force=True)
    own.export("set", "yolo")
    assert not Path("set/labels/val").exists()


def test_a_session_knows_its_output_after_both_have_moved(own):
    own.export("out/labels.json"), own.export("out/set", "voc"), own.report()
    Path("out").rename("moved")
    moved = Session(own.path.rename("elsewhere"))
    moved.export("moved/labels.json"), moved.export("moved/set", "yolo"), moved.report()
    assert not Path("moved/set/Annotations").exists()


def test_a_session_knows_its_output_on_another_machine(own):
    own.export("labels.json")
    shutil.rmtree(os.environ["XDG_STATE_HOME"])
    assert own.export("labels.json").pictures


def test_a_restored_backup_knows_what_the_session_wrote_since(own):
    backup = Session(shutil.copytree(own.path, "backup"))
    own.export("labels.json")
    assert backup.export("labels.json").pictures


def test_a_session_that_cannot_note_its_output_still_knows_it(own):
    (own.path / "outputs.txt").mkdir()
    (own.path / "exports").touch()
    before = snapshot(own.path)
    own.export("labels.json")
    assert own.export("labels.json").pictures and snapshot(own.path) == before


@pytest.mark.parametrize("survived", [0, 1, 30])
def test_an_export_that_was_cut_short_can_be_run_again(own, monkeypatch, survived):
    own.export("set", "yolo", val=0.5)
    moves, replace = iter(range(survived)), Path.replace

    def dying(path, target):
        if next(moves, None) is None:
            raise KeyboardInterrupt
        return replace(path, target)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Path, "replace", dying)
        patch.setattr("tempfile.TemporaryDirectory.cleanup", lambda self: self._finalizer.detach())
        own.export("set", "yolo")
    assert not Path("set/data.yaml").exists()
    own.export("set", "yolo")
    assert sorted(os.listdir("set")) == [".isa-export", "data.yaml", "labels"]  # noqa: PTH208
    assert len(list(Path("set/labels").rglob("*.txt"))) == 60


@pytest.mark.parametrize(
    ("name", "how", "theirs"),
    [("a.mp4", {}, "a.mp4"), ("set", {"format": "yolo", "images": True}, "set/data.yaml")],
)
def test_a_path_is_checked_before_the_long_work_and_after_it(own, name, how, theirs):
    stages = []

    class Meanwhile(Progress):
        def track(self, items, stage, total):
            stages.append(stage)
            Path(theirs).write_text("theirs")
            return iter(items)

    for _ in range(2):
        with pytest.raises(IsaError, match="--force"):
            Session(own.path, Meanwhile()).export(name, **how)
    assert len(stages) == 1 and Path(theirs).read_text() == "theirs"


def test_predict_replaces_only_what_the_same_run_wrote(own, tiny_model, isa):
    own.export("set", "yolo", images=True)
    first, second = sorted(Path("set/images/train").iterdir())[:2]
    words = ("predict", tiny_model, "--classes", "person", "--max-side", "64", "-o", "out.json")
    for _ in range(2):
        isa(*words, first)
    assert "--force" in isa(*words, second, code=1).stderr
    isa(*words, second, "--force")
    assert json.loads(Path("out.json").read_text())["images"][0]["file_name"] == second.name
    for path in (tiny_model / "config.json", own.path / "a.json"):
        refused(lambda p=path: predict(tiny_model, first, p, force=True), "model|session")


def test_the_demo_leaves_an_edited_result_and_a_session_alone(own):
    demo = Demo(Path())
    demo.labels.write_text("edited")
    demo.write_results(own)
    assert (demo.labels.name, Path("labels.json").read_text()) == ("labels-2.json", "edited")
    refused(lambda: Demo(own.path / "exchange/demo").open(Progress()), "part of the session")
