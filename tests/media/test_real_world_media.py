"""Frame N is the same upright image in the request, in the engine and in the export."""

import json
import os
import struct

import av
import numpy as np
import pytest
from PIL import Image

from isa_core import Progress, Session
from isa_core.media.video import index_video
from tests.support.helpers import folder_of, request_of
from tests.support.numbered import encode, is_upright, number_on, numbered


def with_wrong_count(path):
    encode(path, "mpeg4", range(14))
    content = bytearray(path.read_bytes())
    struct.pack_into("<I", content, content.index(b"avih") + 24, 900)
    struct.pack_into("<I", content, content.index(b"strh") + 40, 900)
    path.write_bytes(content)
    with av.open(str(path)) as container:
        assert container.streams.video[0].frames == 900


def cut_off(path):
    whole = encode(path, "mjpeg", range(20), pixels="yuvj420p").read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4])


def video(codec, times=range(14), **how):
    return lambda path: encode(path, codec, times, g="6", **how)


VIDEOS = {
    "b-frames.mp4": video("libx264", range(40)),
    "variable rate 行.MKV": video("libx264", np.cumsum([1, 7, 1, 3] * 10)),
    "late start.mp4": video("libx264", range(500, 540)),
    **{f"turned {turn}.mp4": video("libx264", rotation=turn) for turn in (90, -90, 180)},
    "mirrored.mp4": video("libx264", mirrored=True),
    "mirrored and turned.mov": video("libx264", rotation=90, mirrored=True),
    "wrong count.avi": with_wrong_count,
    "wide pixels.mp4": video("libx264", wide=True),
    "odd.mkv": video("libx264", size=(131, 67), pixels="yuv444p"),
    "ten bits.mp4": video("libx264", pixels="yuv420p10le"),
    "h265.mp4": video("libx265", **{"x265-params": "log-level=none"}),
    "vp9.webm": video("libvpx-vp9", size=(131, 67)),
    "mjpeg.AVI": video("mjpeg", pixels="yuvj420p"),
    "stream.ts": video("libx264", range(500, 540)),
    "cut off.avi": cut_off,
    "one frame.mp4": video("libx264", [0]),
    "north/кадры.mp4": video("libx264"),
    "south/кадры.mp4": video("libx264", range(10)),
}
LONG = ("b-frames.mp4", "variable rate 行.MKV", "late start.mp4", "stream.ts")
"""These have a second seek point."""


def turned(tag, undo):
    def write(image, path):
        exif = Image.Exif()
        exif[0x0112] = tag
        Image.fromarray(image).transpose(undo).save(path, exif=exif)

    return write


def see_through(image, path):
    """Black all over, and white only by being transparent."""
    Image.fromarray(np.dstack([0 * image, 255 - image[..., 0]])).save(path)


def deep(factor):
    return lambda image, path: Image.fromarray(image[..., 0] * np.uint16(factor)).save(path)


def in_mode(mode):
    return lambda image, path: Image.fromarray(image).convert(mode).save(path)


IMAGES = {
    "exif 6.JPG": turned(6, Image.Transpose.ROTATE_90),
    "exif 3.jpeg": turned(3, Image.Transpose.ROTATE_180),
    "exif 2.jpg": turned(2, Image.Transpose.FLIP_LEFT_RIGHT),
    "grey.png": in_mode("L"),
    "cmyk.jpg": in_mode("CMYK"),
    "palette.PNG": lambda image, path: Image.fromarray(image).quantize().save(path),
    "alpha.png": see_through,
    "16 bits.png": deep(257),
    "12 bits.tif": deep(16),
    "16 bits netpbm.pgm": deep(257),
}


@pytest.fixture(scope="module")
def everything(tmp_path_factory, quick):
    """One session of them all, in which half of the frames are asked for."""
    media = tmp_path_factory.mktemp("any") / "my média 📷"
    for name, write in VIDEOS.items():
        (media / "videos" / name).parent.mkdir(parents=True, exist_ok=True)
        write(media / "videos" / name)
    for name, write in IMAGES.items():
        (media / name).mkdir()
        for index in range(6):
            write(numbered(index), media / name / f"frame{index}{os.path.splitext(name)[1]}")  # noqa: PTH122
        for stray in ("Thumbs.db", "._frame1.jpg", "notes.txt"):
            (media / name / stray).write_text("stray")
    settings = quick | {"max_side": 64, "strategy": "iterative", "batch_size": "50%"}
    session = Session.create(
        media.with_name("сессия 1"), media, ["bar"], folders="frames", **settings
    )
    session.step()
    session.auto()
    session.export(media.with_name("set"), images=True)
    return session


@pytest.mark.parametrize("source", [*VIDEOS, *IMAGES])
def test_one_image_everywhere(everything, source):
    (clip,) = (clip for clip in everything._workspace.clips if clip.source == source)
    expected = {"one frame.mp4": [1], "south/кадры.mp4": [10], "cut off.avi": range(11, 19)}
    expected |= dict.fromkeys(LONG, (40,))
    assert len(clip) in expected.get(source, [6 if source in IMAGES else 14])
    whole = range(len(clip) - (source == "cut off.avi"))  # its last frame is half there
    exported = everything.path.with_name("set")
    listing = json.loads((exported / "annotations" / "instances_default.json").read_text())
    shown = [(at, everything.view.images().thumbnail(clip, at)) for at in whole]
    for folder, images in (
        (folder_of(everything), request_of(everything)["images"]),
        (exported / "images" / "default", listing["images"]),
    ):
        own = [i for i in images if i["source"] == source and i["frame_index"] in whole]
        assert own or len(clip) == 1
        for image in own:
            stored = Image.open(folder / image["file_name"])  # as a loader that knows no EXIF
            assert stored.size == (image["width"], image["height"]) == clip.frames[0][:2]
            shown.append((image["frame_index"], np.asarray(stored.convert("RGB"))))
    assert len(own) == len(whole)
    assert [number_on(image) for _, image in shown] == [at for at, _ in shown]
    assert all(is_upright(image) for _, image in shown)


def test_bad_files_among_hundreds_are_named_and_the_rest_go_on(tmp_path, tiny_model, isa):
    for folder in ("frames", "videos"):
        (tmp_path / "media" / folder).mkdir(parents=True)
    for index in range(200):
        Image.fromarray(numbered(index)).save(tmp_path / "media" / "frames" / f"{index}.png")
    encode(tmp_path / "media" / "videos" / "good.mp4", "libx264", range(5))
    bad = ["frames/77.png", "videos/empty.mp4", "videos/text.mov"]
    for name, content in zip(bad, (b"\x89PNG\r\n", b"", b"hello"), strict=True):
        (tmp_path / "media" / name).write_bytes(content)
    (tmp_path / "media" / "videos" / "link.mp4").symlink_to("nowhere")
    options = "--classes", "bar", "--model", tiny_model, "--max-side", 64
    told = isa("init", tmp_path / "s", tmp_path / "media", *options).stderr
    logged = isa("log", tmp_path / "s").stdout
    assert all(name in told and name in logged for name in [*bad, "link.mp4"])
    assert "Not used: 4 files" in told
    status = Session(tmp_path / "s").step()
    assert (status.state, status.frames) == ("waiting", 199 + 5)
    encode(tmp_path / "media" / "videos" / "empty.mp4", "libx264", range(7))
    assert Session(tmp_path / "s").add(tmp_path / "media").frames == 199 + 5 + 7


def test_a_video_whose_tags_are_not_utf8_is_read(tmp_path):
    path = encode(tmp_path / "camera.avi", "mpeg4", range(3))
    path.write_bytes(path.read_bytes().replace(b"Lavf", b"Caf\xe9"))
    assert len(index_video(path, Progress()).frames) == 3
