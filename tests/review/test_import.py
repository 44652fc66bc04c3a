"""Starting from labels that people already have."""

import shutil

import numpy as np
import pytest
from PIL import Image

from isa_core import IsaError, Session
from tests.support import dialects
from tests.support.dialects import unpack
from tests.support.helpers import drop, request_of
from tests.support.staging import FISH, SIZE, TURTLE, named, reviewed, shapes, stage

LABELS = {0: [FISH], 7: [FISH, TURTLE]}


@pytest.fixture
def new(staged):
    return staged(None)


@pytest.fixture
def photos(tmp_path):
    """Two folders of unrelated images that share a name."""
    rng = np.random.default_rng(0)
    for name in ("day/a.png", "day/b b.png", "night/a.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        Image.fromarray(rng.integers(0, 255, (320, 512, 3), np.uint8)).save(tmp_path / name)
    return stage(tmp_path / "photos", [tmp_path / "day", tmp_path / "night"], None)


def bring(session, files, **options):
    folder = session.path.parent / "theirs"
    shutil.rmtree(folder, ignore_errors=True)
    unpack(files, folder)
    return session.import_labels(folder, **{"reviewed": True} | options)


@pytest.mark.parametrize("write", dialects.ALL)
def test_every_format_with_cvats_frame_names(new, write):
    frames = {f"frame_{index:06d}.png": boxes for index, boxes in LABELS.items()}
    for _ in range(2):
        assert bring(new, write(frames, SIZE)).problems == []
    assert reviewed(new) == LABELS and len(list((new.path / "returns").iterdir())) == 1


def test_numbers_that_may_count_from_one_are_not_guessed(new):
    files = dialects.coco({"tank_0001.jpg": LABELS[0], "tank_0008.jpg": LABELS[7]}, SIZE)
    with pytest.raises(IsaError, match="--first-frame"):
        bring(new, files)
    bring(new, files, first_frame=1)
    assert reviewed(new) == LABELS


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("IMG_0000.jpg", "not in the footage"),
        ("tank_f000060.jpg", "only 60 frames"),
        ("0060.jpg", "only 60 frames"),
    ],
)
def test_images_of_other_footage_are_refused_or_skipped(new, name, cause):
    files = dialects.coco(named(LABELS) | {name: [FISH]}, SIZE)
    with pytest.raises(IsaError, match=cause):
        bring(new, files)
    assert reviewed(new) == {}
    bring(new, files, skip_unknown=True)
    assert reviewed(new) == LABELS


def test_mot_with_its_own_class_name(new):
    files = {"gt/gt.txt": "1,1,40,60,60,30,1,-1,-1,-1\n3,1,0,0,9,9,0,-1,-1,-1\n"}
    with pytest.raises(IsaError, match="isa classes alias"):
        bring(new, files, empty="skip")
    new.alias_class("pedestrian", "fish")
    bring(new, files, empty="skip")
    assert reviewed(new) == {0: [FISH], 2: [("fish", 0, 0, 9, 9)]}
    assert new.labels().pictures[2].boxes.ignore.all()


@pytest.mark.parametrize("empty", ["confirm", "skip"])
def test_frames_with_no_boxes_need_confirmation(new, empty):
    files = dialects.cvat(named(LABELS | {9: []}), SIZE)
    with pytest.raises(IsaError, match="tank_f000009"):
        bring(new, files)
    bring(new, files, empty=empty)
    assert reviewed(new) == LABELS | ({9: []} if empty == "confirm" else {})


def test_class_numbers_need_their_list(new):
    with pytest.raises(IsaError, match=r"classes\.txt"):
        bring(new, dialects.yolo(named(LABELS), SIZE, ["fish", "turtle"]))


def test_images_are_found_by_their_own_names(photos):
    with pytest.raises(IsaError, match="several images"):
        bring(photos, dialects.voc({"a.png": [FISH]}, SIZE))
    frames = {"C:\\x\\night\\a.png": [FISH], "0b1e77aa-B b_png.rf.1c.jpg": [TURTLE]}
    bring(photos, dialects.coco(frames, SIZE))
    labels = photos.labels()
    assert [shapes(image, labels.classes) for image in labels.pictures] == [
        [],
        [TURTLE],
        [FISH],
    ]
    bring(photos, dialects.voc({"a.png": [TURTLE]}, SIZE), source="day")
    assert photos.status().reviewed_frames == 3


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "mot", "cvat"])
def test_each_export_can_be_imported(later, new, tmp_path, format):
    before = later.export(tmp_path / "out.zip", format)
    new.import_labels(tmp_path / "out.zip", reviewed=True, empty="confirm")
    # Only COCO says which frames no person has seen.
    kept = [p for p in before.pictures if format != "coco" or p.origin == "human"]
    assert reviewed(new) == {p.frame_index: shapes(p, before.classes) for p in kept}


def test_a_different_import_is_a_conflict_until_it_overrules(new, tmp_path, isa):
    bring(new, dialects.coco(named(LABELS), SIZE))
    unpack(dialects.coco(named({0: [TURTLE]}), SIZE), tmp_path)
    command = ("import", new.path, tmp_path / "result.json", "--as", "reviewed")
    assert "Conflict on tank_f000000" in isa(*command).stderr
    assert "Conflict" not in isa(*command, "--overrule").stderr


@pytest.mark.slow
def test_reviewed_frames_are_trained_on_and_never_asked_for(tmp_path, footage, quick):
    settings = quick | {"budget": 9, "strategy": "even"}
    session = Session.create(tmp_path / "s", footage / "tank.mp4", "fish,turtle", **settings)
    bring(session, dialects.coco(named({frame: [FISH] for frame in range(31)}), SIZE))
    asked = []
    while session.step().request:
        frames = [image["frame_index"] for image in request_of(session)["images"]]
        drop(session, {frame: [[40, 60, 60, 30]] for frame in frames})
        asked += frames
    assert sorted(asked) == [37, 44, 52, 59]
    assert len({int(p.boxes.track[0]) for p in session.labels().pictures[:31]}) == 1


def test_with_every_frame_imported_there_is_nothing_to_ask(tmp_path, footage, quick):
    session = Session.create(tmp_path / "s", footage / "tank.mp4", "fish,turtle", **quick)
    session.import_labels(footage / "truth.json", reviewed=True)
    assert (session.step().state, session.status().round) == ("done", 0)


def test_proposals_are_shown_as_they_are_and_give_way_to_corrections(tmp_path, footage, quick):
    session = Session.create(tmp_path / "s", footage / "tank.mp4", "fish,turtle", budget=9, **quick)
    files = dialects.coco(named({frame: [FISH, TURTLE] for frame in range(60)}), SIZE)
    assert bring(session, files, reviewed=False).reviewed_frames == 0
    session.step()
    proposed = [box["bbox"] for box in request_of(session)["annotations"]]
    assert proposed == [[40, 60, 60, 30], [300, 200, 80, 60]] * 3
    drop(session, {frame: [[40, 60, 60, 30]] for frame in (0, 30, 59)})
    session.step()
    labels = session.labels()
    assert pytest.approx(FISH, abs=1) in shapes(labels.pictures[15], labels.classes)
    assert not any(1 in image.boxes.label for image in labels.pictures)
