"""Excerpts, removed and missing sources, and zones."""

import json
import shutil
from fractions import Fraction

import av
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image, ImageDraw

from isa_core import IsaError, Progress, Session
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.media.excerpts import Excerpt
from isa_core.media.sources import index_clips
from isa_core.media.video import frame_at
from isa_core.zones import Zone, in_zones
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import answer_truthfully, exported, folder_of, request_of, save
from tests.support.staging import SIZE, reviewed, scan, stage, state_of
from tests.support.tank import LOWER, TURTLE, UPPER, answer, ask, edit_file, human_frames


def excerpt(source, *moments, known=()):
    return index_clips([source], None, Progress(), known, None, Excerpt.of(*moments))


@pytest.mark.parametrize(
    ("moments", "frames"),
    [
        ((10, 40, 5), range(10, 40, 5)),
        (("0:01", "3s", None), range(15, 45)),
        ((None, 999, "0.2s"), range(0, 60, 3)),
        (("0:00:03.5", None, None), range(53, 60)),
    ],
)
def test_an_excerpt_has_the_sources_own_frames(footage, moments, frames):
    (whole,), (part,) = (excerpt(footage / "tank.mp4", *m) for m in ([None] * 3, moments))
    assert part.indices == frames
    for (_, ours), (_, theirs) in zip(
        part.read([0, 2]), whole.read([frames[0], frames[2]]), strict=True
    ):
        assert np.array_equal(ours, theirs)


def test_a_time_goes_by_the_timestamps_where_the_rate_varies(tmp_path):
    with av.open(path := tmp_path / "a.mkv", "w") as container:
        stream = container.add_stream("ffv1", rate=10)
        stream.cctx.width = stream.cctx.height = 32
        for time in (0, 1, 2, 3, 50, 60):
            frame = av.VideoFrame.from_ndarray(np.zeros((32, 32, 3), np.uint8))
            frame.pts = time
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    assert [frame_at(path, 0, Fraction(seconds)) for seconds in (1, 5, 7)] == [4, 4, 6]


@pytest.mark.parametrize(
    ("moments", "cause"),
    [
        ((70, None, None), "leave none of its frames"),
        ((20, 20, None), "not after --from"),
        (("1.5", None, None), "neither a frame number nor a time"),
        ((None, None, 0), "--every is 0"),
    ],
)
def test_an_excerpt_of_nothing_is_refused(footage, moments, cause):
    with pytest.raises(IsaError, match=cause):
        excerpt(footage / "tank.mp4", *moments)


def test_a_session_of_excerpts_speaks_of_the_sources_frames(footage, tiny_model, isa, tmp_path):
    path, video = tmp_path / "s", footage / "tank.mp4"
    options = "--model", tiny_model, "--max-side=64", "--classes=fish,turtle", "--budget=3"
    isa("init", path, video, *options, "--from=10", "--to=0:02", "--every=2", "--strategy=even")
    (path / "isa.toml").write_text(
        (path / "isa.toml").read_text().replace("steps = 300", "steps = 10")
    )
    (session := Session(path)).step()
    session.decide.ask(12)
    assert request_of(session)["images"][1]["file_name"] == "tank_f000012.jpg"
    with pytest.raises(IsaError, match="such as tank_f000028"):
        session.decide.ask(13)
    assert "has its frames 10 to 28" in isa("add", path, video, "--from=20").stderr
    truth = json.loads((footage / "truth.json").read_text())
    session.import_labels(footage / "truth.json", reviewed=True)
    ours = exported(session)
    assert [image["frame_index"] for image in ours["images"]] == list(range(10, 30, 2))
    assert ours["annotations"][0]["bbox"] == next(
        b["bbox"] for b in truth["annotations"] if b["image_id"] == 11
    )
    for name, format in (("a.xml", None), ("mot", "mot"), ("yolo", "yolo"), ("a.mp4", None)):
        assert len(session.export(tmp_path / name, format).pictures) == 10
        if name != "a.mp4":
            assert session.submit(tmp_path / name).problems == []
    assert 'name="frame_000028.png"' in (tmp_path / "a.xml").read_text()
    assert len(session.decide.standing()) == 1 and session.add(video, start=50).frames == 20
    session.auto()
    last = session.labels().pictures[-1]
    assert (last.source, last.frame_index, last.origin) == ("tank.mp4#2", 59, "model")


def test_images_are_named_by_their_files_and_have_no_times(tmp_path):
    for name in ("day/1.png", "day/2.png", "day/3.png", "night/1.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.effect_noise((32, 32), 50).save(tmp_path / name)
    session = stage(tmp_path / "s", sorted(tmp_path.glob("*/*.png")), None)
    assert [
        session.view.locate(n) for n in ("2.PNG", "night/1.png", tmp_path / "day/1.png", "day_f2")
    ] == [(0, 1), (1, 0), (0, 0), (0, 2)]
    with pytest.raises(IsaError, match="day_f000000 and night_f000000"):
        session.view.locate("1.png")
    with pytest.raises(IsaError, match="any of this session's sources"):
        session.view.locate(0)
    images = sorted(tmp_path.glob("day/*"))
    (part,) = index_clips(images, None, Progress(), excerpt=Excerpt.of(None, None, 2))
    assert [frame.file for frame in part.frames] == ["1.png", "3.png"]
    with pytest.raises(IsaError, match="no times"):
        index_clips(images, None, Progress(), excerpt=Excerpt.of("0:01", None, None))


@pytest.fixture(scope="module")
def two_clips(tmp_path_factory, quick):
    """Waits in round 2, with both clips in it."""
    home = tmp_path_factory.mktemp("two")
    for name, frames in (("a", 12), ("b", 14)):
        make_aquarium(home / f"{name}.mp4", home / f"{name}.json", frames)
    settings = quick | {"max_side": 64, "budget": 20, "strategy": "even"}
    session = Session.create(home / "s", sorted(home.glob("*.mp4")), CLASSES, **settings)
    session.step()
    answer(session, name="first.json")
    session.import_labels(home / "a.json", reviewed=False)
    session.step()
    return home


@pytest.fixture
def two(two_clips, tmp_path):
    session = Session(shutil.copytree(two_clips, tmp_path / "two") / "s")
    session.relocate(tmp_path / "two")
    return session


def sources(coco):
    return {image["source"] for image in coco["images"]}


def test_a_removed_source_is_left_out_of_everything_until_it_comes_back(two, isa, tmp_path):
    before, sent = two.status(), save(tmp_path / "sent.json", request_of(two))
    isa("remove", two.path, "a.mp4")
    assert sources(request_of(two)) == sources(exported(two)) == {"b.mp4"}
    assert "only source" in isa("remove", two.path, "b", code=1).stderr
    two.submit(sent)
    status = two.step()
    assert (status.frames, status.round, sources(request_of(two))) == (14, 3, {"b.mp4"})
    two.export(tmp_path / "set", "yolo", val=0.3)
    two.report()
    assert two.add(tmp_path / "two/a.mp4").frames == 26
    assert two.status().reviewed_frames > before.reviewed_frames and not two.decide.standing()


def test_a_missing_source_stops_only_the_work_on_itself(two, tmp_path):
    video = (tmp_path / "two/a.mp4").rename(tmp_path / "away.mp4")
    shutil.rmtree(two.path / "cache")
    answer(two)
    status = two.step()
    (problem,) = status.problems
    assert "a.mp4: this footage is missing" in problem and sources(request_of(two)) == {"b.mp4"}
    assert two.finish().state == "done" and sources(exported(two)) == {"a.mp4", "b.mp4"}
    two.report()
    assert two.relocate(video).state == "working" and two.step().state == "done"


def test_an_export_may_be_of_one_source_and_every_nth_frame(two, isa, tmp_path):
    isa("export", two.path, "-o", tmp_path / "b.json", "--source=b.mp4", "--every=5")
    images = json.loads((tmp_path / "b.json").read_text())["images"]
    assert [image["file_name"] for image in images] == [f"b_f{n:06d}.jpg" for n in (0, 5, 10)]
    assert len(two.export(tmp_path / "a.xml", source="a").pictures) == 12
    assert (
        "Name one of: a.mp4" in isa("export", two.path, "-o", "c.json", "--source=c", code=1).stderr
    )


BAND = f"0,{LOWER - 10} 600,{LOWER + 40}"


def test_nothing_is_proposed_or_counted_in_a_zone_and_requests_show_it(tank, isa):
    ask(tank, 10)
    answer(tank, lambda _, box: box["bbox"][1] == LOWER and box.update(category_id=2))
    assert "hides 1 reviewed box" in isa("zone", "add", tank.path, BAND).stderr
    assert "1       tank.mp4  0,110 600,110" in isa("zone", "list", tank.path).stdout
    ask(tank, 40)
    boxes = {box["bbox"][1]: box["iscrowd"] for box in request_of(tank)["annotations"]}
    assert boxes == {UPPER: 0, TURTLE: 0, LOWER - 10: 1}
    image = np.asarray(Image.open(folder_of(tank) / "tank_f000040.jpg").convert("L"))
    assert np.median(image[115:155]) < np.median(image[165:200]) / 2
    status = answer(tank, lambda _, box: box.update(iscrowd=0))  # as CVAT returns it
    assert [one.edits.relabelled + one.edits.added for one in status.rounds] == [0, 0]
    assert all(len(p.boxes.objects) == 2 == len(p.boxes) - 1 for p in tank.labels().pictures)
    isa("zone", "remove", tank.path, 1)
    assert (len(reviewed(tank)[10]), state_of(tank).due_again()) == (3, [(0, 40)])
    assert tank.labels().pictures[40].boxes.ignore.sum() == 1


def test_an_export_with_a_zone_comes_back_unchanged(tank, tmp_path):
    tank.zones.add([(0, 100), (512, 110), (512, 170), (0, 160)])
    for name, format in (("a.json", None), ("a.xml", None), ("yolo", "yolo"), ("mot", "mot")):
        tank.export(tmp_path / name, format)
        tank.submit(tmp_path / name)
    assert human_frames(tank) == []
    tank.submit(
        edit_file(
            tmp_path / "a.json", lambda at, box: at == 3 and not box["iscrowd"] and box.clear()
        )
    )
    assert human_frames(tank) == [3]


def test_the_engine_works_around_a_zone_and_asks_again_once_it_is_gone(later, footage):
    later.zones.add("0 0 256 320")
    answer_truthfully(later, footage)
    later.step()
    raw = later._workspace
    with raw.reading() as tables:
        (boxes,) = tables.labels.boxes()
    assert len(boxes) and in_zones(boxes.xyxy, raw.clips[0].zones).mean() < 0.1
    answer_truthfully(later, footage)
    scan(later)
    seen = set(human_frames(later)) - {0, 30, 59}
    later.zones.remove(1)
    later.step()
    assert {image["frame_index"] for image in request_of(later)["images"]} == seen


@pytest.mark.parametrize(
    "points", ["1,2,3", "a,b c,d", "600,0 700,50", "0,0 512,320", "0.1,0.1 0.5,0.5", "nan,0 5,5"]
)
def test_a_zone_that_cannot_be_meant_is_refused(tank, isa, points):
    assert "X1,Y1,X2,Y2" in isa("zone", "add", tank.path, points, code=1).stderr


def test_a_drawn_ignore_region_is_no_edit(staged):
    session = staged()
    frames = {"tank_f000000.jpg": [("fish", 30, 50, 120, 100), ("turtle", 300, 200, 380, 260)]}
    files = dialects.coco(frames, SIZE)
    data = json.loads(files["result.json"])
    data["annotations"][0]["iscrowd"] = 1
    unpack({"a.json": json.dumps(data)}, folder_of(session) / "done")
    edits = scan(session).rounds[0].edits
    assert (edits.added, edits.moved, edits.relabelled, edits.deleted) == (0, 0, 0, 0)


@given(st.lists(st.tuples(st.integers(0, 200), st.integers(0, 200)), min_size=3, max_size=7))
def test_a_zone_covers_what_a_drawing_of_it_does(points):
    mask = Image.new("1", (800, 800))
    ImageDraw.Draw(mask).polygon([(4 * x, 4 * y) for x, y in points], 1)
    shares = np.asarray(mask).reshape(5, 160, 5, 160).mean(axis=(1, 3)).ravel()
    y, x = (40 * np.indices((5, 5))).reshape(2, -1)
    inside = in_zones(np.column_stack([x, y, x + 40, y + 40]), [Zone(0, tuple(points))])
    assert inside[shares > 0.62].all() and not inside[shares < 0.38].any()
