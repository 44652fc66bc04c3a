"""From what `--model` names to a detector that is known to run."""

import json
from contextlib import AbstractContextManager
from pathlib import Path
from urllib.error import URLError

import torch
from safetensors import safe_open
from safetensors.torch import load_file

from exchange.errors import IsaError
from isa_core.detection.detectors import download
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.names import FASTER_RCNN, LE_DETECTOR, SSD_LITE, detector_of
from isa_core.detection.detectors.pth import read_pth
from isa_core.faults import file_faults
from isa_core.progress import Progress

_LE_BACKBONE = "timm/resnet50.a1_in1k"
_WEIGHTS = "weights.safetensors"
_DEFAULT_EPSILON = 1e-5


def load_network(model: str, device: torch.device, progress: Progress) -> Network:
    with detector_faults(model):
        return _load(detector_of(model), device, progress)


def detector_faults(model: str) -> AbstractContextManager[None]:
    return file_faults(
        lambda cause: f"{model}: cannot be used as a detector ({cause}). {download.REMEDY}"
    )


def _load(model: str, device: torch.device, progress: Progress) -> Network:
    # Each of the two libraries takes seconds to import.
    if model == LE_DETECTOR:
        from isa_core.detection.detectors.torchvision import LeDetector

        folder = download.fetch(_LE_BACKBONE, ["model.safetensors"], progress)
        return LeDetector.untrained(load_file(folder / "model.safetensors"), device)
    if model in (FASTER_RCNN, SSD_LITE):
        return _from_file(_download_weights(model, progress), device)
    for path in (Path(model), Path(model, _WEIGHTS)):
        if path.is_file():
            return _from_file(path, device)
    folder = download.locate(model, progress)
    from isa_core.detection.detectors.huggingface import HubDetector

    return HubDetector.load(folder, device)


def _from_file(path: Path, device: torch.device) -> Network:
    from isa_core.detection.detectors.torchvision import VisionDetector

    download.check_readable(path)
    labels = None
    if path.suffix.lower() == ".safetensors":
        with safe_open(path, "pt") as file:
            labels = json.loads((file.metadata() or {}).get("labels", "null"))
        state = load_file(path)
    else:
        state = read_pth(path)
    if path.name == Path(_url(FASTER_RCNN)).name:  # it was trained with an epsilon of 0
        state |= {k: v - _DEFAULT_EPSILON for k, v in state.items() if k.endswith("running_var")}
    return VisionDetector.of(state, labels, device)


def _url(model: str) -> str:
    from torchvision.models import get_model_weights

    return get_model_weights(model).DEFAULT.url


def _download_weights(model: str, progress: Progress) -> Path:
    """In torch's own cache, so that torchvision and isa share one download."""
    url = _url(model)
    path = Path(torch.hub.get_dir(), "checkpoints", Path(url).name)
    if not path.exists():
        progress.say(f"Fetching {url}.")
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            digest = path.stem.rpartition("-")[2]
            torch.hub.download_url_to_file(url, str(path), digest, progress=False)
        except (URLError, RuntimeError) as error:
            raise IsaError(
                f"{model}: its weights cannot be fetched ({error}). Check the network, or copy "
                f"{url} here and give the file to --model."
            ) from error
    return path
