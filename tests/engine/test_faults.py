"""A fault of the machine is no damaged file, and an output that is no number is no empty frame."""

import errno
import os
import resource
import shutil
from contextlib import contextmanager

import numpy as np
import pytest
import torch

from isa_core import IsaError, Progress, Session
from isa_core.api.aquarium import CLASSES
from isa_core.detection.cache import read_projection
from isa_core.detection.detector import NotFinite
from isa_core.detection.detectors import inference, precision
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.loading import load_network
from isa_core.tracking import sam2, sam2_propagation
from isa_core.training.card import is_intact
from isa_core.training.finetune import load_state
from isa_core.training.head import Head
from tests.support import stills, tiny
from tests.support.helpers import BOX, answer_truthfully, drop, exported, snapshot
from tests.support.scenes import Scene

NO_MEMORY = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 20.00 MiB. GPU 0 has")
FAULTS = [
    (NO_MEMORY, "Out of memory"),
    (RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"), "Out of memory"),
    (MemoryError(), "Out of memory"),
    (RuntimeError("CUDA error: CUDA-capable device(s) is/are busy"), "The GPU failed"),
    (OSError(errno.EIO, os.strerror(errno.EIO)), "Input/output error"),
    (RuntimeError("something unforeseen"), "unforeseen"),
]
IMAGE = np.random.default_rng(0).integers(0, 255, (1, 96, 96, 3), np.uint8)


def raising(error):
    def fail(*_, **__):
        raise error

    return fail


@pytest.fixture(scope="module")
def tuned_template(tmp_path_factory, tiny_model):
    folder = tmp_path_factory.mktemp("tuned")
    stills.make_stills(folder / "stills", 3)
    settings = {"model": tiny_model, "train": "full", "max_side": 64, "order": "original"}
    settings |= {"batch_size": 1, "training": {"steps": 10, "batch": 1}}
    session = Session.create(folder / "s", folder / "stills", stills.CLASSES, **settings)
    for frame in range(2):
        session.step()
        drop(session, {frame: [BOX]})
    return session.path


@pytest.mark.parametrize(("fault", "cause"), FAULTS, ids=lambda value: str(value)[:12])
@pytest.mark.slow
def test_a_passing_fault_keeps_the_fine_tuned_model(
    tuned_template, tmp_path, monkeypatch, fault, cause
):
    session = Session(shutil.copytree(tuned_template, tmp_path / "s"))
    models, real, faults = snapshot(session.path / "models"), Network.__init__, [fault]
    monkeypatch.setattr(
        Network, "__init__", lambda *a: raising(faults.pop())() if faults else real(*a)
    )
    with pytest.raises(IsaError, match=cause):
        session.step()
    assert models and snapshot(session.path / "models") == models
    assert session.step().round == 3


@pytest.mark.parametrize("where", ["isa_core.training.heads.Head.of", "torch.Tensor.backward"])
def test_after_too_little_memory_the_heads_go_on_as_if_nothing_had_happened(
    later, footage, tmp_path, monkeypatch, where
):
    answer_truthfully(later, footage)
    spared = Session(shutil.copytree(later.path, tmp_path / "spared" / "s"))
    with monkeypatch.context() as patch, pytest.raises(IsaError, match=r"Out of memory \(CUDA"):
        patch.setattr(where, raising(NO_MEMORY))
        later.step()
    assert later.step().round == spared.step().round == 3 and exported(later) == exported(spared)


def test_init_does_not_blame_the_model_for_a_full_gpu(footage, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(Network, "detect", raising(NO_MEMORY))
    with pytest.raises(IsaError, match=r"^Out of memory"):
        Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **quick)


@contextmanager
def no_more_files():
    usual = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (0, usual[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_NOFILE, usual)


def test_a_file_that_cannot_be_opened_is_not_taken_for_a_missing_one(later, tiny_model):
    (model,), (cache,) = (later.path / "models").glob("model-*"), (later.path / "cache").iterdir()
    file = model / "heads.safetensors"
    load_network(str(tiny_model), tiny.CPU, Progress())  # so that nothing is left to import
    for read in (
        lambda: read_projection(cache),
        lambda: is_intact(model),
        lambda: sam2_propagation._read(file),
        lambda: load_state(file, None, None),
        lambda: load_network(str(tiny_model), tiny.CPU, Progress()),
    ):
        with pytest.raises((OSError, IsaError), match="Too many open files"), no_more_files():
            read()


def test_a_model_folder_that_may_not_be_listed_is_not_damaged(later, monkeypatch):
    (model,) = (later.path / "models").glob("model-*")
    for name in ("listdir", "scandir"):
        monkeypatch.setattr(os, name, raising(PermissionError(errno.EACCES, "Permission denied")))
    with pytest.raises(PermissionError):
        is_intact(model)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
@pytest.mark.parametrize("part", ["xyxy", "probabilities", "features"])
@pytest.mark.parametrize("sound_embeddings", [0, 8], ids=["sampling", "scanning"])
def test_no_frame_is_cached_from_an_output_that_is_not_a_number(
    session, monkeypatch, part, bad, sound_embeddings
):
    real, embeddings = inference.OptimisedDetector.forward, iter(range(10**6))

    def forward(detector, images):
        (found,), features = seen = real(detector, images)
        if next(embeddings) >= sound_embeddings:
            if part == "features":
                return seen._replace(features=[grid * bad for grid in features])
            getattr(found, part)[0] = bad
        return seen

    shutil.rmtree(session.path / "cache")
    monkeypatch.setattr(inference.OptimisedDetector, "forward", forward)
    with pytest.raises(IsaError, match=r"tank\.mp4: the detector's output near frame \d+ is not a"):
        session.auto()
    files = [path.name for path in session.path.glob("cache/**/*.*")]
    assert files == ["projection.safetensors"] * bool(sound_embeddings)


@pytest.mark.parametrize("bad", [np.nan, -np.inf])
@pytest.mark.parametrize(
    ("kind", "weights"),
    [
        ("detr", "class_labels_classifier.bias"),
        ("conditional_detr", "class_labels_classifier.bias"),
        ("faster_rcnn", "rpn.head.cls_logits.bias"),
        ("faster_rcnn", "roi_heads.box_predictor.cls_score.bias"),
        ("ssdlite", "head.classification_head.module_list.0.1.bias"),
    ],
)
def test_no_architecture_hides_such_a_score_behind_its_thresholds(kind, weights, bad, tmp_path):
    network = load_network(str(tiny.save_tiny(kind, tmp_path)), tiny.CPU, Progress())
    network.module.get_parameter(weights).data[:] = bad
    with pytest.raises(NotFinite):
        network.detect(IMAGE)


def test_a_head_whose_output_is_not_a_number_finds_no_empty_frame():
    head, scan = Head([32, 32, 32], 1).eval(), Scene(1).stabilised[0].features
    head.blocks[1].running_var[:] = -1
    with pytest.raises(NotFinite):
        head.detect([scan])


def overflow_in_half(part, when=lambda: True):
    def overflow(_part, _inputs, output):
        return output * torch.inf if torch.is_autocast_enabled("cpu") and when() else output

    last = [layer for layer in part.modules() if isinstance(layer, torch.nn.Conv2d)][-1]
    last.register_forward_hook(overflow)


def test_a_frame_that_overflows_half_precision_is_seen_in_full(tiny_model, monkeypatch):
    for module in (precision, inference):
        monkeypatch.setattr(module, "half_precision", lambda _: torch.half)
    network = load_network(str(tiny_model), tiny.CPU, Progress())
    (exact,) = network.detect(IMAGE)
    detector = inference.OptimisedDetector(network)
    overflow_in_half(network.backbone)
    (found,), features = detector.forward(IMAGE)
    assert found.xyxy == pytest.approx(exact.xyxy, abs=0.01) and features[0].isfinite().all()


def test_sam2_goes_on_in_full_precision_and_never_takes_nan_for_no_object(tmp_path, monkeypatch):
    sam = sam2.Sam2(str(tiny.save_tiny_sam(tmp_path)), tiny.CPU, Progress())
    box, encoder = np.array([[0.2, 0.2, 0.6, 0.6]]), sam._model.vision_encoder.backbone
    monkeypatch.setattr(sam2, "half_precision", lambda _: torch.bfloat16)
    frames = iter(range(10))
    overflow_in_half(encoder, lambda: next(frames) > 0)
    assert len(list(sam.follow([IMAGE[0]] * 3, box))) == 3 and next(frames) == 2
    next(encoder.parameters()).data[:] = np.nan
    with pytest.raises(IsaError, match="the tracker's output is not a number"):
        list(sam.follow([IMAGE[0]] * 3, box))
