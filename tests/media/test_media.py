from dataclasses import replace

import numpy as np
import pytest
from PIL import Image

from exchange.errors import IsaError
from isa_core import Progress
from isa_core.media import video
from isa_core.media.discovery import find_footage
from isa_core.media.sources import index_clips
from tests.support.numbered import encode, number_on, numbered


def clips_in(path, folders=None):
    return index_clips(find_footage([path]), folders, Progress())


@pytest.mark.parametrize(
    ("name", "codec", "times"),
    [
        ("late:start.ts", "mpeg2video", range(500, 540)),
        ("old.avi", "mpeg4", range(40)),
        ("guessed times.mpg", "mpeg2video", range(200)),
    ],
)
def test_frame_numbers_are_exact(tmp_path, name, codec, times):
    (clip,) = clips_in(encode(tmp_path / name, codec, times))
    assert [number_on(image) for _, image in clip.read()] == list(range(len(times)))
    wanted = {0, len(times) // 2, len(times) - 1}
    assert {i: number_on(image) for i, image in clip.read(wanted)} == {i: i for i in wanted}


@pytest.fixture
def decoded(monkeypatch):
    """Grows by one for each frame that a decoder puts out."""
    frames, decode = [], video.decode
    monkeypatch.setattr(video, "decode", lambda *a: (frames.append(1) or f for f in decode(*a)))
    return frames


@pytest.mark.parametrize(
    ("name", "codec", "times", "options"),
    [
        ("a.mp4", "libx264", range(200), {}),
        ("open-gop.mp4", "libx264", range(200), {"x264-params": "open-gop=1:scenecut=0"}),
        ("variable.mkv", "libx264", np.cumsum([1, 7, 1, 3] * 50), {}),
        ("a.ts", "libx264", range(500, 700), {}),
        ("a.avi", "mpeg4", range(200), {}),
        ("a.mov", "libx265", range(200), {"x265-params": "log-level=none"}),
    ],
)
def test_a_late_frame_is_found_without_decoding_from_the_start(
    tmp_path, decoded, name, codec, times, options
):
    (clip,) = clips_in(encode(tmp_path / name, codec, times, g="12", **options))
    every = dict(clip.read())
    for index in range(199, 100, -7):
        decoded.clear()
        ((_, image),) = clip.read([index])
        assert number_on(image) == index
        assert np.array_equal(image, every[index])
        assert len(decoded) < 100


def test_a_seek_that_finds_other_pixels_is_not_used(tmp_path, decoded):
    (clip,) = clips_in(encode(tmp_path / "a.mp4", "libx264", range(120), g="12"))
    late = [m._replace(checksum=0) for m in clip.seek_points[1:]]
    misled = replace(clip, seek_points=(clip.seek_points[0], *late))
    decoded.clear()
    assert [number_on(image) for _, image in misled.read([90, 119])] == [90, 119]
    assert len(decoded) >= 120
    shifted = replace(
        clip, seek_points=tuple(m._replace(position=m.position + 1) for m in clip.seek_points)
    )
    with pytest.raises(IsaError, match="has changed"):
        list(shifted.read())


@pytest.mark.parametrize("name", ["a.mkv", "a.ts", "a.avi"])
@pytest.mark.parametrize("damage", ["cut", "twice"])
def test_a_damaged_video_gives_one_image_for_a_frame_however_it_is_read(tmp_path, name, damage):
    path = encode(tmp_path / name, "libx264", range(120), g="12")
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) * 3 // 4] if damage == "cut" else whole * 2)
    (clip,) = clips_in(path)
    every = [number_on(image) for _, image in clip.read()]
    assert len(every) == len(clip) > 60
    for index in range(len(clip) - 1, 0, -11):
        assert number_on(next(clip.read([index]))[1]) == every[index]


def test_footage_that_changed_or_went_missing_is_noticed(tmp_path):
    (clip,) = clips_in(encode(tmp_path / "a.mp4", "libx264", range(9)))
    encode(tmp_path / "a.mp4", "libx264", range(8))
    with pytest.raises(IsaError, match="has changed"):
        next(clip.read())
    (tmp_path / "a.mp4").unlink()
    with pytest.raises(IsaError, match="is missing"):
        next(clip.read())


def test_a_folder_is_read_in_natural_order_without_its_stray_files(tmp_path):
    for index in range(12):
        Image.fromarray(numbered(index)).save(tmp_path / f"frame{index}.PNG")
    (tmp_path / "notes.txt").touch()
    (tmp_path / "._frame1.PNG").touch()
    (clip,) = clips_in(tmp_path)
    assert (clip.kind, clip.source) == ("frames", tmp_path.name)
    assert [number_on(image) for _, image in clip.read()] == list(range(12))


def test_a_thumbnail_among_videos_is_not_footage(tmp_path):
    encode(tmp_path / "a.mp4", "libx264", range(3))
    Image.fromarray(numbered(0)).save(tmp_path / "a.jpg")
    assert [clip.source for clip in clips_in(tmp_path)] == ["a.mp4"]


def test_unrelated_images_are_told_from_frames_unless_the_user_says(tmp_path):
    for seed in range(5):
        blobs = np.random.default_rng(seed).integers(0, 255, (8, 8, 3), np.uint8)
        Image.fromarray(blobs).resize((64, 64)).save(tmp_path / f"{seed}.png")
    assert clips_in(tmp_path)[0].kind == "images"
    assert clips_in(tmp_path, "frames")[0].kind == "frames"
    (tmp_path / "5.png").write_bytes(b"cut")
    with pytest.raises(IsaError, match=r"5\.png: cannot be read"):
        clips_in(tmp_path / "5.png")


def test_real_folders_are_classified_correctly(shared):
    assert clips_in(shared / "data" / "kitti" / "media")[0].kind == "frames"
    assert clips_in(shared / "data" / "bccd" / "media")[0].kind == "images"
