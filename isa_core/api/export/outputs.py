"""The checksums of what a session has written, by which its own unchanged output is known.

They are of the content alone, so the session and its output may each be moved.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

RECORD = "outputs.txt"


def checksum(path: Path) -> str:
    with path.open("rb") as file:
        summary = hashlib.file_digest(file, "sha256")
        return f"{file.tell()}-{summary.hexdigest()}"


def is_plain_file(path: Path) -> bool:
    return path.is_file() and not path.is_symlink()


class Outputs:
    def __init__(self, owner: str, session: Path | None = None) -> None:
        """They are kept in the `session`, to move with it. They are also kept in the user's state
        folder, for `predict`, for a read-only session, and for a copy such as a backup."""
        state = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")  # noqa: PTH111 (never raises)
        self._records = [session / RECORD] if session else []
        self._records.append(Path(state, "isa", "outputs", f"{owner}.txt"))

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
        """If it can be noted nowhere, the export is still good, and is replaced only by force."""
        line = f"\n{checksum(draft)}"  # a line that was cut off does not spoil the next
        for record in self._records:
            with suppress(OSError):
                record.parent.mkdir(parents=True, exist_ok=True)
                with record.open("a", encoding="ascii") as out:
                    out.write(line)
