"""A saved model's folder: `isa-model.json`, and the checksum that its name ends in."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Self

from pydantic import BaseModel, Field, ValidationError, model_validator
from safetensors import SafetensorError

from exchange.errors import IsaError
from isa_core.detection.detectors.names import CARD

FORMAT = 2


class _Versioned(BaseModel):
    format: int = FORMAT


class Card(_Versioned):
    classes: list[str] = Field(min_length=1)
    max_side: int = Field(ge=64, le=8192)
    tiles: int = Field(default=1, ge=1, le=8)
    trust: list[Annotated[float, Field(ge=0, le=1)]]
    """For each class, the detector's weight in the ensemble."""
    thresholds: list[Annotated[float, Field(gt=0, lt=1)]]
    merit: list[Annotated[float, Field(ge=0, le=1)]]
    """For each class, the detector's F1 on the reviewed frames."""

    @model_validator(mode="after")
    def _has_one_value_per_class(self) -> Self:
        if not len(self.classes) == len(self.trust) == len(self.thresholds) == len(self.merit):
            raise ValueError("classes, trust, thresholds and merit differ in length")
        return self

    def write(self, folder: Path) -> None:
        (folder / CARD).write_text(self.model_dump_json(indent=2), encoding="utf-8")


def read_card(folder: Path) -> Card:
    path = folder / CARD
    try:
        text = path.read_text(encoding="utf-8-sig")
        if _Versioned.model_validate_json(text).format > FORMAT:
            raise IsaError(f"{path}: a newer isa wrote this model. Upgrade isa to use it.")
        return Card.model_validate_json(text)
    except UnicodeDecodeError as error:
        raise IsaError(f"{path}: not UTF-8. Save it as that, or export it again.") from error
    except ValidationError as error:
        first = error.errors()[0]
        cause = " ".join([*map(str, first["loc"]), first["msg"]])
        raise IsaError(f"{path}: {cause}. Correct it, or export the model again.") from error


def folder_checksum(folder: Path) -> str:
    digest = hashlib.sha256()
    for path in sorted(_files(folder)):
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()[:10]


def is_intact(folder: Path) -> bool:
    """False only if its files are gone or have changed. One that cannot be read is an error."""
    try:
        return folder.name.endswith(folder_checksum(folder))
    except (FileNotFoundError, NotADirectoryError):
        return False


def _files(folder: Path) -> Iterator[Path]:
    """Not `rglob`, which treats a folder that may not be listed as empty."""
    for path in folder.iterdir():
        if path.is_dir():
            yield from _files(path)
        elif path.is_file() and not path.name.startswith("."):
            yield path


@contextmanager
def saving(folder: Path) -> Iterator[None]:
    """Reports a full disk, for which safetensors raises no `OSError`."""
    try:
        yield
    except SafetensorError as error:
        raise IsaError(
            f"{folder}: the model cannot be written ({error}). Check the free disk space, and "
            "run this again. No correction is lost."
        ) from error
