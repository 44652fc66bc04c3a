"""Finding a model's files, in a local folder or on the Hugging Face hub."""

import json
from collections.abc import Sequence
from pathlib import Path

import httpx2
import huggingface_hub as hub
from huggingface_hub import errors

from exchange.errors import IsaError
from isa_core.detection.detectors.names import BUILT_IN
from isa_core.progress import Progress

# Fetched by name, so that neither pickles nor code are ever downloaded.
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_TIMEOUT_SECONDS = 120
_HUB_ERRORS = (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.OfflineModeIsEnabled)
REMEDY = (
    "Give --model the hub name of an object detector, such as facebook/detr-resnet-50; a folder "
    f"that holds {', '.join(_FILES)}; an exported model; or one of {', '.join(BUILT_IN)}, by "
    "name or as a file of weights."
)


def locate(model: str, progress: Progress) -> Path:
    """The folder with a transformers detector's files."""
    return fetch(model, _FILES, progress)


def fetch(model: str, files: Sequence[str], progress: Progress, remedy: str = REMEDY) -> Path:
    """The folder with these files. A model that was downloaded once needs no network."""
    if not (folder := Path(model)).is_dir():
        folder = _from_hub(model, files, progress, remedy)
    elif missing := [name for name in files if not (folder / name).is_file()]:
        raise IsaError(f"{model}: this folder has no {missing[0]}. {remedy}")
    for name in files:
        check_readable(folder / name)
    return folder


def check_readable(path: Path) -> None:
    """safetensors reports any file that it cannot open as missing."""
    with path.open("rb") as file:
        file.read(1)


def _from_hub(model: str, files: Sequence[str], progress: Progress, remedy: str) -> Path:
    try:
        cached = [hub.try_to_load_from_cache(model, name) for name in files]
        folders = {Path(path).parent if isinstance(path, str) else None for path in cached}
        if len(folders) == 1 and (folder := folders.pop()):
            return folder
        # One request first: a download would retry a dead network for half a minute.
        hub.get_hf_file_metadata(hub.hf_hub_url(model, files[-1]), timeout=_TIMEOUT_SECONDS)
        progress.say(f"Fetching {model} from the Hugging Face hub.")
        return [Path(hub.hf_hub_download(model, name)) for name in files][-1].parent
    except errors.HFValidationError as error:
        raise IsaError(f"{model}: neither a file, a folder nor a hub name. {remedy}") from error
    except (*_HUB_ERRORS, httpx2.HTTPError) as error:
        raise _explain(model, error, remedy) from error


def label_names(model: str) -> list[str] | None:
    """The detector's classes, without loading it. None if its config is not available."""
    if model in BUILT_IN or Path(model).is_file():
        return None
    try:
        config, folder = _FILES[0], Path(model)
        local = folder / config if folder.is_dir() else hub.try_to_load_from_cache(model, config)
        if not isinstance(local, str | Path):
            hub.get_hf_file_metadata(hub.hf_hub_url(model, config), timeout=5)
            local = hub.hf_hub_download(model, config)
        return list(map(str, json.loads(Path(local).read_bytes())["id2label"].values()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, httpx2.HTTPError):
        return None


def _explain(model: str, error: BaseException, remedy: str) -> IsaError:
    # The hub client reports a refusal, like a dead network, as "not in the local cache".
    answer = error if isinstance(error, errors.HfHubHTTPError) else error.__cause__
    if isinstance(answer, errors.HfHubHTTPError) and answer.response.status_code in (401, 403, 404):
        return IsaError(
            f"{model}: the hub has no such model with safetensors weights, or it is private "
            f"(HTTP {answer.response.status_code}). {remedy}"
        )
    return IsaError(
        f"{model}: not downloaded yet, and the Hugging Face hub cannot be reached. Check the "
        "network (and HF_HUB_OFFLINE), or copy the model here and name its folder instead."
    )
