"""Exports, as the tools that people load them with see them."""

import re

import numpy as np
import pytest

from tests.support.staging import FISH, shapes


@pytest.mark.parametrize(
    ("format", "known_as"),
    [
        ("coco", "coco_instances"),
        ("yolo", "yolo"),
        ("voc", "voc"),
        ("mot", "mot_seq"),
        ("cvat", "cvat"),
    ],
)
def test_datumaro_finds_the_same_boxes_and_the_images(later, drive, tmp_path, format, known_as):
    labels = later.export(tmp_path / "set", format, images=True)
    source = tmp_path / "set" / ("tank" if format in ("mot", "cvat") else "")
    items = drive("datumaro", source, known_as)
    found = {int(re.search(r"\d+$", item["id"])[0]) - (format == "mot"): item for item in items}
    assert len(found) == 60 and all(item["image"] for item in items)
    pairs = set()
    for image in labels.pictures:
        item = found[image.frame_index]
        ours, theirs = shapes(image, labels.classes), sorted(item["boxes"])
        assert [box[0] for box in ours] == [box[0] for box in theirs]
        assert np.allclose([box[1:] for box in ours], [box[1:] for box in theirs], atol=0.011)
        for (_, *corners), track in zip(item["boxes"], item["tracks"], strict=True):
            row = np.abs(image.boxes.xyxy - corners).sum(axis=1).argmin()
            pairs.add((image.boxes.track[row], track))
    if format in ("mot", "cvat"):
        assert len(pairs) == len({own for own, _ in pairs}) == len({its for _, its in pairs}) > 1


@pytest.mark.parametrize(("format", "known_as"), [("coco", "coco"), ("voc", "voc")])
def test_datumaro_finds_the_split(later, drive, tmp_path, format, known_as):
    later.export(tmp_path / "set", format, val=0.25)
    subsets = [item["subset"] for item in drive("datumaro", tmp_path / "set", known_as)]
    assert (subsets.count("train"), subsets.count("val")) == (39, 15)


def test_trackeval_scores_a_mot_export(staged, drive, tmp_path):
    """MOTChallenge scores the first class alone, which it takes for pedestrians."""
    staged({0: [FISH, ("fish", 0, 0, 9, 9)], 1: [FISH], 59: [FISH]}).export(tmp_path / "set", "mot")
    assert drive("trackeval", tmp_path / "set", "tank") == {"GT_Dets": 4, "GT_IDs": 2, "HOTA": 1}


@pytest.mark.parametrize("frames", [[20, 21, 22], [0, 30, 59]])
def test_datumaro_sees_only_the_frames_of_a_partial_cvat_export(staged, drive, tmp_path, frames):
    session = staged({frame: [FISH] for frame in frames})
    for frame in frames:
        session.decide.accept(f"tank_f{frame:06d}")
    session.export(tmp_path / "set", "cvat", images=True, reviewed_only=True)
    items = drive("datumaro", tmp_path / "set/tank", "cvat")
    assert sorted(item["id"] for item in items) == [f"frame_{frame:06d}" for frame in frames]
    assert all(item["image"] and len(item["boxes"]) == 1 for item in items)
    assert len({int(track) for item in items for track in item["tracks"]}) == 1
