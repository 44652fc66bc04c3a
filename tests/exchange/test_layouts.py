"""The many layouts that share one format: YOLO's rows, MOT's columns, masks and video tracks."""

import json
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from pycocotools import mask as reference

from exchange.errors import BadFile
from exchange.formats import masks
from tests.exchange.test_formats import coco_with, read
from tests.support.dialects import cvat_task, cvat_track, cvat_video, label_studio_video

BOX, CORNERS = "0.25 0.5 0.25 0.5", [0.125, 0.25, 0.375, 0.75]
POLYGON = "0.125 0.25 0.375 0.25 0.375 0.75 0.125 0.75"


def rows(files):
    """(frame, class, corners, score, track, ignore) for each box."""
    return [
        (image.frame_index, document.classes[label], *rest)
        for document in read(files)
        for image in document.pictures
        for label, *rest in zip(
            *(
                getattr(image.boxes, column).tolist()
                for column in ("label", "xyxy", "score", "track", "ignore")
            ),
            strict=True,
        )
    ]


@pytest.mark.parametrize(
    ("row", "description", "score", "track"),
    [
        (f"{BOX} 0.9", "", 0.9, -1),
        (f"{BOX} 7", "", 1, 7),
        (f"{BOX} 7.0", "", 1, 7),
        (f"{BOX} 0.9 1", "", 0.9, 1),
        (f"{BOX} 0.9 17", "", 0.9, 17),
        (f"{BOX} 17 0.9", "", 0.9, 17),
        (f"0 {BOX}", "", 1, 0),
        (f"12 {BOX} 0.9", "", 0.9, 12),
        (f"{POLYGON} 0.9", "", 0.9, -1),
        (f"{POLYGON} 3", "", 1, 3),
        (f"{POLYGON} 0.9 2", "", 0.9, 2),
        (f"{BOX} 0.2 0.4 2 0 0 0", "", 1, -1),
        (f"{BOX}{' 0.2 0.4 1' * 17}", "", 1, -1),
        (f"{BOX} 0.2 0.4 0.3 0.6", "kpt_shape: [2, 2]", 1, -1),
        (f"{BOX} 0.2 0.4 0.8 0.3 0.6 0.7 0.9 4", "kpt_shape: [2, 3]", 0.9, 4),
        ("0.125 0.25 0.375 0.75 0.13 0.3", "task: segment", 1, -1),
    ],
)
def test_yolo_rows(row, description, score, track):
    files = {"a.txt": f"1 {row}\n", "x.yaml": f"{description}\nnames: [a, b]"}
    assert rows(files) == [(None, "b", CORNERS, score, track, False)]


def test_a_triangle_on_the_edge_is_told_from_a_tracked_box_by_its_neighbours():
    triangle = {"a.txt": "0 0.25 0.5 0.25 0.5 0.9 1\n", "b.txt": f"0 {POLYGON}\n"}
    assert rows(triangle)[0][2] == [0.25, 0.5, 0.9, 1]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("0 0.25 0.5 0.2 0.1 0.2 0.5 0.3 0.5\n", "kpt_shape"),
        (f"0 {POLYGON} 0.9 1\n", "on the image's edge"),
        (f"0 0.99 {BOX}\n", "second column"),
        (f"0 {BOX} 1.57\n", "neither a score"),
        (f"0 {POLYGON}\n0 {POLYGON[:-5]}\n", "cut off"),
        (f"0 {POLYGON[:-5]}", "cut off"),
        ("0 10 10 30 10 30 30 10 30\n", "in pixels"),
    ],
)
def test_yolo_rows_that_could_be_misread_are_refused(text, cause):
    with pytest.raises(BadFile, match=cause):
        read({"a.txt": text})


def test_descriptions_with_old_line_ends_and_quotes():
    assert rows({"a.txt": f"1 {BOX}\r", "x.yaml": "nc: 2\rnames: [a, b]\r"})[0][1] == "b"
    info = '[Sequence]\rseqLength="3"\rimWidth = 96\r'
    (document,) = read({"gt.txt": "1,1,1,1,2,2", "seqinfo.ini": info})
    assert [image.width for image in document.pictures] == [96] * 3


def test_a_file_among_the_labels_is_not_skipped():
    with pytest.raises(BadFile, match=r"b\.txt: it starts with '```'"):
        read({"labels/a.txt": f"0 {BOX}\n", "labels/b.txt": f"```\n0 {BOX}\n```"})


def test_a_spreadsheets_row_of_totals_is_no_box():
    with pytest.raises(BadFile, match="line 2 has no image_name"):
        read({"a.csv": "car,1,1,9,9,a.jpg,64,64\nTotal,1,1,9,9,,64,64"})


def test_dota_rows():
    text = "imagesource:x\ngsd:1\n2 1 4 2 3 5 1 4 small vehicle 0\n1 1 4 1 4 5 1 5 ship 1\n"
    assert [(row[1], row[2], row[5]) for row in rows({"a.txt": text})] == [
        ("small vehicle", [1, 1, 4, 5], False),
        ("ship", [1, 1, 4, 5], True),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("1,5,10,10,20,20,1,1,1", "2,6,10,10,20,20,1,2,1"),
        ("1,5,10,10,20,20,1,0,1", "2,6,10,10,20,20,1,1,1"),
        ("0,5,10,10,20,20,1,1,-1,-1", "1,6,10,10,20,20,1,2,-1,-1"),
        ("1 5 10 10 20 20 1 1 1 ", "2\t6\t10\t10\t20\t20\t1\t2\t1"),
        ('sep=;\nTracks\n"1";"5";"10,0";"10";"20";"20";"1";"1"', "2;6;10;10;20;20;1;2"),
        ("frame,id,x,y,w,h,conf,cls\n1.0e+00,5.0e+00,10,10,20,20,1,1", "2,6,10,10,20,20,1,2"),
    ],
)
def test_mot_frames_and_classes_count_from_one_or_from_zero(first, second):
    assert rows({"out.txt": f"{first}\n{second}\n", "classes.txt": "a\nb"}) == [
        (0, "a", [10, 10, 30, 30], 1, 5, False),
        (1, "b", [10, 10, 30, 30], 1, 6, False),
    ]


def test_the_sequences_of_a_data_set_count_alike():
    files = {"A/gt.txt": "1,1,1,1,2,2,1,0,1", "B/gt.txt": "1,1,1,1,2,2,1,1,1", "labels.txt": "a\nb"}
    assert [row[1] for row in rows(files)] == ["a", "b"]


def test_mot_scores_are_no_flags_and_a_missing_class_is_not_the_first():
    text = "".join(f"1,-1,1,1,2,2,{score},-1,-1,-1\n" for score in (2.3, -0.4, 0))
    found = rows({"det.txt": text, "labels.txt": "a\nb"})
    assert [(row[1], row[3], row[5]) for row in found] == [
        ("pedestrian", score, False) for score in (2.3, -0.4, 0)
    ]
    with pytest.raises(BadFile, match="cut off"):
        read({"det.txt": text[:-13]})


@given(arrays(np.uint8, (7, 40), elements=st.integers(0, 1)), st.booleans())
def test_a_masks_box_agrees_with_pycocotools(pixels, compressed):
    encoded = reference.encode(np.asfortranarray(pixels))
    changes = np.flatnonzero(np.diff(pixels.T.ravel(), prepend=0, append=2))
    counts = encoded["counts"].decode() if compressed else np.diff(changes, prepend=0).tolist()
    x, y, width, height = reference.toBbox(encoded)
    assert masks.corners(masks.Mask(size=(7, 40), counts=counts)) == (x, y, x + width, y + height)


def test_iscrowd_on_a_mask_from_cvat_is_an_object():
    mask = {"segmentation": {"size": [4, 4], "counts": [5, 2, 9]}, "bbox": None, "iscrowd": 1}
    (row,) = rows(coco_with(**mask, attributes={"occluded": False}))
    assert (row[2], row[5]) == ([1, 1, 2, 3], False)
    assert rows(coco_with(**mask, attributes={"occluded": False, "iscrowd": True}))[0][5]
    with pytest.raises(BadFile, match="iscrowd"):
        read(coco_with(**mask))


def test_a_coco_results_list_is_named():
    with pytest.raises(BadFile, match="results list"):
        read({"a.json": json.dumps([{"image_id": 1, "category_id": 1, "bbox": [1, 1, 2, 2]}])})


def lefts(files):
    (document,) = read(files)
    return {p.frame_index: p.boxes.xyxy[:, 0].tolist() for p in document.pictures}


def test_frames_deleted_in_cvat_are_not_empty_frames():
    track = cvat_track({0: 10, 1: 11, 3: 13})
    for meta in (cvat_task(4), cvat_task(6) + "<dumped>2024</dumped>"):
        assert lefts(cvat_video(meta, track)) == {0: [10], 1: [11], 3: [13]}
    with pytest.raises(BadFile, match="jumps"):
        read(cvat_video(cvat_task(4), track, cvat_track({2: 50, 3: None})))


def test_a_cvat_track_that_never_ends_stays_to_the_end():
    files = cvat_video(cvat_task(4), cvat_track({0: 10, 1: 11}), cvat_track({2: 50, 3: None}))
    assert lefts(files) == {0: [10], 1: [11], 2: [11, 50], 3: [11]}


def test_label_studios_tracks_are_interpolated_while_enabled():
    keys = [(1, 10, True), (3, 20, False), (6, 40, True)]
    assert lefts(label_studio_video("a.mp4", 7, keys)) == dict(
        enumerate([[10], [15], [20], [], [], [40], [40]])
    )


@pytest.mark.parametrize(
    "files",
    [
        {"gt.txt": "1000000,1,1,1,9,9,1,1,1"},
        {"gt.txt": "1,1,1,1,9,9,1,1,1", "seqinfo.ini": "seqLength=1000000"},
        cvat_video(cvat_task(10**6), *[cvat_track({0: 1})] * 50, cvat_track({999_999: 1})),
        label_studio_video("a.mp4", 10**6, [(1, 10, True)]),
    ],
)
def test_a_small_file_that_names_a_million_frames_takes_little_memory(files):
    tracemalloc.start()
    try:
        assert len(read(files)[0].pictures) == 12
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()
