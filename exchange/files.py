"""Atomic writes: neither a reader nor a crash ever sees half a file."""

import hashlib
import os
import uuid
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(path: Path, durable: bool = True) -> Iterator[Path]:
    """Yields a hidden path to write. It takes the place of `path` if the block succeeds.

    Unless it is `durable`, a power failure may damage it.
    """
    draft = path.with_name(f".{uuid.uuid4().hex}{path.suffix}")
    try:
        yield draft
        if durable:
            with draft.open("rb+") as written:
                os.fsync(written.fileno())
        draft.replace(path)
    except OSError as error:
        if error.errno and error.filename in (None, draft, str(draft)):
            error.filename = str(path)  # a full disk names no file
        raise
    finally:
        with suppress(OSError):
            draft.unlink()


def write_whole(path: Path, content: bytes) -> None:
    with replacing(path) as draft:
        draft.write_bytes(content)


def write_lines(path: Path, pieces: Iterable[str]) -> None:
    """Streams text, which brings its own line ends."""
    with replacing(path) as draft, draft.open("w", encoding="utf-8", newline="") as out:
        out.writelines(pieces)


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
