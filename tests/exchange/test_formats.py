"""Reading and writing each format, without a session."""

import json
import re
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange import returns, timelines
from exchange.boxes import Boxes
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats import (
    coco,
    cvat_writer,
    label_studio,
    labelme,
    mot_writer,
    voc,
    yolo,
)
from exchange.submission import Submission
from tests.support import dialects
from tests.support.dialects import zipped

WIDTH, HEIGHT = SIZE = 640, 360
SAMPLE = {"a_f000001.jpg": [("car", 10, 20, 50, 60), ("bus", 100, 100, 300, 200)]}

pixels = st.floats(0, 300).map(lambda value: round(value, 4))
rows = st.tuples(pixels, pixels, pixels, pixels, st.booleans())
class_names = st.sampled_from(
    ["R&D <b>", 'a, "b"', "行人", "no", "7", "[red]x: #1", "é'"]
) | st.text(st.characters(categories=("L", "N", "P", "S")), min_size=1, max_size=6)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)


@st.composite
def documents(draw):
    pictures = []
    for index, boxes in enumerate(
        draw(st.lists(st.lists(rows, max_size=4), min_size=1, max_size=4))
    ):
        table = np.array(boxes, float).reshape(-1, 5)
        xyxy = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
        tracks = np.array(draw(st.permutations(range(1, 6)))[: len(table)], int)
        boxes = Boxes.of(xyxy, tracks % 2, track=tracks, ignore=table[:, 4])
        pictures.append(ImageLabels(f"a_f{index:06d}.jpg", boxes, WIDTH, HEIGHT, "a.mp4", index))
    return Document(
        draw(st.lists(class_names, min_size=2, max_size=2, unique=True)), pictures, "id"
    )


def beside_each(suffix, text):
    return lambda d: {p.file_name.replace(".jpg", suffix): text(p, d) for p in d.pictures}


def submitted_tasks(document):
    tasks = json.loads(label_studio.tasks_text(document, "round-001"))
    return {"a.json": json.dumps([task | {"annotations": task["predictions"]} for task in tasks])}


def as_dialect(write):
    def files(document):
        frames = {
            p.file_name: [
                (document.classes[label], *box)
                for label, box in zip(p.boxes.label, p.boxes.xyxy.tolist(), strict=True)
            ]
            for p in document.pictures
        }
        return write(frames, SIZE)

    return files


WRITERS = {
    # The format: its files, and what it keeps besides corners and classes.
    "coco": (lambda d: {"a.json": "".join(coco.lines(d))}, {"track", "ignore"}),
    "polygons": (lambda d: {"a.json": "".join(coco.lines(d, True))}, {"track", "ignore"}),
    "labelme": (beside_each(".json", labelme.text), {"track", "ignore"}),
    "voc": (beside_each(".xml", voc.text), {"ignore"}),
    "yolo": (
        lambda d: (
            beside_each(".txt", lambda p, _: yolo.text(p))(d)
            | {"data.yaml": yolo.data_yaml(d.classes, "a", "b")}
        ),
        set(),
    ),
    "cvat images": (lambda d: {"a.xml": "".join(cvat_writer.images_lines(d))}, {"ignore"}),
    "cvat video": (
        lambda d: {"a.xml": "".join(cvat_writer.video_lines(d, len(d.pictures)))},
        {"ignore"},
    ),
    "label studio": (submitted_tasks, set()),
    "mot": (
        lambda d: {
            "a/gt/gt.txt": "".join(mot_writer.lines(d)),
            "a/gt/labels.txt": "\n".join(d.classes),
            "a/seqinfo.ini": mot_writer.seqinfo_text("a", d, Fraction(25)),
        },
        {"track", "ignore"},
    ),
    "createml": (as_dialect(dialects.createml), set()),
    "makesense": (as_dialect(dialects.makesense), set()),
}


def read(files):
    if len(files) > 1:
        submission = Submission("a.zip", zipped(files))
    else:
        ((name, text),) = files.items()
        submission = Submission(name, text if isinstance(text, bytes) else text.encode())
    return [unrolled(member.document) for member in returns.parse(submission).members]


def unrolled(document):
    """As on a video of 12 frames."""
    frames = [p for timeline in document.timelines for p in timelines.images(timeline, 12)]
    return replace(document, pictures=document.pictures + frames)


def table(documents, columns=()):
    """For each image, its boxes as sorted rows in pixels."""
    found = []
    for document in documents:
        for image in document.pictures:
            scale = np.tile([WIDTH / (image.width or WIDTH), HEIGHT / (image.height or HEIGHT)], 2)
            boxes, extra = image.boxes, [getattr(image.boxes, c) for c in sorted(columns)]
            corners = (np.round(boxes.xyxy * scale + 2.5e-5, 4)).tolist()
            names = [document.classes[label] for label in boxes.label]
            found.append(sorted(zip(names, corners, *extra, strict=True)))
    return found


def only_box(files):
    ((box,),) = table(read(files))
    return box[1]


@pytest.mark.parametrize("name", WRITERS)
@given(documents())
def test_what_is_written_is_read_back(name, document):
    write, kept = WRITERS[name]
    if "ignore" not in kept:
        document = replace(
            document, pictures=[replace(p, boxes=p.boxes.objects) for p in document.pictures]
        )
    expected = table([document], kept)
    if name == "makesense":  # which leaves out empty images
        expected = list(filter(None, expected))
    assert table(read(write(document)), kept) == expected


@given(documents())
def test_every_track_in_cvat_video_is_ended_and_keeps_its_identity(document):
    frames = len(document.pictures) + 1
    text = "".join(cvat_writer.video_lines(document, frames))
    for track in re.findall(r"<track.*?</track>", text, re.S):
        outside = dict(re.findall(r'frame="(\d+)" keyframe="1" outside="(\d)"', track))
        assert all(str(int(frame) + 1) in outside for frame in outside if outside[frame] == "0")
    (back,) = read({"a.xml": text})
    before, after = (
        np.concatenate([np.sort(p.boxes.track) for p in d.pictures]) for d in (document, back)
    )
    assert np.array_equal(np.unique(before, return_inverse=True)[1], after)


def test_label_studios_predictions_are_nobodys_answer():
    document = Document(["a"], [ImageLabels("a b.jpg", Boxes.of([[0, 0, 5, 5]]), 9, 9)], "id")
    (back,) = read({"tasks.json": label_studio.tasks_text(document, "round-001")})
    assert (back.pictures, back.session) == ([], "id")


def places(value, path=()):
    yield path
    if isinstance(value, dict | list):
        for key in value if isinstance(value, dict) else range(len(value)):
            yield from places(value[key], (*path, key))


def is_read_or_refused(files):
    try:
        documents = read(files)
    except BadFile as error:
        return error.cause.endswith(".") and error.remedy.endswith(".")
    return all(np.isfinite(p.boxes.xyxy).all() for d in documents for p in d.pictures)


@pytest.mark.parametrize("name", ["coco", "coco_polygons", "labelme", "label_studio", "createml"])
@given(st.data(), anything)
def test_any_value_anywhere_in_json_is_read_or_refused(name, data, value):
    ((name, text),) = getattr(dialects, name)(SAMPLE, SIZE).items()
    holder = file = json.loads(text)
    *way, last = data.draw(st.sampled_from(list(places(file))[1:]))
    for key in way:
        holder = holder[key]
    holder[last] = value
    assert is_read_or_refused({name: json.dumps(file)})


@pytest.mark.parametrize("name", ["voc", "yolo", "cvat images", "cvat video", "mot", "makesense"])
@given(documents(), st.data(), st.sampled_from(["", "nan", "-1", "1e999", "9" * 30, "x", "<", ","]))
def test_any_value_anywhere_in_text_is_read_or_refused(name, document, data, value):
    files = WRITERS[name][0](document)
    spoilt = data.draw(st.sampled_from(sorted(files)))
    words = re.split(r"([\w.]+)", files[spoilt])
    words[data.draw(st.integers(0, len(words) - 1))] = value
    assert is_read_or_refused(files | {spoilt: "".join(words)})


@pytest.mark.parametrize(
    "write", [d for d in dialects.ALL if d not in (dialects.yolo, dialects.makesense)]
)
def test_a_file_cut_off_anywhere_is_refused(write):
    ((name, text),) = write(SAMPLE, SIZE).items()
    for content in (text.encode(), zipped({name: text})):
        for length in range(len(content)):
            with pytest.raises(BadFile):
                read({name: content[:length]})


@pytest.mark.parametrize("write", dialects.ALL)
def test_nan_is_refused(write):
    with pytest.raises(BadFile, match="finite number"):
        read(write({"a_f000001.jpg": [("car", float("nan"), 2, 3, 4)]}, SIZE))


@pytest.mark.parametrize("write", [d for d in dialects.ALL if d is not dialects.yolo])
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(write, encoding):
    ((name, text),) = write({"a.jpg": [("行人", 1, 2, 3, 4)]}, SIZE).items()
    assert table(read({name: text.replace("\n", "\r\n").encode(encoding)})) == [
        [("行人", [1, 2, 3, 4])]
    ]


def coco_with(**entry):
    file = json.loads(dialects.coco({"a.jpg": [("car", 100, 100, 140, 120)]}, SIZE)["result.json"])
    file["annotations"][0] |= entry
    return {"a.json": json.dumps(file)}


def labelme_with(kind, *points):
    return {
        "a.json": json.dumps({"shapes": [{"label": "a", "shape_type": kind, "points": points}]})
    }


def cvat_with(shape):
    return {"a.xml": f'<annotations><image name="a"><tag label="b"/>{shape}</image></annotations>'}


def label_studio_with(*regions):
    size = {"original_width": WIDTH, "original_height": HEIGHT}
    result = [{"id": "r", "type": kind, "value": value} | size for kind, value in regions]
    return {"a.json": json.dumps({"result": result, "task": {"data": {"image": "a.jpg"}}})}


UPRIGHT = [110, 90, 130, 130]
PERCENT = {"x": 130 / 6.4, "y": 25, "width": 40 / 6.4, "height": 20 / 3.6}


@pytest.mark.parametrize(
    "files",
    [
        coco_with(attributes={"occluded": False, "rotation": 90.0}),
        coco_with(rotation="270"),
        coco_with(bbox=[], segmentation=[110, 90, 130, 100, 120, 130]),
        labelme_with("oriented_rectangle", [120, 90], [130, 120], [120, 130], [110, 100]),
        labelme_with(None, [110, 90], [130, 90], [115, 130]),
        cvat_with('<box label="a" xtl="100" ytl="100" xbr="140" ybr="120" rotation="90"/>'),
        cvat_with('<ellipse label="a" cx="120" cy="110" rx="20" ry="10" rotation="90"/>'),
        cvat_with('<polygon label="a" points="110,90;130,100;120,130"/>'),
        cvat_with('<mask label="a" rle="1" left="110" top="90" width="20" height="40"/>'),
        label_studio_with(
            ("rectanglelabels", PERCENT | {"rotation": 90, "rectanglelabels": ["a"]})
        ),
        label_studio_with(("rectangle", PERCENT | {"rotation": 90}), ("labels", {"labels": ["a"]})),
        {"a.txt": f"0 {110 / 640} 0.25 {130 / 640} 0.25 {120 / 640} {130 / 360}"},
        {"gt.txt": "1,-1,110,90,20,40,0.9,-1,-1,-1"},
        {"gt.txt": "1;-1;1.1E+02;90;20,0;40;\n;;;;;"},
        {"a.csv": "7,110,90,20,40,a.jpg,640,360"},
        {
            "a.csv": "Boxes\n\nImage Name;Label Name;bbox_x;bbox_y;bbox_width;bbox_height"
            "\na;b;110,0;90;20;40\n;;;;;"
        },
    ],
)
def test_every_kind_of_shape_becomes_its_enclosing_box(files):
    assert only_box(files) == pytest.approx(UPRIGHT)


def test_a_circle_is_given_by_its_centre_and_a_point_on_it():
    assert only_box(labelme_with("circle", [50, 50], [53, 54])) == [45, 45, 55, 55]


@pytest.mark.parametrize(
    "files",
    [
        coco_with(bbox=[], segmentation=[[]], keypoints=[1, 2, 2]),
        labelme_with("point", [1, 2]),
        cvat_with('<polyline label="a" points="1,2;3,4"/>'),
        label_studio_with(("keypointlabels", {"x": 1, "y": 2})),
        label_studio_with(("choices", {"choices": ["night"]}), ("a tool yet to come", {})),
    ],
)
def test_a_shape_with_no_box_is_not_lost_silently(files):
    (document,) = read(files)
    assert len(document.other_shapes) == 1 and not len(document.pictures[0].boxes)


def test_makesense_does_not_escape_names():
    (text,) = dialects.voc({"a.jpg": [("R&D", 1, 2, 3, 4)]}, SIZE).values()
    assert read({"a.xml": text.replace("&amp;", "&")})[0].classes == ["R&D"]


def test_fiftyone_leaves_out_the_annotations_if_there_are_none():
    (document,) = read({"a.json": '{"images": [{"id": 1, "file_name": "a.jpg"}]}'})
    assert document.lists_unopened and len(document.pictures) == 1


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"a.txt": "0 120 110 20 40"}, "in pixels"),
        ({"a.txt": "0 0.5 0.5 0.1"}, "cut off"),
        ({"a.txt": "2 0.5 0.5 0.1 0.1", "classes.txt": "a\nb"}, "does not list"),
        (
            {"a.txt": "0 0.5 0.5 0.1 0.1", "data.yaml": "names: !!python/name:os.getcwd"},
            "not a list",
        ),
        (
            {
                "a.csv": "label_name,bbox_x,bbox_y,bbox_width,bbox_height,image_name"
                '\na,"1,250",1,1,1,b'
            },
            "1,250",
        ),
        ({"a.json": '{"a.jpg12": {"regions": [{"shape_attributes": {}}]}}'}, "VIA's own format"),
        ({"a.json": '{"images": [], "Annotations": [{"bbox": []}]}'}, "not under `annotations`"),
        (coco_with(image_id=5), "does not list"),
        (coco_with(bbox=None), "neither a bbox nor a polygon"),
        (label_studio_with(("rectangle", PERCENT)), "has no class"),
        (
            {
                "a.xml": '<annotations><track label="a">'
                '<box frame="0" xtl="1" ytl="1" xbr="2" ybr="2"/>'
                '<box frame="9" xtl="1" ytl="1" xbr="2" ybr="2"/></track></annotations>'
            },
            "boxes between are missing",
        ),
    ],
)
def test_what_cannot_be_read_correctly_is_refused_with_its_cause(files, cause):
    with pytest.raises(BadFile, match=cause):
        read(files)


def test_an_error_inside_an_archive_keeps_its_cause_and_remedy_apart():
    with pytest.raises(BadFile) as caught:
        read({"x/a.txt": "0 0.5 0.5 0.1 0.1\n", "x/classes.txt": b"caf\xe9"})
    error = caught.value
    assert error.cause.startswith("in x/a.txt: its class list classes.txt cannot be read: it is")
    assert error.remedy == "Save it again, in UTF-8."
    assert str(error) == f"{error.cause} {error.remedy}"
