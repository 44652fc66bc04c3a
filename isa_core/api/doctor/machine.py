"""Checks of the install, the device and the model. Each runs what it checks."""

import platform
import shutil
import tempfile
from collections.abc import Iterator
from importlib.metadata import version
from pathlib import Path

import numpy as np

from isa_core.api.doctor.findings import Finding, check
from isa_core.progress import Progress
from isa_core.settings import Settings


def check_machine(settings: Settings, progress: Progress) -> Iterator[Finding]:
    yield (install := check("install", _install))
    yield check("video", _video)
    if install.ok:
        yield (device := check("device", lambda: _device(settings.device)))
        if device.ok:
            yield check("model", lambda: _model(settings, progress))


def _install() -> str:
    import torch
    from torchvision.ops import nms  # it fails if it was built for another torch

    nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)
    versions = (f"{name} {version(name)}" for name in ("isa", "torch", "transformers"))
    return f"{', '.join(versions)}, Python {platform.python_version()}"


def _video() -> str:
    from isa_core.media.motion import measure_motion
    from isa_core.media.video import read_video, write_video

    with tempfile.TemporaryDirectory() as scratch:
        write_video(path := Path(scratch, "test.mp4"), np.zeros((2, 64, 64, 3), np.uint8), 25)
        measure_motion(*(image for _, image in read_video(path, [0, 1])))
    return f"PyAV {version('av')} and OpenCV write, read and compare frames"


def _device(name: str) -> str:
    import torch

    from isa_core.devices import choose_device, describe

    device = choose_device(name)
    torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(1, 3, 8, 8, device=device)).sum().backward()
    if name == "auto" and device.type == "cpu" and shutil.which("nvidia-smi"):
        return f"{describe(device)}. torch finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES"
    return describe(device)


def _model(settings: Settings, progress: Progress) -> str:
    from isa_core.engine.preflight import check_models

    return (
        f"{settings.model} runs, and knows {len(check_models(settings, progress).labels)} classes"
    )
