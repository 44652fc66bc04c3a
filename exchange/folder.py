"""The layout of one round's folder."""

import contextlib
import os
from dataclasses import dataclass
from pathlib import Path

from exchange.files import write_whole

_NOTE_SUFFIX = ".PROBLEM.txt"
_MARKERS = ("done", "done.txt")
# Files on their way in, and what comes along when a whole export folder is dropped.
_CLUTTER_STARTS = (".", "~", "__macosx", "readme", "thumbs.db", "desktop.ini")
_CLUTTER_ENDS = (
    *(".tmp", ".bak", ".part", ".partial", ".filepart", ".crdownload", "~"),
    *(".jpg", ".jpeg", ".png", ".bmp", ".webp", _NOTE_SUFFIX.lower()),
)


@dataclass(frozen=True)
class RoundFolder:
    path: Path

    @classmethod
    def of(cls, exchange: Path, number: int) -> "RoundFolder":
        return cls(exchange / f"round-{number:03d}")

    @property
    def request(self) -> Path:
        return self.path / "request.json"

    @property
    def done(self) -> Path:
        return self.path / "done"

    def markers(self) -> list[Path]:
        """`DONE`, or `DONE.txt` or `done/DONE`: on macOS and Windows, `DONE` means `done/`."""
        entries = [*self.path.glob("*"), *self.done.glob("*")]
        return [entry for entry in entries if entry.name.lower() in _MARKERS and entry.is_file()]

    def returns(self) -> list[Path]:
        """The files in and under `done/` that may hold labels."""
        found: list[Path] = []
        failures: list[OSError] = []
        for parent, folders, names in os.walk(self.done, onerror=failures.append):
            folders[:] = [
                name for name in folders if not name.lower().startswith((".", "__macosx"))
            ]
            found += [Path(parent, name) for name in names if not _is_clutter(name.lower())]
        # A folder that we may not list is named too, so that it is refused and not overlooked.
        locked = [Path(error.filename) for error in failures if isinstance(error, PermissionError)]
        return sorted([*filter(Path.is_file, found), *locked])

    def strays(self) -> list[Path]:
        """Files that may hold labels, and were saved beside the pictures instead of in `done/`."""
        found = (path for path in self.path.glob("*") if not _is_clutter(path.name.lower()))
        return sorted(path for path in found if path != self.request and path.is_file())

    def post_notes(self, problems: dict[Path, str]) -> None:
        """Puts each message beside its file, and takes down the notes that no longer hold."""
        notes = {
            path.with_name(path.name + _NOTE_SUFFIX): f"{path.name} was not used: {message}\n"
            for path, message in problems.items()
            if path.is_relative_to(self.path)
        }
        # A note is a courtesy, and `status` has the same message: a locked folder is no fault.
        for stale in set(self.path.rglob(f"*{_NOTE_SUFFIX}")) - set(notes):
            with contextlib.suppress(OSError):
                stale.unlink()
        for note, text in notes.items():
            content = text.encode(errors="replace")
            with contextlib.suppress(OSError):
                if not note.is_file() or note.read_bytes() != content:
                    write_whole(note, content)


def _is_clutter(name: str) -> bool:
    return name in _MARKERS or name.startswith(_CLUTTER_STARTS) or name.endswith(_CLUTTER_ENDS)
