"""A trained model's folder, whose name ends in a digest of its files."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from safetensors import SafetensorError

from exchange.errors import IsaError


def seal(folder: Path) -> str:
    summary = hashlib.sha256()
    for path in sorted(_files(folder)):
        with path.open("rb") as file:
            summary.update(hashlib.file_digest(file, "sha256").digest())
    return summary.hexdigest()[:10]


def is_whole(folder: Path) -> bool:
    """False only if its files are gone or have changed. One that cannot be read is an error."""
    try:
        return folder.name.endswith(seal(folder))
    except (FileNotFoundError, NotADirectoryError):
        return False


def _files(folder: Path) -> Iterator[Path]:
    """`rglob` would take a folder that may not be listed for an empty one."""
    for path in folder.iterdir():
        if path.is_dir():
            yield from _files(path)
        elif path.is_file() and not path.name.startswith("."):
            yield path


@contextmanager
def saving(folder: Path) -> Iterator[None]:
    """safetensors has an error of its own for a full disk."""
    try:
        yield
    except SafetensorError as error:
        raise IsaError(
            f"{folder}: the model cannot be written ({error}). Check the free disk space, and "
            "run this again. No correction is lost."
        ) from error
