"""`examine`, and its checks of the install, the device and the model."""

import platform
import shutil
import tempfile
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from os import PathLike
from pathlib import Path

import numpy as np

from exchange.errors import IsaError, explain
from exchange.words import counted
from isa_core.progress import Progress
from isa_core.settings import Settings, make_settings, read_settings
from isa_core.store.workspace import SETTINGS, check_is_session


@dataclass(frozen=True)
class Finding:
    name: str
    ok: bool
    message: str
    """What was found, and the remedy if the check failed."""


def check(name: str, probe: Callable[[], str]) -> Finding:
    """`probe` returns what it found, or raises."""
    try:
        return Finding(name, True, probe())
    except (IsaError, OSError) as error:
        return Finding(name, False, explain(error))
    except Exception as error:  # a broken install or driver can fail in any way at all
        remedy = "Install isa again, in a new environment."
        return Finding(name, False, f"{type(error).__name__}: {error}. {remedy}")


def examine(
    session: str | PathLike[str] | None = None,
    *,
    rebuild: bool = False,
    progress: Progress | None = None,
    **settings: str,
) -> Iterator[Finding]:
    """Checks the session if there is one, and then this machine. `settings` override isa.toml.

    With `rebuild`, a damaged database or journal is first rebuilt from the other.
    """
    from isa_core.api.doctor import rebuilding  # psutil is slow to import
    from isa_core.api.doctor.session import check_session

    progress, chosen = progress or Progress(), make_settings(settings)
    if session is not None:
        check_is_session(root := Path(session))
        if rebuild:
            progress.say(rebuilding.rebuild(root))
        yield from check_session(root, progress)

        def read() -> str:
            nonlocal chosen
            chosen = read_settings(root / SETTINGS, settings)
            return f"{SETTINGS} is valid"

        yield (found := check("settings", read))
        if not found.ok:
            return
    yield (install := check("install", _install))
    yield check("video", _video)
    if install.ok:
        yield (device := check("device", lambda: _device(chosen.device)))
        if device.ok:
            yield check("model", lambda: _model(chosen, progress))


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

    passed_over: list[str] = []
    device = choose_device(name, passed_over.append)
    torch.nn.Conv2d(3, 8, 3).to(device)(torch.ones(1, 3, 8, 8, device=device)).sum().backward()
    if passed_over:
        return " ".join([f"{describe(device)}.", *passed_over])
    if name == "auto" and device.type == "cpu" and shutil.which("nvidia-smi"):
        return f"{describe(device)}. torch finds no GPU: check nvidia-smi and CUDA_VISIBLE_DEVICES"
    return describe(device)


def _model(settings: Settings, progress: Progress) -> str:
    from isa_core.engine.preflight import check_models

    labels = check_models(settings, progress).labels
    return f"{settings.model} runs, and knows {counted(len(labels), 'class')}"
