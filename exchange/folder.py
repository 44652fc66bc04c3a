"""The layout of a round's folder, or of one annotator's folder in it."""

import contextlib
import os
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from exchange.clutter import NOTE_SUFFIX, is_hidden, is_marker, may_hold_labels
from exchange.files import write_whole


@dataclass
class Inventory:
    returns: list[Path] = field(default_factory=list)
    """Files in or under `done/`, and folders that may not be listed."""
    in_place: list[Path] = field(default_factory=list)
    """Label files anywhere else: the request, sidecars, an export saved beside them."""
    notes: list[Path] = field(default_factory=list)


@dataclass(frozen=True)
class RoundFolder:
    path: Path

    @classmethod
    def of(cls, exchange: Path, number: int) -> "RoundFolder":
        return cls(exchange / f"round-{number:03d}")

    def share(self, annotator: str | None) -> "RoundFolder":
        return RoundFolder(self.path / annotator) if annotator else self

    @property
    def request(self) -> Path:
        return self.path / "request.json"

    @property
    def readme(self) -> Path:
        return self.path / "README.txt"

    @property
    def done(self) -> Path:
        return self.path / "done"

    def markers(self) -> list[Path]:
        """`DONE` may also be in `done/`: on macOS and Windows, the two are one name."""
        entries = [*self.path.glob("*"), *self.done.glob("*")]
        return [entry for entry in entries if is_marker(entry.name) and not _is_special(entry)]

    def inventory(self, shares: Collection[str] = ()) -> Inventory:
        """Subfolders count, except `shares`: `scp -r` easily puts a copy inside the original."""
        found = Inventory()
        failures: list[OSError] = []
        for parent, folders, names in os.walk(self.path, onerror=failures.append):
            within = Path(parent).relative_to(self.path).parts
            folders[:] = sorted(
                name for name in folders if not is_hidden(name) and (within or name not in shares)
            )
            labels = found.returns if "done" in map(str.lower, within) else found.in_place
            for name in sorted(names):
                if name.endswith(NOTE_SUFFIX):
                    found.notes.append(Path(parent, name))
                elif may_hold_labels(name) and not _is_special(path := Path(parent, name)):
                    labels.append(path)
        # These are named so that they are refused and not overlooked.
        found.returns += [Path(e.filename) for e in failures if isinstance(e, PermissionError)]
        return found


def post_notes(problems: Mapping[Path, str], posted: Collection[Path]) -> None:
    """Puts each message beside its file, and takes down the notes that no longer hold."""
    notes = {
        path.with_name(path.name + NOTE_SUFFIX): f"{path.name} was not used: {message}\n"
        for path, message in problems.items()
    }
    # A note is a courtesy, and `status` has the same message: a locked folder is no fault.
    for stale in set(posted) - set(notes):
        with contextlib.suppress(OSError):
            stale.unlink()
    for note, text in notes.items():
        content = text.encode(errors="replace")
        with contextlib.suppress(OSError):
            if not note.is_file() or note.read_bytes() != content:
                write_whole(note, content)


def _is_special(path: Path) -> bool:
    """A pipe or a device, which reading would wait on for ever."""
    with contextlib.suppress(PermissionError):
        return not path.is_file()
    return False
