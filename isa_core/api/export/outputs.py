"""Checksums of what a session has written, so that it replaces only its own unchanged output.

They cover the content alone, so the session and its output may each be moved. A data set's folder
also has a hidden manifest, which lists the files of the export.
"""

import hashlib
import json
import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import chain, count, filterfalse
from pathlib import Path

from isa_core.store.workspace import user_state_folder

RECORD = "outputs.txt"
MANIFEST = ".isa-export"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        digest = hashlib.file_digest(file, "sha256")
        return f"{file.tell()}-{digest.hexdigest()}"


def unused_path(path: Path) -> Path:
    """`path`, or if that exists the first free one of NAME-2, NAME-3 and so on."""
    numbered = (path.with_stem(f"{path.stem}-{number}") for number in count(2))
    return next(filterfalse(os.path.lexists, chain([path], numbered)))


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


class Outputs:
    def __init__(self, owner: str, session: Path | None = None) -> None:
        """They are kept in the `session`, to move with it. They are also kept in the user's state
        folder, for `predict`, for a read-only session, and for a copy such as a backup."""
        self._records = [session / RECORD] if session else []
        self._records.append(user_state_folder() / "outputs" / f"{owner}.txt")

    def __contains__(self, path: Path) -> bool:
        if not is_plain_file(path):
            return False
        size, known = f"{path.stat().st_size}-", set[str]()
        for record in self._records:
            with suppress(OSError):
                known.update(record.read_text("ascii", "replace").split())
        # The size comes first, so that someone's long video is not read through.
        return any(entry.startswith(size) for entry in known) and checksum(path) in known

    def add(self, draft: Path) -> None:
        """If no record can be written, the export is still valid, but replacing it needs force."""
        line = f"\n{checksum(draft)}"  # a line that was cut off does not spoil the next
        for record in self._records:
            with suppress(OSError):
                record.parent.mkdir(parents=True, exist_ok=True)
                with record.open("a", encoding="ascii") as out:
                    out.write(line)


def write_manifest(draft: Path, names: Iterable[str]) -> None:
    sums = {name: checksum(draft / name) for name in names}
    (draft / MANIFEST).write_text(json.dumps(sums, indent=0), encoding="ascii")


def earlier_files(folder: Path, outputs: Outputs) -> dict[str, bool] | None:
    """The manifest's files that still exist, each with whether it is among `outputs` and unchanged.

    None if the resolved `folder` is no export. The first release listed names without checksums.
    """
    try:
        listed = json.loads((folder / MANIFEST).read_bytes())
        parents = {name: (folder / name).parent for name in listed}
    except (FileNotFoundError, ValueError, TypeError):
        return None
    sums = listed if folder / MANIFEST in outputs else {}

    @cache
    def is_inside(parent: Path) -> bool:
        return parent.is_relative_to(folder) and parent.resolve() == parent

    def is_ours(name: str) -> bool:
        path = folder / name
        return name in sums and is_plain_file(path) and checksum(path) == sums[name]

    there = (n for n in listed if os.path.lexists(folder / n) and not (folder / n).is_dir())
    return {name: is_ours(name) for name in there if is_inside(parents[name])}
