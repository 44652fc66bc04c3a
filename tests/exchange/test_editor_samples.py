"""Every label file that real editors wrote, submitted to a session like the one they answer."""

import json
import shutil

import numpy as np
import pytest

from exchange import returns, timelines
from exchange.submission import Submission
from isa_core import IsaError, Session
from isa_core.media.video import write_video
from tests.support.staging import reviewed, stage

PERSON, CAR = ("person", 0, 0, 50.5, 80.25), ("car", 540, 260, 640, 360)
LATER_CAR = ("car", 100.7, 50.7, 300.7, 150.7)
AS_SENT = {0: [CAR, PERSON], 120: [LATER_CAR], 240: []}
MOVED = {0: [CAR, ("person", 10, 5, 60.5, 85.25)]}
TRUNCATED = {0: [CAR, ("person", 1, 1, 50, 80)]}
UNASKED = "no frame of this session"

OUTCOMES = {
    # The reviewed frames, or words of the refusal.
    "input/request.json": AS_SENT,
    "cvat/for_video_annotations.xml": "numbered, as in a video",
    "cvat/instances_default.trimmed.json": "numbered, as in a video",
    "datumaro/run_cvat_images.xml": AS_SENT,
    "datumaro/run_instances_default.json": AS_SENT,
    "datumaro/run_reindexed.json": AS_SENT,
    "datumaro/run_two_grouped_boxes_merged.json": UNASKED,
    "label_studio/native_export_mixed_shapes.json": UNASKED,
    "label_studio/native_export_two_annotators.json": UNASKED,
    "label_studio/run_import_tasks.json": AS_SENT,
    "label_studio/run_label_config.xml": "holds no boxes",
    "label_studio/run_result_plain.json": AS_SENT,
    # The export has the rotated box wrong, and shows no sign of it. Hence canRotate="false".
    "label_studio/run_result_rot90.json": AS_SENT | {120: [("car", 0, 50.7, 100.7, 163.2)]},
    "label_studio/run_result_skip_and_unopened.json": "Please confirm",
    "label_studio/run_result_two_annotators.json": AS_SENT,
    "labelimg/run_classes.txt": "not a label file",
    "labelimg/run_createml.json": TRUNCATED,
    "labelimg/run_verified.xml": TRUNCATED,
    "labelimg/run_verified_empty.xml": {120: []},
    "labelimg/run_yolo.txt": UNASKED,  # the sample was renamed; see the test below
    "labelme/run_6.3.1_last_box_deleted.json": {120: []},
    "labelme/run_6.3.1_moved_and_reviewed.json": MOVED,
    "labelme/run_7.9.1_reviewed.json": MOVED,
    "roboflow/_annotations.coco.json": UNASKED,
    "via/run_coco.json": AS_SENT,
    "x_anylabeling/run_4.2.1_checked.json": MOVED,
    "x_anylabeling/run_coco_detection.json": AS_SENT | {0: [("car", 540, 260, 639, 359), PERSON]},
}


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    path = tmp_path_factory.mktemp("samples") / "clipA.mp4"
    write_video(path, [np.zeros((360, 640, 3), np.uint8)] * 241, 25)
    return stage(path.with_name("session"), path, AS_SENT, ("person", "car")).path


@pytest.fixture
def asking(shared, template, tmp_path):
    return Session(shutil.copytree(template, tmp_path / "session"))


def read(path):
    (member,) = returns.parse(Submission.read(path)).members
    return member.document


def test_no_sample_is_left_out(shared):
    files = (
        p for p in (shared / "editors").glob("*/*") if p.suffix != ".jpg" and p.stem != "SOURCE"
    )
    assert {f"{path.parent.name}/{path.name}" for path in files} == OUTCOMES.keys()


@pytest.mark.parametrize("name", OUTCOMES)
def test_a_sample_is_read_correctly_or_refused_for_a_stated_reason(shared, asking, name):
    path, outcome = shared / "editors" / name, OUTCOMES[name]
    if isinstance(outcome, str):
        with pytest.raises(IsaError, match=outcome):
            asking.submit(path)
        outcome = {}
    else:
        asking.submit(path)
    assert reviewed(asking) == outcome


def test_labelimgs_yolo_under_its_own_names(shared, asking, tmp_path):
    for sample, name in (("run_yolo.txt", "clipA_f000000.txt"), ("run_classes.txt", "classes.txt")):
        (tmp_path / name).write_bytes((shared / "editors/labelimg" / sample).read_bytes())
    asking.submit(tmp_path / "clipA_f000000.txt")
    assert reviewed(asking) == TRUNCATED


@pytest.mark.parametrize(
    "name",
    [
        "cvat/instances_default.trimmed.json",
        "datumaro/run_two_grouped_boxes_merged.json",
        "roboflow/_annotations.coco.json",
    ],
)
def test_coco_of_other_footage_is_parsed_correctly(shared, name):
    raw, document = (
        json.loads((shared / "editors" / name).read_text()),
        read(shared / "editors" / name),
    )
    names = {entry["id"]: entry["name"] for entry in raw["categories"]}
    for image, parsed in zip(raw["images"], document.pictures, strict=True):
        own = [box for box in raw["annotations"] if box["image_id"] == image["id"]]
        assert [document.classes[n] for n in parsed.boxes.label] == [
            names[b["category_id"]] for b in own
        ]
        assert parsed.boxes.xyxy[:, :2].tolist() == [box["bbox"][:2] for box in own]
        assert parsed.boxes.track.tolist() == [
            b.get("attributes", {}).get("track_id", -1) for b in own
        ]


def test_cvats_video_xml_is_parsed_correctly(shared):
    document = read(shared / "editors/cvat/for_video_annotations.xml")
    images = timelines.images(*document.timelines, 99)
    found = {image.frame_index: image.boxes.xyxy.tolist() for image in images}
    assert found == {10: [[3, 4, 10, 5]], 13: [], 16: [], 19: []}
    assert (document.classes, len(document.other_shapes)) == (["II"], 5)


def test_label_studios_own_exports_are_parsed_correctly(shared):
    both = read(shared / "editors/label_studio/native_export_two_annotators.json")
    assert [(p.file_name, p.annotator, len(p.boxes)) for p in both.pictures] == [
        ("/image1", "user 2", 2),
        ("/image1", "user 1", 2),
        ("/image2", "user 1", 2),
    ]
    mixed = read(shared / "editors/label_studio/native_export_mixed_shapes.json")
    percent = [[31.94, 4.11, 38.29, 14.04], [41.56, 3.55, 45.37, 12.48]]
    assert (mixed.pictures[0].boxes.xyxy.round(2).tolist(), len(mixed.other_shapes)) == (percent, 2)
