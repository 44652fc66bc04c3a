"""`isa add`."""

import shutil

import pytest
from PIL import Image

from isa_core import IsaError, Progress, Session
from isa_core.api.aquarium import make_aquarium
from isa_core.media.sources import index_clips
from isa_core.media.video import read_video
from tests.support import stills
from tests.support.helpers import (
    BOX,
    answer_truthfully,
    drop,
    exported,
    human_boxes,
    set_setting,
    snapshot,
)
from tests.support.staging import scan, stage


def test_footage_joins_a_session_whose_engine_is_running(later, footage, tmp_path, isa):
    (tmp_path / "other").mkdir()
    make_aquarium(tmp_path / "other" / "tank.mp4", tmp_path / "other.json", 12)
    stills.make_stills(tmp_path / "stills", 6)
    set_setting(later, "strategy", "adaptive"), set_setting(later, "budget", 20)
    answer_truthfully(later, footage)
    before = human_boxes(later)
    with later.stepping() as step:
        output = isa("add", later.path, tmp_path / "other", tmp_path / "stills").output
        assert "Added 18 frames, which makes 78." in output
        assert step().frames == 78
    assert {frame.clip for frame in later.view.round()} >= {1, 2}
    assert [view.clip.source for view in later.view.footage().clips] == [
        "tank.mp4",
        "other/tank.mp4",
        "stills",
    ]
    assert human_boxes(later).items() > before.items() and len(exported(later)["images"]) == 78


def test_new_images_in_a_folder_come_after_the_old_ones(tmp_path):
    stills.make_stills(tmp_path / "stills", 3, first=5)
    session = stage(tmp_path / "s", tmp_path / "stills", {0: []}, stills.CLASSES)
    drop(session, {0: [BOX]})
    scan(session)
    stills.make_stills(tmp_path / "stills", 3, first=1)
    assert session.add(tmp_path / "stills" / "still2.png").frames == 4
    assert Session(session.path).add(tmp_path / "stills").frames == 6
    names = [image.file_name for image in session.labels().pictures]
    assert names == [f"still{number}.png" for number in (5, 6, 7, 2, 1, 3)]
    assert human_boxes(session) == {0: [BOX]}


def test_what_is_there_already_changes_nothing(session, footage, tmp_path, isa):
    shutil.copy(footage / "tank.mp4", tmp_path / "copy.mp4")
    before = snapshot(session.path)
    output = isa("add", session.path, footage, tmp_path / "copy.mp4").output
    assert "a copy of tank.mp4" in output and "has all of that already" in output
    assert snapshot(session.path) == before


def test_a_clip_grows_only_at_its_end(footage, tmp_path):
    (frames := tmp_path / "frames").mkdir()
    images = {n: Image.fromarray(p) for n, p in read_video(footage / "tank.mp4", {1, 2, 3, 4})}
    for number in (2, 3):
        images[number].save(frames / f"{number}.png")
    session = stage(tmp_path / "s", frames, None)
    images[4].save(frames / "4.png")
    assert session.add(frames).frames == 3
    images[1].save(frames / "1.png")
    with pytest.raises(IsaError, match=r"1\.png: frames is one clip"):
        session.add(frames)


def test_bad_footage_adds_nothing(tmp_path):
    stills.make_stills(tmp_path / "stills", 3)
    stills.make_stills(tmp_path / "more", 2)
    session = stage(tmp_path / "s", tmp_path / "stills", {0: []}, stills.CLASSES)
    (tmp_path / "broken.mp4").write_bytes(b"no video")
    shutil.copy(tmp_path / "stills" / "still1.png", tmp_path / "stills" / "still0.png")
    for bad, cause in (
        (tmp_path / "stills", r"still0\.png: this file has changed"),
        (session.path / "exchange", "the session wrote this itself"),
    ):
        with pytest.raises(IsaError, match=cause):
            session.add([tmp_path / "more", bad])
    with pytest.raises(IsaError, match="cannot be read"):
        session.add(tmp_path / "broken.mp4")
    assert session.status().frames == 3


def test_namesake_videos_have_the_same_tokens_in_any_order(tmp_path, footage):
    videos = [tmp_path / side / "cam.mp4" for side in "ab"]
    for video in videos:
        video.parent.mkdir()
        shutil.copy(footage / "tank.mp4", video)
    for order in (videos, videos[::-1]):
        slugs = {clip.source: clip.slug for clip in index_clips(order, None, Progress())}
        assert slugs == {"a/cam.mp4": "a-cam", "b/cam.mp4": "b-cam"}
