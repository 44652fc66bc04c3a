"""Finding a model's files, in a local folder or on the Hugging Face hub."""

import json
from collections.abc import Sequence
from pathlib import Path

import httpx2
from huggingface_hub import (
    get_hf_file_metadata,
    hf_hub_download,
    hf_hub_url,
    try_to_load_from_cache,
)
from huggingface_hub.errors import (
    HfHubHTTPError,
    HFValidationError,
    LocalEntryNotFoundError,
    OfflineModeIsEnabled,
)

from exchange.errors import IsaError
from isa_core.detection.detectors.names import BUILT_IN
from isa_core.progress import Progress

# Fetched by name, so that neither pickles nor code are ever downloaded.
_FILES = ("config.json", "preprocessor_config.json", "model.safetensors")
_PATIENCE_SECONDS = 120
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
    folder = _folder_of(model, files, progress, remedy)
    for name in files:
        check_readable(folder / name)
    return folder


def check_readable(path: Path) -> None:
    """safetensors reports any file that it cannot open as missing."""
    with path.open("rb") as file:
        file.read(1)


def _folder_of(model: str, files: Sequence[str], progress: Progress, remedy: str) -> Path:
    if Path(model).is_dir():
        if missing := [name for name in files if not (Path(model) / name).is_file()]:
            raise IsaError(f"{model}: this folder has no {missing[0]}. {remedy}")
        return Path(model)
    try:
        cached = [try_to_load_from_cache(model, name) for name in files]
        folders = {Path(path).parent if isinstance(path, str) else None for path in cached}
        if len(folders) == 1 and (folder := folders.pop()):
            return folder
        # One question first: a download would retry a dead network for half a minute.
        get_hf_file_metadata(hf_hub_url(model, files[-1]), timeout=_PATIENCE_SECONDS)
        progress.say(f"Fetching {model} from the Hugging Face hub.")
        return [Path(hf_hub_download(model, name)) for name in files][-1].parent
    except HFValidationError as error:
        raise IsaError(f"{model}: neither a file, a folder nor a hub name. {remedy}") from error
    except (
        HfHubHTTPError,
        LocalEntryNotFoundError,
        OfflineModeIsEnabled,
        httpx2.HTTPError,
    ) as error:
        raise _explain(model, error, remedy) from error


def label_names(model: str) -> list[str] | None:
    """The detector's classes, without loading it. None if its config cannot be had just now."""
    if model in BUILT_IN or Path(model).is_file():
        return None
    try:
        local = (
            Path(model, _FILES[0])
            if Path(model).is_dir()
            else try_to_load_from_cache(model, _FILES[0])
        )
        if not isinstance(local, str | Path):
            get_hf_file_metadata(hf_hub_url(model, _FILES[0]), timeout=5)
            local = hf_hub_download(model, _FILES[0])
        return list(map(str, json.loads(Path(local).read_bytes())["id2label"].values()))
    except (OSError, ValueError, LookupError, TypeError, AttributeError, httpx2.HTTPError):
        return None


def _explain(model: str, error: BaseException, remedy: str) -> IsaError:
    # The hub client reports a refusal, like a dead network, as "not in the local cache".
    answer = error if isinstance(error, HfHubHTTPError) else error.__cause__
    if isinstance(answer, HfHubHTTPError) and answer.response.status_code in (401, 403, 404):
        return IsaError(
            f"{model}: the hub has no such model with safetensors weights, or it is private "
            f"(HTTP {answer.response.status_code}). {remedy}"
        )
    return IsaError(
        f"{model}: not downloaded yet, and the Hugging Face hub cannot be reached. Check the "
        "network (and HF_HUB_OFFLINE), or copy the model here and name its folder instead."
    )
