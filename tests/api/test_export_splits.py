"""Validation splits: no neighbours on both sides, and each class on both."""

import json
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isa_core.api.export.split import split
from isa_core.media.clip import Clip, Frame, FrameKey
from tests.support.staging import FISH, TURTLE, stage


def clips_of(lengths, kind="video"):
    return [
        Clip(n, str(n), str(n), Path(), kind, (Frame(8, 8),) * size)
        for n, size in enumerate(lengths)
    ]


@given(st.lists(st.integers(1, 400), min_size=1, max_size=8), st.floats(0.01, 0.99))
def test_a_split_never_puts_neighbours_on_both_sides(lengths, share):
    for (a, first), (b, second) in pairwise(sorted(split(clips_of(lengths), share).items())):
        if a.clip == b.clip and first != second:
            assert b.position - a.position > max(1, min(30, lengths[a.clip] // 10))


@pytest.mark.parametrize(
    ("lengths", "kind", "val", "lost"),
    [([100] * 10, "video", 200, 0), ([1000, 100], "video", 220, 40), ([50], "images", 10, 0)],
)
def test_a_split_has_the_share_that_was_asked_for(lengths, kind, val, lost):
    sides = list(split(clips_of(lengths, kind), 0.2).values())
    assert (sides.count("val"), sum(lengths) - len(sides)) == (val, lost)


def labelled(frames, clip=0):
    return {FrameKey(clip, at): np.array(list(classes), int) for at, classes in frames.items()}


def classes_on(side, sides, labels):
    return {label for key, own in sides.items() if own == side for label in labels[key].tolist()}


@given(
    st.dictionaries(st.integers(0, 59), st.sets(st.integers(0, 3)), min_size=2, max_size=6),
    st.sampled_from(["video", "images"]),
    st.sampled_from([0.1, 0.2, 0.5, 0.8]),
)
def test_each_class_is_on_both_sides_whenever_any_split_has_that(frames, kind, share):
    labels, gap = labelled(frames), 6 if kind == "video" else 0
    every = set().union(*frames.values())

    def is_sound(sides):
        cuts = (
            b[0].position - a[0].position
            for a, b in pairwise(sorted(sides.items()))
            if a[1] != b[1]
        )
        return all(cut > gap for cut in cuts)

    def is_whole(sides):
        both = all(classes_on(side, sides, labels) == every for side in ("train", "val"))
        return both and set(sides.values()) == {"train", "val"}

    options = product(("train", "val", None), repeat=len(labels))
    tried = ({k: s for k, s in zip(labels, option, strict=True) if s} for option in options)
    sides = split(clips_of([60], kind), share, labels)
    assert is_sound(sides)
    assert is_whole(sides) == any(is_sound(other) and is_whole(other) for other in tried)


def test_a_class_that_comes_late_is_mostly_trained_on_and_the_share_is_kept():
    labels = labelled({at: [0, 1] if at >= 900 else [0] for at in range(1000)})
    sides = split(clips_of([1000]), 0.2, labels)
    late = [sides.get(FrameKey(0, at)) for at in range(900, 1000)]
    assert late.count("train") > late.count("val") > 0
    assert 180 <= list(sides.values()).count("val") <= 220 and len(sides) >= 900


def test_a_class_that_cannot_be_on_both_sides_is_trained_on():
    labels = labelled({at: [0, 1] if at >= 95 else [0] for at in range(100)})
    sides = split(clips_of([100]), 0.2, labels)
    assert (classes_on("train", sides, labels), classes_on("val", sides, labels)) == ({0, 1}, {0})
    assert list(sides.values()).count("val") == 20


def test_clips_of_one_class_each_are_cut():
    labels = {
        k: v for n in range(5) for k, v in labelled(dict.fromkeys(range(100), (n,)), n).items()
    }
    sides = split(clips_of([100] * 5), 0.2, labels)
    assert classes_on("train", sides, labels) == classes_on("val", sides, labels) == set(range(5))
    assert 90 <= list(sides.values()).count("val") <= 110


def test_the_share_is_of_the_frames_that_are_labelled():
    sides = split(clips_of([5000]), 0.2, labelled(dict.fromkeys(range(500), (0,))))
    assert list(sides.values()).count("val") == 100


def test_the_printed_counts_are_those_of_the_files(staged, isa, tmp_path):
    session = staged({at: [FISH, TURTLE] if at >= 50 else [FISH] for at in range(60)})
    output = isa("export", session.path, "-o", tmp_path / "set", "--val", "20%").stderr
    train, val = (
        json.loads((tmp_path / f"set/annotations/instances_{side}.json").read_text())
        for side in ("train", "val")
    )
    for number, name in enumerate(("fish", "turtle"), 1):
        a, b = (sum(box["category_id"] == number for box in d["annotations"]) for d in (train, val))
        assert a > 1 and b and f"{name}: {a} boxes in train, {b} in val" in output
    boxes, frames = (len(train[key]) + len(val[key]) for key in ("annotations", "images"))
    assert f"Wrote {boxes} boxes on {frames} frames" in output


def test_kittis_cyclists_are_on_both_sides(shared, tmp_path):
    kitti, classes = shared / "data/kitti", ("car", "pedestrian", "cyclist")
    session = stage(tmp_path / "s", list((kitti / "media").iterdir()), None, classes)
    session.import_labels(kitti / "truth.json", reviewed=True, empty="confirm")
    session.export(tmp_path / "set", "yolo", val=0.2)
    for side in ("train", "val"):
        texts = (path.read_text() for path in (tmp_path / "set/labels" / side).iterdir())
        assert {row[0] for text in texts for row in text.splitlines()} == set("012")
