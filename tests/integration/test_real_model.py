"""The default detector, with its real weights."""

from dataclasses import replace

import pytest
import torch
from PIL import Image

from benchmarks.stock import StockDetector
from exchange.boxes import Boxes
from exchange.formats import coco
from isa_core import Progress, Session, evaluate, predict, simulate
from isa_core.api.aquarium import CLASSES, make_aquarium
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.loading import load_network
from isa_core.media.video import read_video
from isa_core.settings import DEFAULT_MODEL

pytestmark = [pytest.mark.real_model, pytest.mark.slow]


def test_it_gives_the_same_boxes_as_stock_transformers(shared):
    ((_, pixels),) = read_video(shared / "data" / "pets09" / "media" / "pets09.avi", {50})
    detector = load_network(DEFAULT_MODEL, torch.device("cpu"), Progress())
    (forward,), features = detector.forward(pixels[None])
    ours = Boxes.of(
        forward.xyxy * [768, 576, 768, 576],
        forward.probabilities.argmax(1),
        forward.probabilities.max(1),
    )
    ours, stock = (
        ours[ours.score > 0.85].clipped(768, 576),
        StockDetector(DEFAULT_MODEL).detect(pixels),
    )
    assert len(stock) > 3 and list(ours.label) == list(stock.label)
    assert ours.xyxy == pytest.approx(stock.xyxy, abs=0.1)
    (quick,), _ = OptimisedDetector(detector).forward(pixels[None])
    sure = forward.probabilities.max(1) > 0.85
    assert quick.xyxy[sure] == pytest.approx(forward.xyxy[sure], abs=1 / 768)
    assert quick.probabilities[sure] == pytest.approx(forward.probabilities[sure], abs=0.03)
    assert [tuple(f.shape[1:]) for f in features] == [
        (512, 72, 96),
        (1024, 36, 48),
        (2048, 18, 24),
    ]


def excerpt(data, start, stop, folder):
    """A stretch of a set's video as a folder of frames, and its truth."""
    (video,) = (data / "media").iterdir()
    (frames := folder / video.name).mkdir()
    for index, pixels in read_video(video, set(range(start, stop))):
        Image.fromarray(pixels).save(frames / f"{index}.png")
    truth = coco.load(data / "truth.json")
    images = [replace(p, frame_index=p.frame_index - start) for p in truth.pictures[start:stop]]
    coco.write(path := folder / f"{data.name}.json", replace(truth, pictures=images))
    return frames, path


def test_self_training_labels_real_people_and_does_no_harm_in_another_scene(shared, tmp_path):
    frames, truth = excerpt(shared / "data" / "stadtmitte", 130, 146, tmp_path)
    session = Session.create(tmp_path / "s", [frames], ["person"])
    assert session.auto().round == 0
    session.export(labels := tmp_path / "labels.json")
    assert evaluate(labels, truth).counts.f1 > 0.85
    session.export(tmp_path / "model", "model")
    frames, truth = excerpt(shared / "data" / "pets09", 0, 6, tmp_path)
    predict(tmp_path / "model", frames, labels := tmp_path / "predicted.json")
    assert evaluate(labels, truth).counts.f1 > 0.85


def test_it_learns_new_classes_from_a_few_frames(tmp_path):
    make_aquarium(tmp_path / "tank.mp4", tmp_path / "truth.json", 50)
    session = Session.create(tmp_path / "s", [tmp_path / "tank.mp4"], CLASSES)
    assert simulate(session, tmp_path / "truth.json").final.f1 > 0.85
