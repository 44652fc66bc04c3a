"""The default detector, with its real weights."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from benchmarks.stock import StockDetector
from exchange.boxes import Boxes
from exchange.formats import coco
from isa_core import Progress, Session, evaluate, simulate
from isa_core.demo.aquarium import CLASSES, make_aquarium
from isa_core.media.video import read_video
from isa_core.networks.loading import load_network
from isa_core.settings import DEFAULT_MODEL

pytestmark = pytest.mark.real_model


def test_it_gives_the_same_boxes_as_stock_transformers(shared):
    ((_, pixels),) = read_video(shared / "data" / "pets09" / "media" / "pets09.avi", {50})
    detector = load_network(DEFAULT_MODEL, torch.device("cpu"), Progress())
    look = detector.look(pixels)
    ours = Boxes.of(
        look.xyxy * [768, 576, 768, 576], look.probabilities.argmax(1), look.probabilities.max(1)
    )
    ours, stock = (
        ours[ours.score > 0.85].clipped(768, 576),
        StockDetector(DEFAULT_MODEL).detect(pixels),
    )
    assert len(stock) > 3 and list(ours.label) == list(stock.label)
    assert ours.xyxy == pytest.approx(stock.xyxy, abs=0.1)
    assert [tuple(f.shape) for f in look.features] == [
        (512, 72, 96),
        (1024, 36, 48),
        (2048, 18, 24),
    ]


def test_self_training_labels_real_people(shared, tmp_path):
    data, frames = shared / "data" / "stadtmitte", tmp_path / "stadtmitte.mp4"
    frames.mkdir()
    for index, pixels in read_video(data / "media" / "stadtmitte.mp4", set(range(130, 146))):
        Image.fromarray(pixels).save(frames / f"{index}.png")
    truth = coco.load(data / "truth.json")
    pictures = [replace(p, frame_index=p.frame_index - 130) for p in truth.pictures[130:146]]
    coco.write(tmp_path / "truth.json", replace(truth, pictures=pictures))
    session = Session.create(tmp_path / "s", [frames], ["person"])
    assert session.auto().round == 0
    session.export(tmp_path / "labels.json")
    assert evaluate(tmp_path / "labels.json", tmp_path / "truth.json").counts.f1 > 0.85
    assert list((session.path / "models").iterdir())


def test_it_learns_new_classes_from_a_few_frames(tmp_path):
    make_aquarium(tmp_path / "tank.mp4", tmp_path / "truth.json", 50)
    session = Session.create(tmp_path / "s", [tmp_path / "tank.mp4"], CLASSES)
    assert simulate(session, tmp_path / "truth.json").final.f1 > 0.85
