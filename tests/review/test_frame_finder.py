"""A label lands on the right image, or the file is refused with the true cause."""

import json
import sqlite3
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from exchange.boxes import Boxes
from exchange.document import ImageLabels
from isa_core import IsaError, Session
from isa_core.api.alignment import counterparts
from isa_core.media.discovery import find_footage
from isa_core.media.video import write_video
from tests.support import dialects
from tests.support.dialects import (
    cvat_task,
    cvat_track,
    cvat_video,
    label_studio_video,
    unpack,
    zipped,
)
from tests.support.helpers import folder_of, request_of, save
from tests.support.staging import shapes, stage

SIZE = (96, 64)
A, B = ("fish", 12, 16, 36, 48), ("turtle", 60, 8, 84, 24)
ROW_A, ROW_B = "0 0.25 0.5 0.25 0.5\n", "1 0.75 0.25 0.25 0.25\n"
NAMES = {"d/data.yaml": "names: [fish, turtle]"}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def footage(*names, size=SIZE):
    """Images, and videos of six frames, that all differ."""
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        rng = np.random.default_rng(list(str(path).encode()))
        pixels = rng.integers(0, 255, (size[1], size[0], 3), np.uint8)
        write_video(path, [pixels] * 6, 10) if path.suffix == ".mp4" else Image.fromarray(
            pixels
        ).save(path)


def start(*sources, name="session", proposals=None):
    return stage(Path(name), find_footage(list(map(Path, sources))), proposals)


def bring(session, files, path=None, **options):
    """Imports `path`, or else the first of the files, and returns what is reviewed then."""
    unpack(files, Path())
    session.import_labels(path or next(iter(files)), **{"reviewed": True} | options)
    labels = session.labels()
    return {
        p.file_name if p.file_name.endswith(".png") else (p.source, p.frame_index): shapes(
            p, labels.classes
        )
        for p in labels.pictures
        if p.origin == "human"
    }


def voc(name, box):
    (text,) = dialects.voc({name: [box]}, SIZE).values()
    return text


def mot(*frames, x=12):
    return "".join(f"{frame},1,{x},16,24,32,1,1,1\n" for frame in frames)


@pytest.mark.parametrize("listed", [{"day/1.png": [A]}, {"day/1.png": [A], "day/2.png": []}])
def test_a_namesake_of_another_folder_is_not_the_image(listed):
    footage("day/1.png", "day/2.png")
    session, files = start("day"), dialects.coco(listed | {"night/2.png": [B]}, SIZE)
    with pytest.raises(IsaError, match="of the folder night"):
        bring(session, files)
    assert bring(session, files, skip_unknown=True, empty="skip") == {"1.png": [A]}


def test_a_folder_that_was_renamed_needs_its_source_and_another_machines_path_does_not():
    footage("day/1.png", "day/2.png")
    session, files = start("day"), dialects.coco({"morning/1.png": [A]}, SIZE)
    with pytest.raises(IsaError, match="--source day"):
        bring(session, files)
    bring(session, files, source="day")
    assert bring(session, dialects.coco({"C:\\photos\\2.png": [B]}, SIZE)) == {
        "1.png": [A],
        "2.png": [B],
    }


@pytest.mark.parametrize("layout", ["d/{split}/{kind}", "d/{kind}/{split}", "d/{kind}/{split}/cam"])
def test_splits_that_share_names(layout):
    def at(split, kind):
        return layout.format(split=split, kind=kind)

    footage(*(f"{at(split, 'images')}/{n}.png" for split in ("train", "val") for n in (1, 2)))
    files = NAMES | {f"{at('train', 'labels')}/1.txt": ROW_A, f"{at('val', 'labels')}/2.txt": ROW_B}
    both = bring(start("d"), files, "d")
    assert [("train" in name, name[-5:], boxes) for name, boxes in both.items()] == [
        (True, "1.png", [A]),
        (False, "2.png", [B]),
    ]
    alone = start(at("train", "images"), name="alone")
    assert bring(alone, {}, "d", skip_unknown=True) == {"1.png": [A]}
    with pytest.raises(IsaError, match="of the folder val"):
        bring(alone, {}, at("val", "labels"))


def test_a_data_set_may_split_one_folder():
    footage("pics/1.png", "pics/2.png")
    files = NAMES | {"d/labels/train/1.txt": ROW_A, "d/labels/val/2.txt": ROW_B}
    assert bring(start("pics"), files, "d") == {"1.png": [A], "2.png": [B]}


def test_a_subset_the_files_own_folder_and_the_size_tell_namesakes_apart():
    footage("p/Train/a.png", "p/Test/a.png")
    footage("p/Large/a.png", size=(192, 64))
    session = start("p")
    (text,) = dialects.cvat({"a.png": [A]}, SIZE).values()
    bring(session, {"x.xml": text.replace("<image ", '<image subset="Test" ')})
    bring(session, {"p/Train/a.xml": voc("a.png", B)})
    found = bring(session, dialects.coco({"a.png": [A, B]}, (192, 64)))
    assert found == {"Test/a.png": [A], "Train/a.png": [B], "Large/a.png": [A, B]}


def test_an_image_of_another_shape_is_another_image():
    footage("p/a.png")
    with pytest.raises(IsaError, match="another image of that name"):
        bring(start("p"), dialects.coco({"a.png": [A]}, (128, 64)))
    footage("cam.mp4")
    files = {"gt.txt": mot(1), "labels.txt": "fish", "seqinfo.ini": "imWidth=192\nimHeight=64"}
    session = start("cam.mp4", name="video")
    with pytest.raises(IsaError, match="as 192x64"):
        bring(session, files)
    assert bring(session, files, source="cam.mp4") == {("cam.mp4", 0): [("fish", 6, 16, 18, 48)]}


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("IMG 01 (2).png", "IMG-01-2-_png.rf.0123abcd.jpg"),
        ("IMG 01 (2).png", "/data/upload/1/0b1e77aa-IMG_01_2.png"),
        ("cam_21.17.39.png", "cam_21.17.39"),
        ("Jose\u0301.png", "jos\xe9.PNG"),
    ],
)
def test_names_that_an_editor_changed(name, changed):
    footage(f"p/{name}", "p/cam_21.17.png")
    assert bring(start("p"), dialects.coco({changed: [A]}, SIZE)) == {name: [A]}


def test_files_that_were_renamed_with_their_images():
    footage("p/1.png", "p/2.png")
    session, files = start("p"), {"1.xml": voc("2.png", A), "2.xml": voc("gone.png", B)}
    with pytest.raises(IsaError, match="<filename>"):
        bring(session, files)
    (text,) = dialects.labelme({"1.png": [B]}, SIZE).values()
    with pytest.raises(IsaError, match="imagePath"):
        bring(session, {"p/2.json": text})
    Path("p/2.json").unlink()
    found = bring(session, {f"p/{name}": text for name, text in files.items()}, "p")
    assert found == {"1.png": [A], "2.png": [B]}


def test_an_image_that_was_set_aside_is_named_and_shifts_no_frame():
    footage("S/img1/000001.png", "S/img1/000003.png")
    Path("S/img1/000002.png").write_bytes(b"\x89PNG")
    session = start("S/img1")
    for files in (
        {"a.xml": voc("000002.png", A)},
        {"S/gt/gt.txt": mot(2, 3), "S/labels.txt": "fish"},
    ):
        with pytest.raises(IsaError, match="set aside"):
            bring(session, files)
    assert bring(session, files, skip_unknown=True, empty="skip") == {"000003.png": [A]}


def test_the_stored_size_of_a_rotated_photo_names_exif():
    Path("p").mkdir()
    (exif := Image.Exif())[0x0112] = 6
    Image.new("RGB", SIZE).save("p/a.jpg", exif=exif)
    with pytest.raises(IsaError, match="EXIF"):
        bring(start("p"), {"a.xml": voc("a.jpg", A)})


@pytest.mark.parametrize("packed", [False, True])
def test_yolos_background_images_are_empty_only_when_confirmed(packed, isa):
    footage(*(f"d/images/{name}.png" for name in ("train/a", "train/test", "train/c", "new/d")))
    unpack(NAMES | {"d/labels/train/a.txt": ROW_A, "d/labels/train/test.txt": ROW_B}, Path())
    Path("d.zip").write_bytes(zipped({str(p): p.read_bytes() for p in Path("d").rglob("*.*")}))
    session, path = start("d/images"), "d.zip" if packed else "d"
    output = isa("import", "session", path, "--as", "reviewed").stderr
    assert "1 image with no label file" in output and session.status().reviewed_frames == 2
    found = bring(session, {}, path, empty="confirm")
    assert found == {"train/a.png": [A], "train/test.png": [B], "train/c.png": []}


def test_mot_sequences_go_by_their_folders_and_truth_beats_detections():
    footage(*(f"t/{name}/img1/00000{n}.png" for name in "AB" for n in (1, 2)))
    files = {"t/A/gt/gt.txt": mot(1), "t/B/gt/gt.txt": mot(1, 2), "t/A/det/det.txt": mot(1, x=50)}
    files["t/labels.txt"] = "fish"
    assert list(bring(start("t"), files, "t")) == [
        "A/img1/000001.png",
        "B/img1/000001.png",
        "B/img1/000002.png",
    ]
    alone = start("t/A/img1", name="alone")
    with pytest.raises(IsaError, match="not in the footage"):
        bring(alone, {}, "t/B")
    assert bring(alone, {}, "t", skip_unknown=True) == {"000001.png": [A]}


def test_mot_that_counts_from_zero_and_runs_past_the_end():
    footage("cam.mp4")
    session, files = start("cam.mp4"), {"gt.txt": mot(2, 999_999), "labels.txt": "fish"}
    with pytest.raises(IsaError, match="only 6 frames"):
        bring(session, files)
    found = bring(session, files, first_frame=0, empty="skip", skip_unknown=True)
    assert found == {("cam.mp4", 2): [A]}


def test_each_task_of_a_cvat_project_goes_to_its_video():
    footage("a.mp4", "b.mp4")
    tasks = cvat_task(6, "b.mp4", 1) + cvat_task(6, "a.mp4", 2)
    tracks = cvat_track({1: 12, 2: None}, 1), cvat_track({9: 12, 10: None}, 2)
    files = cvat_video(f"<project><tasks>{tasks}</tasks></project>", *tracks)
    assert bring(start("a.mp4", "b.mp4"), files, empty="skip") == {
        ("b.mp4", 1): [A],
        ("a.mp4", 3): [A],
    }
    assert bring(
        start("a.mp4", name="a"), files, empty="skip", source="a.mp4", skip_unknown=True
    ) == {("a.mp4", 3): [A]}


def test_cvats_images_of_a_video_go_by_its_source():
    footage("a.mp4", "b.mp4")
    (text,) = dialects.cvat({"frame_000002": [A]}, SIZE).values()
    files = {"x.xml": text.replace("<image ", f"<meta>{cvat_task(6, 'b.mp4')}</meta><image ")}
    with pytest.raises(IsaError, match="not in the footage"):
        bring(start("a.mp4", name="other"), files)
    assert bring(start("a.mp4", "b.mp4"), files) == {("b.mp4", 2): [A]}


def test_numbers_go_onto_unrelated_images_only_when_told():
    footage("p/a.png", "p/b.png")
    session, files = start("p"), {"gt.txt": mot(1), "labels.txt": "fish"}
    with pytest.raises(IsaError, match="--folders frames"):
        bring(session, files)
    assert bring(session, files, source="p") == {"a.png": [A]}


def test_a_last_cvat_track_that_never_ends_is_not_guessed():
    footage("a.mp4")
    session, files = start("a.mp4"), cvat_video(cvat_task(6), cvat_track({0: 12}))
    with pytest.raises(IsaError, match="never ends"):
        bring(session, files, empty="confirm")
    assert bring(session, files, empty="skip") == {("a.mp4", 0): [A]}


def test_images_that_cvat_may_have_ordered_otherwise():
    footage("p/1.png", "p/2.png", "p/10.png")
    meta = cvat_task(3).replace("interpolation", "annotation")
    with pytest.raises(IsaError, match="order"):
        bring(start("p"), cvat_video(meta, cvat_track({1: 12, 2: None})), source="p")


def test_label_studios_video_must_have_the_videos_frames():
    footage("my cam.mp4")
    session, address = start("my cam.mp4"), "/data/upload/1/1a2b3c4d-my_cam.mp4"
    at_24 = label_studio_video(address, 14, [(8, 12.5, False)], seconds=0.6)
    with pytest.raises(IsaError, match="frameRate"):
        bring(session, at_24)
    assert bring(session, at_24, reviewed=False) == {}
    files = label_studio_video(address, 6, [(2, 12.5, False)], seconds=0.6)
    assert bring(session, files, empty="skip") == {("my cam.mp4", 1): [A]}


def test_a_negative_time_in_label_studios_video_is_refused():
    footage("cam.mp4")
    ((name, text),) = label_studio_video("cam.mp4", 6, [(3, 12.5, True)]).items()
    value = (tasks := json.loads(text))[0]["annotations"][0]["result"][0]["value"]
    value["framesCount"], value["sequence"][0]["time"] = None, -0.3
    with pytest.raises(IsaError, match="time"):
        bring(start("cam.mp4"), {name: json.dumps(tasks)}, reviewed=False)


def test_numbered_images_of_other_videos_are_not_this_ones():
    footage("golf.mp4")
    session, files = start("golf.mp4"), dialects.coco({"golf_0.jpg": [A], "polo_1.jpg": [B]}, SIZE)
    assert bring(session, files, source="golf.mp4", skip_unknown=True) == {("golf.mp4", 0): [A]}
    with pytest.raises(IsaError, match="Roboflow"):
        bring(session, dialects.coco({"golf_mp4-0000_jpg.rf.1c.jpg": [A]}, SIZE), source="golf.mp4")


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "mot", "cvat"])
@pytest.mark.parametrize("pair", [("東口", "西口"), ("north_gate", "gate")])
def test_an_export_goes_only_onto_the_video_that_it_is_of(format, pair):
    theirs, ours = (f"{name}.mp4" for name in pair)
    footage(theirs, ours)
    first = start(theirs, name="first")
    bring(first, dialects.coco({f"frame_{n}.png": [A] for n in range(6)}, SIZE))
    first.export("out.zip", format)
    with pytest.raises(IsaError, match="not in the footage"):
        bring(start(ours, name="other"), {}, "out.zip")
    assert bring(start(ours, theirs), {}, "out.zip") == {(theirs, n): [A] for n in range(6)}


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "cvat"])
def test_an_export_of_namesakes_is_imported_again(format):
    footage(*(f"d/{split}/images/{n}.png" for split in ("train", "val") for n in (1, 2)))
    listed = {
        f"{split}/images/{n}.png": [box]
        for split, box in (("train", A), ("val", B))
        for n in (1, 2)
    }
    first = start("d", name="first")
    assert bring(first, dialects.coco(listed, SIZE)) == listed
    first.export("out", format)
    assert bring(start("d"), {}, "out") == listed


@pytest.mark.parametrize("format", ["coco", "yolo", "voc", "cvat"])
def test_an_export_of_some_frames_and_of_pages_is_imported_again(format):
    footage("cam.mp4", "1.png", "2.png")
    Image.open("1.png").save("stack.tif", save_all=True, append_images=[Image.open("2.png")])
    first = start("cam.mp4", "stack.tif", name="first")
    expected = bring(first, dialects.coco({"cam_f000003.jpg": [A], "stack_f000001.jpg": [B]}, SIZE))
    first.export("out", format)
    assert bring(start("stack.tif", "cam.mp4"), {}, "out") == expected
    assert expected == {("cam.mp4", 3): [A], ("stack.tif", 1): [B]}


def test_an_older_sessions_slug_is_no_evidence():
    footage("東口.mp4", "西口.mp4")
    start("西口.mp4", "東口.mp4")
    with sqlite3.connect("session/session.db") as db:
        db.execute(
            "UPDATE clips SET slug = CASE source WHEN '西口.mp4' THEN 'clip' ELSE 'clip-2' END"
        )
    session, files = Session("session"), dialects.coco({"clip_f000000.jpg": [A]}, SIZE)
    with pytest.raises(IsaError, match="--source"):
        bring(session, files)
    assert bring(session, files, source="東口.mp4") == {("東口.mp4", 0): [A]}
    data = json.loads(files["result.json"])
    data["images"][0] |= {"file_name": "clip_f000001.jpg", "source": "東口.mp4", "frame_index": 1}
    assert list(bring(session, {"b.json": json.dumps(data)})) == [("東口.mp4", 0), ("東口.mp4", 1)]


def test_another_sessions_return_is_told_by_its_folder_or_its_source():
    footage("a/cam.mp4", "b/cam.mp4", "b/Cam.mp4")
    ours = start("a/cam.mp4", proposals={0: [A]})
    theirs = start("b/cam.mp4", name="theirs", proposals={0: [A]})
    unpack(dialects.makesense({"cam_f000000.jpg": [B]}, SIZE), folder_of(theirs) / "done")
    request = request_of(start("b/Cam.mp4", name="third", proposals={0: [A]})) | {"info": {}}
    for path in (*(folder_of(theirs) / "done").iterdir(), save(Path("x.json"), request)):
        with pytest.raises(IsaError, match="another session"):
            ours.submit(path)


def test_what_an_import_skips_is_named_by_cause(isa):
    footage("cam.mp4")
    start("cam.mp4")
    rows = "1,1,5,5,9,9,0.3\n1,2,5,5,0,9,0.9\n1,3,500,5,9,9,0.9\n1,4,20,5,9,9,0.1\n"
    unpack({"d/out.txt": rows, "d/labels.txt": "fish", "d/boxes.csv": "xmin,ymin"}, Path())
    command = "import", "session", "d", "--as"
    assert "Lower --min-score" in isa(*command, "proposals", code=1).stderr
    assert "is for proposals" in isa(*command, "reviewed", "--min-score", 0.2, code=1).stderr
    output = " ".join(isa(*command, "proposals", "--min-score", 0.2).stderr.split())
    assert "1 box (zero size), 1 box (outside the image) and 1 box (scored under 0.2)" in output
    assert "Imported 1 frame " in output and "d/boxes.csv (no format that isa reads)" in output


def test_an_evaluation_pairs_no_namesakes_of_other_folders():
    truth, ours = (
        [ImageLabels(name, Boxes.of()) for name in names]
        for names in (
            ("day/1.png", "day/2.png", "day/3.png"),
            ("day\\1.png", "night/2.png", "3.png"),
        )
    )
    assert counterparts(truth, ours) == [ours[0], None, ours[2]]
