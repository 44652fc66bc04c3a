"""`--train full`."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from isa_core import IsaError, Progress, Session, predict, simulate
from isa_core.detection.class_names import to_classes
from isa_core.detection.detectors import precision
from isa_core.detection.detectors.base import LE_SGD
from isa_core.detection.detectors.loading import load_network
from isa_core.devices import seeded
from isa_core.geometry import iou
from isa_core.settings import TrainingSettings
from isa_core.training import finetune
from isa_core.training.augmentation import Sample, augmented, make_sample
from isa_core.training.params import DEFAULTS
from isa_core.training.train_head import OneCycleAdamW
from tests.support import stills, tiny


def two_samples(side):
    """A disc and a block, as classes 2 and 3."""
    drawn = (stills.draw(np.random.default_rng(n), (side, side), [0.4 * side]) for n in range(20))
    samples = {b.label[0]: Sample(image, b.but(label=b.label + 2)) for image, b in drawn}
    return [samples[0], samples[1]]


def with_new_classes(kind, folder, samples):
    tiny.save_tiny(kind, folder, np.stack([sample.image for sample in samples]))
    network = load_network(str(folder), tiny.CPU, Progress())
    return network.with_labels([*tiny.LABELS, *stills.CLASSES])


def tune(network, samples, state, progress=None, **settings):
    settings = {"steps": 10, "batch": 2, "learning_rate": 1e-3} | settings
    job = finetune.FineTuneJob(network, TrainingSettings(**settings), samples, 0, 1, state)
    finetune.FineTuner(job, progress or Progress()).run()
    return torch.cat([weights.flatten() for weights in network.module.parameters()])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "side", "steps", "rate"),
    [
        ("detr", 64, 400, 2e-3),
        ("rt_detr_v2", 96, 120, 2e-3),
        ("d_fine", 96, 120, 2e-3),
        ("faster_rcnn", 64, 40, 1e-3),
        ("le", 64, 80, 3e-2),
        ("ssdlite", 64, 30, 3e-3),
    ],
)
def test_each_architecture_learns_new_classes(kind, side, steps, rate, tmp_path, monkeypatch):
    # From random weights, only overfitting is functional enough for a test.
    monkeypatch.setattr(finetune, "augmented", lambda sample, *_: sample)
    # So few steps from such weights must not depend on whether this CPU has bfloat16.
    monkeypatch.setattr(precision, "quick_precision", lambda _: torch.float32)
    samples = two_samples(side)
    if kind in ("rt_detr_v2", "d_fine"):  # they take twice as long to tell the two apart
        samples = [Sample(image, boxes.but(label=2)) for image, boxes in samples]
    network = with_new_classes(kind, tmp_path, samples)
    if kind == "ssdlite":
        network.module.transform.fixed_size = (side, side)
    elif kind in tiny.VISION:
        network.module.roi_heads.fg_bg_sampler.batch_size_per_image = 16
        network.module.rpn._pre_nms_top_n["training"] = 200
    tune(network, samples, tmp_path / "state", steps=steps, learning_rate=rate)
    for image, truth in samples:
        ((xyxy, scores),) = network.detect(image[None])
        found = to_classes(xyxy * side, scores, [[0], [1], [2], [3]])
        best = found[[found.score.argmax()]]
        assert best.label == truth.label and iou(best.xyxy, truth.xyxy) > 0.5


@pytest.mark.parametrize("kind", ["d_fine", "rt_detr_v2", "le", "ssdlite"])
def test_a_batch_without_objects_has_a_loss(kind, tmp_path):
    samples = two_samples(96)
    network = with_new_classes(kind, tmp_path, samples)
    network.begin_training()
    loss = network.loss(network.pixels(samples[0].image[None]), [Boxes.of()])
    assert loss.isfinite() and loss.requires_grad


@given(st.integers(0, 10_000))
def test_augmented_boxes_stay_on_their_objects(seed):
    image = np.zeros((90, 140, 3), np.uint8)
    image[20:50, 10:60, 0] = 255
    sample = Sample(image, Boxes.of([10, 20, 60, 50]))
    changed, boxes = augmented(sample, np.array([128, 96]), np.random.default_rng(seed))
    y, x = np.nonzero(changed[..., 0].astype(int) - changed[..., 2] > 100)
    assert changed.shape == (96, 128, 3)
    if len(boxes):
        assert boxes.xyxy[0] == pytest.approx([x.min(), y.min(), x.max() + 1, y.max() + 1], abs=1)
    else:
        assert len(x) < 0.45 * 1.3**2 * 1500


def test_an_ignore_region_is_painted_over_around_its_objects():
    boxes = Boxes.of([[0, 0, 8, 8], [2, 2, 4, 4]], ignore=[True, False])
    image, objects = make_sample(np.zeros((10, 10, 3), np.uint8), boxes)
    assert np.count_nonzero(image[..., 0]) == 60 and objects.xyxy.tolist() == [[2, 2, 4, 4]]


def test_the_schedule_of_le_et_al():
    rates = [LE_SGD.rate * LE_SGD.schedule(epoch / 25) for epoch in (0, 7.9, 8.1, 11.1, 16.1, 24.9)]
    assert rates == pytest.approx([2e-3, 2e-3, 2e-4, 2e-5, 2e-6, 2e-6])
    optimiser = LE_SGD.optimiser([torch.zeros(1, requires_grad=True)])
    assert (optimiser.defaults["momentum"], optimiser.defaults["weight_decay"]) == (0.9, 1e-4)


class Notes(Progress):
    def __init__(self, stop_after=None):
        self.said, self.steps, self._stop_after = [], 0, stop_after

    def say(self, message):
        self.said.append(message)

    def loss(self, value):
        if self.steps == self._stop_after:
            raise KeyboardInterrupt
        self.steps += 1


@pytest.mark.slow
def test_a_stopped_training_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "SAVE_SECONDS", 0)
    samples = two_samples(64)
    whole = tune(with_new_classes("detr", tmp_path, samples), samples, tmp_path / "whole")
    with pytest.raises(KeyboardInterrupt):
        tune(
            with_new_classes("detr", tmp_path, samples),
            samples,
            tmp_path / "state",
            Notes(stop_after=6),
        )
    resumed = tune(
        with_new_classes("detr", tmp_path, samples), samples, tmp_path / "state", notes := Notes()
    )
    assert notes.steps == 4 and torch.equal(resumed, whole)


@pytest.mark.slow
def test_when_memory_runs_out_the_batch_goes_through_in_parts(tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "_CPU_MICRO_BATCH", 8)
    samples, sizes, room = two_samples(64), [], 2
    network = with_new_classes("detr", tmp_path, samples)

    def loss(pixels, objects, real=network.loss):
        if len(pixels) > room:
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        sizes.append(len(pixels))
        return real(pixels, objects)

    network.loss = loss
    tune(network, samples, tmp_path / "a", notes := Notes(), batch=8)
    assert sizes == [2] * 40 and "2 images at a time" in notes.said[-1]
    room = 0
    with pytest.raises(IsaError, match=r"too little memory.*max_side"):
        tune(network, samples, tmp_path / "b")


@pytest.mark.slow
def test_a_training_that_diverges_says_so_and_keeps_nothing(tmp_path):
    samples = two_samples(64)
    network = with_new_classes("detr", tmp_path, samples)
    network.module.bbox_predictor.layers[0].bias.data[:] = np.nan
    with pytest.raises(IsaError, match=r"diverged.*learning_rate"):
        tune(network, samples, tmp_path / "state")
    assert not (tmp_path / "state").exists()


@pytest.mark.slow
def test_a_last_step_that_diverges_is_not_kept(tmp_path):
    samples = two_samples(64)
    network = with_new_classes("detr", tmp_path, samples)

    class Spoiling(Notes):
        def loss(self, value):
            super().loss(value)
            if self.steps == 10:
                network.module.class_labels_classifier.bias.data[:] = np.nan

    with pytest.raises(IsaError, match="diverged"):
        tune(network, samples, tmp_path / "state", Spoiling())
    assert not (tmp_path / "state").exists()


@pytest.mark.slow
def test_a_backbone_that_overflows_float16_is_trained_in_float32(tmp_path, monkeypatch):
    for module in (finetune, precision):
        monkeypatch.setattr(module, "half_precision", lambda _: torch.half)
    samples = two_samples(64)
    network = with_new_classes("detr", tmp_path, samples)
    first = next(layer for layer in network.backbone.modules() if type(layer) is torch.nn.Conv2d)
    first.register_forward_hook(lambda _layer, _inputs, output: output * 1e5 / 1e5)
    before = network.digest()
    assert tune(network, samples, tmp_path / "state").isfinite().all()
    assert network.digest() != before


@pytest.mark.parametrize("train", ["head", pytest.param("full", marks=pytest.mark.slow)])
def test_one_seed_gives_one_model_whatever_the_global_random_state(train, tmp_path):
    truth = stills.make_stills(tmp_path / "stills", 1)
    model = tiny.save_tiny("rt_detr_v2", tmp_path / "model")  # its loss draws noise
    settings = {"model": model, "train": train, "training": {"steps": 10, "batch": 1}}
    names = set()
    for seed in (1, 2):
        session = Session.create(
            tmp_path / f"{seed}", tmp_path / "stills", stills.CLASSES, **settings
        )
        session.import_labels(truth, reviewed=True)
        with seeded(seed):
            session.auto()
        names |= {path.name for path in (session.path / "models").glob("model-*")}
    assert len(names) == 1  # it ends in a digest of the weights


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["detr", "ssdlite"])
def test_a_session_trains_the_whole_detector_and_exports_it(kind, tmp_path):
    truth = stills.make_stills(tmp_path / "stills", 3)
    model = tiny.save_tiny(kind, tmp_path / "model")
    settings = {"model": model, "train": "full", "max_side": 96, "strategy": "iterative"}
    settings |= {"batch_size": 2 if kind == "detr" else 3, "training": {"steps": 10, "batch": 1}}
    session = Session.create(
        tmp_path / "s", tmp_path / "stills", [*stills.CLASSES, "car"], **settings
    )
    simulate(session, truth)
    (kept,) = (session.path / "models").iterdir()
    session.rename_class("disc", "ball & socket")
    session.export(tmp_path / "out", "model")
    base, tuned, exported = (
        load_network(str(path), tiny.CPU, Progress()) for path in (model, kept, tmp_path / "out")
    )
    assert exported.labels == ["", "car", "ball & socket", "block"]
    assert exported.digest() == tuned.digest()
    old, new = (list(network.backbone.parameters())[-1] for network in (base, tuned))
    assert not torch.equal(old, new) and torch.allclose(old, new, atol=1e-3)
    labels = predict(tmp_path / "out", tmp_path / "stills", tmp_path / "labels.json")
    assert labels.classes == ["ball & socket", "block", "car"] and len(labels.pictures) == 3


def test_the_heads_optimiser_is_torchs_adamw_in_one_cycle():
    ours, theirs = (torch.nn.Parameter(torch.linspace(-1, 1, 5)) for _ in range(2))
    functional, stock = (
        OneCycleAdamW([ours], 30, DEFAULTS.optimisation),
        torch.optim.AdamW([theirs], weight_decay=0.05, fused=True),
    )
    schedule = torch.optim.lr_scheduler.OneCycleLR(stock, 2e-3, 30, pct_start=0.15)
    for step in range(30):
        stock.zero_grad()
        for weights in (ours, theirs):
            (weights * step).sin().sum().backward()
        for part in (functional, stock, schedule):
            part.step()
    assert torch.equal(ours, theirs)
