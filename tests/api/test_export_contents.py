"""An export says nothing false, to a model or to a player."""

import json
from fractions import Fraction
from pathlib import Path
from xml.etree import ElementTree

import av
import numpy as np
import pytest
from PIL import Image

from exchange.boxes import Boxes
from isa_core import IsaError
from isa_core.api.export.video import write_mp4
from isa_core.store.workspace import Workspace
from tests.support.helpers import drop, exported
from tests.support.staging import FISH, reviewed, set_labels, stage

BOX = [40, 60, 60, 30]


@pytest.fixture
def import_frames(tmp_path):
    def run(session, frames):
        """`frames` is {index: [what differs from a fish at BOX, ...]}, and becomes reviewed."""
        pictures = session.labels().pictures
        images = [{"id": at, "file_name": pictures[at].file_name} for at in frames]
        usual = {"id": 1, "category_id": 1, "bbox": BOX}
        boxes = [usual | {"image_id": at} | box for at, own in frames.items() for box in own]
        data = {"images": images, "annotations": boxes, "categories": [{"id": 1, "name": "fish"}]}
        (tmp_path / "given.json").write_text(json.dumps(data))
        session.import_labels(tmp_path / "given.json", reviewed=True, empty="confirm")
        return session

    return run


def frames_in(folder, format):
    def numbers(names):
        return sorted(int(Path(name).stem[-6:]) for name in names)

    if format == "coco":
        data = json.loads((folder / "annotations/instances_default.json").read_text())
        return [image["frame_index"] for image in data["images"]]
    if format == "cvat":
        root = ElementTree.parse(folder / "tank/annotations.xml")
        return [int(image.get("id")) for image in root.iter("image")]
    if format == "mot":
        return numbers((folder / "tank/frames.txt").read_text().split())
    return numbers(folder.rglob("tank_f*.txt" if format == "yolo" else "*.xml"))


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "mot", "cvat"])
def test_unlabelled_frames_are_left_out_and_empty_ones_are_not(
    staged, import_frames, isa, tmp_path, format
):
    session, folder = import_frames(staged(None), {3: [{}], 4: [], 40: [{}]}), tmp_path / "set"
    output = isa("export", session.path, "--format", format, "-o", folder, "--images").stderr
    assert "Left out 57 frames" in output and "Wrote 2 boxes on 3 frames" in output
    assert frames_in(folder, format) == [3, 4, 40] and len(list(folder.rglob("*.??g"))) == 3
    assert [image.origin for image in session.labels().pictures].count("none") == 57


def test_nothing_is_exported_before_any_frame_is_labelled(staged, tmp_path):
    with pytest.raises(IsaError, match="No frame is labelled yet"):
        staged(None).export(tmp_path / "labels.json")


@pytest.mark.parametrize("reviewed_only", [False, True])
def test_single_files_do_not_show_other_frames_as_empty(
    staged, import_frames, tmp_path, reviewed_only
):
    session = import_frames(
        staged({0: [FISH]} if reviewed_only else None), {3: [{}], 4: [], 5: [{}]}
    )
    with pytest.raises(IsaError, match=r"would look empty.*--format mot"):
        session.export(tmp_path / "a.txt", reviewed_only=reviewed_only)
    for name in ("a.xml", "a.mp4"):
        session.export(tmp_path / name, reviewed_only=reviewed_only)
    images = ElementTree.parse(tmp_path / "a.xml").findall("image")
    assert [(image.get("id"), len(image)) for image in images] == [("3", 1), ("4", 0), ("5", 1)]
    with av.open(tmp_path / "a.mp4") as video:
        assert len(list(video.decode())) == 3


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "mot", "cvat"])
def test_a_partial_export_comes_back_as_the_same_frames(
    staged, import_frames, footage, tmp_path, format
):
    session = import_frames(staged(None), {3: [{}], 4: [], 40: [{}]})
    session.export(tmp_path / "out.zip", format)
    new = stage(tmp_path / "new", footage / "tank.mp4", None)
    first = 0 if format == "cvat" else None
    new.import_labels(tmp_path / "out.zip", reviewed=True, empty="confirm", first_frame=first)
    assert reviewed(new) == {3: [FISH], 4: [], 40: [FISH]}


def test_yolo_takes_no_ignore_region_for_background(staged, import_frames, isa, tmp_path):
    region = {"bbox": [20, 40, 200, 100], "iscrowd": 1}
    session, folder = (
        import_frames(staged(None), {1: [region], 2: [region, {}], 3: []}),
        tmp_path / "set",
    )
    output = isa("export", session.path, "--format", "yolo", "-o", folder, "--images").stderr
    assert "1 frame with only ignore regions" in output and "Wrote 1 box on 2 frames" in output
    assert frames_in(folder, "yolo") == [2, 3]
    shown = np.array(Image.open(folder / "images/train/tank_f000002.jpg"), int)
    ((_, true),) = Workspace(session.path).clips[0].read([2])
    assert np.abs(shown[96:136, 24:216] - 114).max() < 4
    for kept in (np.s_[62:88, 42:98], np.s_[150:]):
        assert np.abs(shown[kept] - true[kept]).mean() < 2


def test_voc_corners_are_whole_and_no_box_vanishes(staged, tmp_path):
    boxes = [("fish", 10.4, 20.6, 30.5001, 40.2), ("fish", 511.6, 0.1, 512, 0.4)]
    staged({0: boxes}).export(tmp_path / "set", "voc")
    root = ElementTree.parse(tmp_path / "set/Annotations/tank_f000000.xml")
    corners = [[int(corner.text) for corner in box] for box in root.iter("bndbox")]
    assert corners == [[10, 21, 31, 40], [511, 0, 512, 1]]


def with_images(tmp_path, *names):
    for number, name in enumerate(names):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        Image.new("L", (30, 20), 50 * number).save(tmp_path / name)
    folders = list(dict.fromkeys((tmp_path / name).parent for name in names))
    return stage(tmp_path / "s", folders, {0: [("fish", 1, 1, 9, 9)]})


@pytest.mark.parametrize(
    ("sources", "labels"),
    [
        (["day/a.jpg", "night/a.png"], ["day/a.txt", "night/a.txt"]),
        (["day/a.jpg", "night/b.jpg"], ["a.txt", "b.txt"]),
        (["x/images/a.jpg", "y/images/a.jpg"], ["x/_images/a.txt", "y/_images/a.txt"]),
        (["in/a.1.pgm", "in/a.2.ppm"], ["a.1.txt", "a.2.txt"]),
    ],
)
def test_yolo_labels_pair_with_their_images_as_ultralytics_pairs_them(tmp_path, sources, labels):
    session, folder = with_images(tmp_path, *sources), tmp_path / "set"
    expected = [folder / "labels/train" / name for name in labels]
    for images in (False, True):
        session.export(folder, "yolo", images=images)
        assert sorted(folder.rglob("*.txt")) == expected
    found = sorted((folder / "images").rglob("*.*"))
    assert {Image.open(path).format for path in found} <= {"JPEG", "PNG"}
    paired = ("/labels/".join(str(path).rsplit("/images/", 1)) for path in found)
    assert [Path(path).with_suffix(".txt") for path in paired] == expected


@pytest.mark.parametrize("format", ["coco", "voc", "cvat"])
def test_an_image_of_a_rare_kind_is_saved_as_png_under_the_name_that_is_listed(tmp_path, format):
    with_images(tmp_path, "in/a.tga").export(folder := tmp_path / "set", format, images=True)
    (image,) = folder.rglob("*.png")
    texts = (path.read_text() for path in folder.rglob("*.*") if path.suffix in (".json", ".xml"))
    assert Image.open(image).format == "PNG" and image.name in "".join(texts)


@pytest.mark.parametrize(("turn", "aspect"), [(0, Fraction(4, 3)), (90, Fraction(3, 4))])
def test_a_video_has_the_colours_and_the_shape_of_its_source(tmp_path, turn, aspect):
    colour = np.full((96, 128, 3), (30, 200, 60), np.uint8)
    with av.open(tmp_path / "in.mp4", "w") as container:
        stream = container.add_stream("libx264", rate=25, width=128, height=96)
        stream.cctx.sample_aspect_ratio = Fraction(4, 3)
        stream.set_display_rotation(turn)
        container.mux([*stream.encode(av.VideoFrame.from_ndarray(colour)), *stream.encode()])
    stage(tmp_path / "s", tmp_path / "in.mp4", {0: []}).export(tmp_path / "out.mp4")
    with av.open(tmp_path / "out.mp4") as video:
        assert video.streams.video[0].sample_aspect_ratio == aspect
        (frame,) = video.decode()
    assert (frame.colorspace, frame.color_primaries, frame.color_trc, frame.color_range) == (1,) * 4
    luma = 16 + 219 / 255 * colour[0, 0] @ [0.2126, 0.7152, 0.0722]
    assert frame.to_ndarray()[60, 60] == pytest.approx(luma, abs=4)  # BT.601 gives 17 less
    assert frame.to_ndarray(format="rgb24")[60, 60] == pytest.approx(colour[0, 0], abs=5)


def test_a_frame_of_another_size_keeps_its_shape_in_a_video(tmp_path):
    images = [np.full((*size, 3), 255, np.uint8) for size in ((64, 128), (128, 64))]
    write_mp4(tmp_path / "out.mp4", images, Fraction(25), Fraction(1))
    with av.open(tmp_path / "out.mp4") as video:
        assert [(f.to_ndarray(format="gray")[32] > 128).sum() for f in video.decode()] == [128, 32]


def tracks_of(session):
    """The left edges of each track's boxes."""
    found = {}
    for image in session.labels().pictures:
        for track, box in zip(image.boxes.track, image.boxes.xyxy, strict=True):
            found.setdefault(track, []).append(round(box[0]))
    return sorted(found.values())


def at(x, track=None):
    return {"bbox": [x, 60, 60, 30]} | ({} if track is None else {"track_id": track})


@pytest.mark.parametrize(
    ("frames", "tracks"),
    [
        ({0: [at(0, 7)], 10: [at(100, 7)], 20: [at(200, 7)]}, [[0, 100, 200]]),
        ({0: [at(0, 4), at(90, 2)], 1: [at(91, 4), at(1, 2)]}, [[0, 91], [90, 1]]),
        ({0: [at(0, 1), at(90, 2)], 1: [at(91, 1), at(1, 2)]}, [[0, 1], [90, 91]]),  # row numbers
        ({0: [at(0), at(90)], 1: [at(92), at(2)], 9: [at(3)]}, [[0, 2], [3], [90, 92]]),
    ],
)
def test_imported_tracks_are_whole_before_any_step(staged, import_frames, frames, tracks):
    assert tracks_of(import_frames(staged(None), frames)) == tracks


def test_an_imported_track_is_not_split_by_older_labels(staged, import_frames):
    session = staged(None)
    older = [[x, 60, x + 60, 90] for x in (0, 100, 101)]
    set_labels(Workspace(session.path), Boxes.of(older, track=[1, 2, 1], frame=[0, 1, 1]))
    import_frames(session, {0: [at(0, 5)], 1: [at(99, 5), at(110)], 2: [at(200, 5)]})
    assert tracks_of(session) == [[0, 99, 200], [110]]


@pytest.mark.parametrize("labels_all", [False, True])
def test_frames_that_were_labelled_without_knowing_a_class_are_no_negatives(session, labels_all):
    if labels_all:
        session.auto()
    session.submit(drop(session, {0: [BOX]}))
    assert [image["frame_index"] for image in exported(session)["images"]] == [0]
    session.auto()
    assert len(exported(session)["images"]) == 60
