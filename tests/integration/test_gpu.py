"""The CUDA path: on fake cards, or with ISA_GPU set, on this machine's own."""

import os
from contextlib import nullcontext

import numpy as np
import pytest
import torch

from isa_core import IsaError, Progress, Session, examine, simulate
from isa_core.api.aquarium import CLASSES
from isa_core.detection.detectors.inference import OptimisedDetector
from isa_core.detection.detectors.loading import load_network
from isa_core.devices import choose_device
from isa_core.engine.reporting import Reporter, Stopped
from isa_core.tracking.sam2 import Sam2
from tests.support import stills, tiny
from tests.support.fake_cuda import fake_cuda
from tests.support.helpers import BOX, drop, set_setting

A100, V100 = (8, 0), (7, 0)
IS_REAL = bool(os.environ.get("ISA_GPU"))
ONES = np.full((2, 96, 96, 3), 100, np.uint8)


@pytest.fixture(params=[None] if IS_REAL else [A100, V100], ids=str)
def gpu(request):
    """The second card, where there are two: what is left to the default one goes astray."""
    with nullcontext() if IS_REAL else fake_cuda(request.param, request.param) as fake:
        yield f"cuda:{torch.cuda.device_count() - 1}"
    if fake:
        half = torch.bfloat16 if request.param == A100 else torch.half
        assert (1, half) in fake.convolutions and {card for card, _ in fake.convolutions} == {1}


@pytest.mark.slow
def test_a_session_on_video_learns(gpu, footage, quick, tmp_path):
    settings = quick | {
        "device": gpu,
        "budget": 4,
        "training": {"steps": 30, "self_training_iterations": 0},
    }
    session = Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **settings)
    assert simulate(session, footage / "truth.json").final.f1 > 0.8


@pytest.mark.slow
@pytest.mark.parametrize("train", ["head", "full"])
def test_a_session_on_images_ends_and_its_model_loads_on_a_cpu(gpu, quick, train, tmp_path):
    truth = stills.make_stills(tmp_path / "stills", 4)
    settings = quick | {"device": gpu, "train": train, "max_side": 96, "strategy": "iterative"}
    settings |= {"batch_size": 2, "training": {"steps": 10, "batch": 2}}
    session = Session.create(tmp_path / "s", tmp_path / "stills", stills.CLASSES, **settings)
    assert simulate(session, truth).final.f1 == 1
    session.export(tmp_path / "out", "model")
    assert load_network(str(tmp_path / "out"), tiny.CPU, Progress()).device == tiny.CPU


@pytest.mark.slow
def test_every_architecture_detects_as_on_a_cpu(gpu, tmp_path):
    for kind in ("detr", "rt_detr_v2", "yolos", "faster_rcnn"):
        folder = str(tiny.save_tiny(kind, tmp_path / kind))
        network = load_network(folder, choose_device(gpu), Progress())
        exact, half = network.forward(ONES), OptimisedDetector(network).forward(ONES)
        for a, b in zip(exact.features, half.features, strict=True):
            assert (a - b).norm() <= 0.05 * a.norm(), kind


def test_sam2_follows_a_box(gpu, tmp_path):
    sam = Sam2(str(tiny.save_tiny_sam(tmp_path)), choose_device(gpu), Progress())
    steps = list(sam.follow(ONES, np.array([[20.0, 20, 60, 60]])))
    assert [(xyxy.shape, scores.shape) for xyxy, scores in steps] == [((1, 4), (1,))] * 2


def test_the_fake_card_refuses_what_a_real_one_does():
    with fake_cuda(A100):
        here, there = torch.ones(2), torch.ones(2, device="cuda")
        for mistake in (lambda: here + there, there[:1].numpy, lambda: here[there > 0]):
            with pytest.raises((RuntimeError, TypeError)):
                mistake()
        assert (there.cpu() + here).tolist() == (there * here.sum()).tolist() == [2, 2]


def test_a_driver_that_is_too_old_is_named(quick, footage, tmp_path, monkeypatch):
    with fake_cuda(A100), monkeypatch.context() as patch:
        patch.setattr(torch.cuda, "is_available", lambda: False)
        assert choose_device("auto", (said := []).append) == tiny.CPU and "driver" in said[0]
        settings = quick | {"device": "cuda"}
        with pytest.raises(IsaError, match=r"^cuda:0 cannot be used.*driver.*nvidia-smi"):
            Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **settings)
        (found,) = (one for one in examine(model=quick["model"]) if one.name == "device")
        assert found.ok and "driver" in found.message


def test_a_card_that_torch_was_not_built_for_is_passed_over(monkeypatch):
    def conv2d(a, b, real=torch.conv2d):
        if a.device.index == 0:
            raise RuntimeError(
                "CUDA error: no kernel image is available for execution on the device"
            )
        return real(a, b)

    monkeypatch.setattr(torch, "conv2d", conv2d)
    with fake_cuda(V100, A100):
        assert str(choose_device("auto", (said := []).append)) == "cuda:1"
        assert torch.cuda.current_device() == 1 and "sm_70" in said[0] and "sm_75" in said[0]
        with pytest.raises(IsaError, match=r"^cuda:0 cannot be used.*sm_70"):
            choose_device("cuda:0")


def test_a_full_card_is_no_reason_to_use_the_cpu(monkeypatch):
    def conv2d(*_):
        raise torch.OutOfMemoryError("CUDA error: out of memory")

    monkeypatch.setattr(torch, "conv2d", conv2d)
    with fake_cuda(A100), pytest.raises(IsaError, match=r"^Out of memory"):
        choose_device("auto")


def test_a_waiting_engine_gives_its_spare_memory_back(session, monkeypatch):
    def idle(_reporter, _wait, seconds):
        if seconds:
            raise Stopped

    monkeypatch.setattr(Reporter, "idle", idle)
    set_setting(session, "device", "cuda")
    drop(session, {0: [BOX]})
    with fake_cuda(A100) as fake:
        list(session.watch())
    assert fake.released
