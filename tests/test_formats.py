"""Reading and writing files, without a session."""

import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange import coco, returns, stability
from exchange.boxes import Boxes
from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.names import clip_slug, find_token, frame_token

pixels = st.floats(0, 5000).map(lambda value: round(value, 6))
rows = st.tuples(
    pixels, pixels, pixels, pixels, st.integers(0, 1), st.integers(-1, 9), st.booleans()
)
anything = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text(max_size=4),
    lambda inner: (
        st.lists(inner, max_size=4) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=6,
)


def sample():
    return {
        "info": {},
        "images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 9, "frame_index": 0}],
        "categories": [{"id": 1, "name": "a"}],
        "annotations": [
            {
                "image_id": 1,
                "category_id": 1,
                "bbox": [0, 0, 4, 2],
                "iscrowd": 0,
                "track_id": 1,
                "attributes": {},
            }
        ],
    }


def zipped(members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


@given(
    st.lists(st.lists(rows, max_size=4), max_size=3), st.lists(st.text(), min_size=2, max_size=2)
)
def test_what_is_written_is_read_back(tmp_path_factory, frames, classes):
    pictures = []
    for index, boxes in enumerate(frames):
        table = np.array(boxes, float).reshape(-1, 7)
        xyxy = np.hstack([table[:, :2], table[:, :2] + table[:, 2:4]])
        boxes = Boxes.of(xyxy, table[:, 4], track=table[:, 5], ignore=table[:, 6])
        pictures.append(Picture(f"{classes[0]}{index}", boxes, 64, 48, classes[1], index))
    path = tmp_path_factory.getbasetemp() / "round-trip.json"
    coco.write(path, Document(classes, pictures, "id"))
    read = coco.load(path)
    assert (read.classes, read.session) == (classes, "id")
    for before, after in zip(pictures, read.pictures, strict=True):
        assert (after.file_name, after.source) == (before.file_name, before.source)
        assert np.allclose(after.boxes.xyxy, before.boxes.xyxy, rtol=0, atol=1e-8)
        for column in ("label", "track", "ignore"):
            assert np.array_equal(getattr(after.boxes, column), getattr(before.boxes, column))


@given(st.data(), anything)
def test_any_value_anywhere_is_read_or_refused_but_never_crashes(data, value):
    file = sample()
    holder = data.draw(st.sampled_from([file, *(file[k][0] for k in file if k != "info")]))
    holder[data.draw(st.sampled_from(sorted(holder)))] = value
    try:
        (document,) = returns.parse(json.dumps(file).encode())
    except BadFile as error:
        assert str(error).endswith(".")
    else:
        assert all(np.isfinite(picture.boxes.xyxy).all() for picture in document.pictures)


@pytest.mark.parametrize("pack", [bytes, lambda content: zipped({"a.json": content})])
def test_a_file_cut_off_anywhere_is_refused(pack):
    content = pack(json.dumps(sample()).encode())
    for length in range(len(content)):
        with pytest.raises(BadFile):
            returns.parse(content[:length])


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_text_as_windows_saves_it(encoding):
    text = json.dumps(sample(), indent=1).replace("\n", "\r\n").replace('"a"', '"行人"')
    assert returns.parse(text.encode(encoding))[0].classes == ["行人"]


def test_a_box_turned_in_cvat_becomes_its_enclosing_box():
    file = sample()
    file["annotations"][0]["attributes"] = {"occluded": False, "rotation": 90.0}
    (picture,) = coco.read(json.dumps(file).encode()).pictures
    assert picture.boxes.xyxy[0] == pytest.approx([1, -1, 3, 3])


def test_input_past_a_limit_is_refused(monkeypatch, tmp_path):
    crowded = sample() | {"annotations": sample()["annotations"] * 2001}
    with pytest.raises(BadFile, match="limit is 2000"):
        returns.parse(json.dumps(crowded).encode())
    with pytest.raises(BadFile, match="nested too deeply"):
        returns.parse(b'{"a":' * 200_000)
    with pytest.raises(BadFile, match="64 MiB"):
        returns.parse(zipped({"a.json": b" " * (returns.MAX_LABEL_BYTES + 1)}))
    with (tmp_path / "huge.zip").open("wb") as file:
        file.truncate(returns.MAX_FILE_BYTES + 1)
    with pytest.raises(BadFile, match="1024 MiB"):
        returns.read_content(tmp_path / "huge.zip")


@pytest.mark.parametrize(
    "name",
    [
        "cvat/instances_default.trimmed.json",
        "datumaro/run_reindexed.json",
        "label_studio/run_result_plain.json",
        "roboflow/_annotations.coco.json",
        "via/run_coco.json",
        "x_anylabeling/run_coco_detection.json",
    ],
)
def test_coco_as_real_editors_write_it(shared, name):
    raw = json.loads((shared / "editors" / name).read_text())
    document = coco.load(shared / "editors" / name)
    assert len(document.pictures) == len(raw["images"])
    boxes = Boxes.concat(picture.boxes for picture in document.pictures)
    assert sorted(boxes.xyxy[:, 0]) == pytest.approx(
        sorted(b["bbox"][0] for b in raw["annotations"])
    )


@given(st.lists(st.text(max_size=8), min_size=1, max_size=5), st.integers(0, 10**7))
def test_every_clip_name_gives_tokens_that_are_found_again(stems, index):
    slugs = []
    for stem in [*stems, "cam", "left_cam", "CAM", "cam_f000001"]:
        slugs.append(clip_slug(stem, slugs))
    tokens = {frame_token(slug, index) for slug in slugs}
    assert len(tokens) == len(slugs)
    for token in tokens:
        for name in (f"{token}.jpg", f"C:\\x\\0b1e77aa__{token.upper()}.png", f"a/{token} (1).jpg"):
            assert find_token(name, tokens) == token


def test_a_token_is_not_found_inside_another_name():
    assert find_token("webcam_f000001.jpg", {"cam_f000001"}) is None
    assert find_token("cam_f0000012.jpg", {"cam_f000001"}) is None


def test_a_file_is_not_stable_until_its_writer_pauses(tmp_path, monkeypatch):
    path, pieces = tmp_path / "slow.json", [b"b", b"c"]
    path.write_bytes(b"a")

    def writer_goes_on(_seconds):
        if pieces:
            path.write_bytes(path.read_bytes() + pieces.pop(0))

    monkeypatch.setattr(stability, "SETTLE_SECONDS", 1000)
    monkeypatch.setattr(stability.time, "sleep", writer_goes_on)
    assert stability.wait_until_stable([path, tmp_path / "gone"])[path].size == 3
