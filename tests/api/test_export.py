"""Data sets and videos out."""

import json

import av
import numpy as np
import pytest
import yaml
from PIL import Image
from pycocotools.coco import COCO

from isa_core import IsaError
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import folder_of
from tests.support.staging import FISH, SIZE, named, stage


def files_in(folder):
    return sorted(str(p.relative_to(folder)) for p in folder.rglob("[!.]*") if p.is_file())


def test_coco_with_images_and_a_split_loads_in_pycocotools(later, isa, tmp_path):
    isa("export", later.path, "-o", tmp_path / "set", "--images", "--val", "25%")
    frames = {}
    for side in ("train", "val"):
        data = COCO(tmp_path / "set" / "annotations" / f"instances_{side}.json")
        frames[side] = [image["frame_index"] for image in data.imgs.values()]
        assert files_in(tmp_path / "set/images" / side) == [
            i["file_name"] for i in data.imgs.values()
        ]
        assert data.getAnnIds()
    assert frames == {"train": list(range(39)), "val": list(range(45, 60))}


@pytest.mark.parametrize(
    ("format", "expected"),
    [
        ("yolo", ["data.yaml", "images/train/tank_f000030.jpg", "labels/train/tank_f000030.txt"]),
        (
            "voc",
            [
                "Annotations/tank_f000030.xml",
                "ImageSets/Main/default.txt",
                "JPEGImages/tank_f000030.jpg",
                "dataset_meta.json",
            ],
        ),
        (
            "mot",
            [
                f"tank/{n}"
                for n in (
                    "frames.txt",
                    "gt/gt.txt",
                    "gt/labels.txt",
                    "img1/000001.jpg",
                    "seqinfo.ini",
                )
            ],
        ),
        ("cvat", ["tank/annotations.xml", "tank/images/frame_000030.png"]),
    ],
)
def test_reviewed_frames_only_with_their_images(staged, tmp_path, format, expected):
    session = staged()
    unpack(dialects.coco(named({30: [FISH]}), SIZE), tmp_path)
    session.submit(tmp_path / "result.json")
    session.export(tmp_path / "set", format, images=True, reviewed_only=True)
    assert files_in(tmp_path / "set") == expected
    (path,) = (tmp_path / "set").rglob("*.??g")
    with Image.open(path) as ours, Image.open(folder_of(session) / "tank_f000030.jpg") as asked:
        assert np.abs(np.array(ours, int) - np.array(asked)).mean() < 2


def test_exporting_again_leaves_no_stale_file_and_harms_no_other(staged, tmp_path):
    session, folder = staged(classes=("fish", "turtle", "no", "a: b")), tmp_path / "set"
    session.export(folder, "yolo", val=0.5)
    (folder / "labels" / "train.cache").write_text("theirs")
    session.export(folder, "yolo", val=0.1)
    assert len(files_in(folder / "labels/val")) == 6 and (folder / "labels/train.cache").exists()
    assert yaml.safe_load((folder / "data.yaml").read_text()) == {
        "train": "images/train",
        "val": "images/val",
        "nc": 4,
        "names": {0: "fish", 1: "turtle", 2: "no", 3: "a: b"},
    }
    (tmp_path / "outside").write_text("theirs")
    (folder / ".isa-export").write_text(json.dumps(["../outside"]))
    with pytest.raises(IsaError, match="not from an earlier export"):
        session.export(folder, "yolo")
    session.export(folder, "voc")
    assert (tmp_path / "outside").exists()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("-o", ".", "--format", "yolo"), "holds other files"),
        (("-o", "staged/exchange/x", "--format", "voc"), "session itself"),
        (("-o", "a.json", "--format", "yolo"), "Name a folder"),
        (("-o", "a.json", "--images"), "Name a folder"),
        (("-o", "a.json", "--reviewed-only"), "No frame is reviewed"),
    ],
)
def test_an_export_that_cannot_be_right_is_refused(
    staged, isa, tmp_path, monkeypatch, arguments, cause
):
    session = staged()
    monkeypatch.chdir(tmp_path)
    assert cause in isa("export", session.path, *arguments, code=1).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["staged"]


def test_one_clip_can_be_one_file(staged, tmp_path):
    session = staged({29: [FISH]})
    for name in ("a.txt", "a.xml"):
        session.export(tmp_path / name)
    assert (tmp_path / "a.txt").read_text() == "30,10,40,60,60,30,1,1,1\n"
    assert 'frame="30" keyframe="1" outside="1"' in (tmp_path / "a.xml").read_text()


def test_the_footage_is_never_written_over(staged, footage):
    with pytest.raises(IsaError, match="session itself"):
        staged().export(footage / "tank.mp4")


def test_a_video_of_odd_size_has_every_frame_and_a_colour_for_each_track(tmp_path):
    (tmp_path / "clip").mkdir()
    shade = np.broadcast_to(np.linspace(0, 60, 513).astype(np.uint8)[:, None], (321, 513, 3))
    for index in range(60):
        Image.fromarray(shade).save(tmp_path / "clip" / f"{index}.png")
    stage(tmp_path / "s", tmp_path / "clip").export(tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as video:
        frames = [frame.to_ndarray(format="rgb24").astype(int) for frame in video.decode()]
    assert len(frames) == 60
    fish, turtle, later_fish = frames[0][90, 70], frames[0][260, 340], frames[30][90, 70]
    assert np.abs(fish - later_fish).max() < 30 < np.abs(fish - turtle).max()
    assert frames[1][90, 70].max() < 60 < fish.max()


def test_unrelated_images_keep_their_names_and_are_upright(tmp_path):
    rng, exif = np.random.default_rng(0), Image.Exif()
    exif[0x0112] = 6
    (tmp_path / "in").mkdir()
    for name, options in (("a.jpg", {"exif": exif}), ("a.png", {}), ("b.jpg", {})):
        Image.fromarray(rng.integers(0, 255, (20, 30, 3), np.uint8)).save(
            tmp_path / "in" / name, **options
        )
    session = stage(tmp_path / "s", tmp_path / "in", {2: [("fish", 1, 1, 9, 9)]})
    session.export(tmp_path / "set", "yolo", images=True)
    images = tmp_path / "set/images/train"
    assert files_in(images) == ["b.jpg", "in_f000000.jpg", "in_f000001.png"]
    assert 'in_f000001\t"in/a.png"\n' in (tmp_path / "set/frames.txt").read_text()
    assert (images / "b.jpg").read_bytes() == (tmp_path / "in/b.jpg").read_bytes()
    with Image.open(images / "in_f000000.jpg") as turned:
        assert (turned.size, dict(turned.getexif())) == ((20, 30), {})
    with pytest.raises(IsaError, match="no tracks"):
        session.export(tmp_path / "mot", "mot")
