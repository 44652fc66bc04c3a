"""The layout of the exchange folder and its round folders, and their permissions."""

import contextlib
import glob
import os
import stat
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from exchange.clutter import NOTE_SUFFIX, is_hidden, is_label_file, is_marker
from exchange.errors import BadFile
from exchange.files import write_whole
from exchange.limits import MAX_MEMBERS

_NOT_USED = " was not used: "


@dataclass
class Inventory:
    returns: list[Path] = field(default_factory=list)
    """Files in or under `done/`."""
    in_place: list[Path] = field(default_factory=list)
    """Label files anywhere else: the request, sidecars, an export saved beside them."""
    notes: list[Path] = field(default_factory=list)
    unreachable: dict[Path, BadFile] = field(default_factory=dict)
    """Folders and links that may hide label files."""

    def add(self, path: Path, labels: list[Path]) -> None:
        if path.name.endswith(NOTE_SUFFIX):
            self.notes.append(path)
        elif path.is_symlink() and not os.path.exists(path):  # noqa: PTH110 (never raises)
            if is_marker(path.name) or is_label_file(path):  # `done` is named like the marker
                self.unreachable[path] = BadFile(
                    f"it is a link to {path.readlink()}, which is missing or may not be read.",
                    "Bring that back, or remove the link.",
                )
        elif not _is_special(path) and is_label_file(path):
            labels.append(path)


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
        entries = [*_entries(self.path), *_entries(self.done)]
        return [entry for entry in entries if is_marker(entry.name) and not _is_special(entry)]

    def inventory(self, shares: Collection[str] = ()) -> Inventory:
        """Subfolders count, except `shares`: `scp -r` easily puts a copy inside the original.

        Links are followed, as `done/` may be a link to a folder that people can reach.
        """
        found, entries = Inventory(), 0
        visited: set[tuple[str, bool]] = set()
        home = Path(os.path.realpath(self.path))

        def fail(error: OSError) -> None:
            if not isinstance(error, FileNotFoundError | NotADirectoryError):
                found.unreachable[Path(error.filename)] = BadFile(
                    f"this folder cannot be listed ({error.strerror}).",
                    "If it is a matter of permission, its owner can run chmod -R g+rX on it.",
                )

        for parent, folders, names in os.walk(self.path, onerror=fail, followlinks=True):
            within, real = Path(parent).relative_to(self.path).parts, os.path.realpath(parent)
            is_done = "done" in map(str.lower, within)
            if (real, is_done) in visited or (within and home.is_relative_to(real)):
                folders.clear()  # a cycle of links
                continue
            visited.add((real, is_done))
            if (entries := entries + len(folders) + len(names)) > MAX_MEMBERS:
                error = BadFile(f"it holds more than {MAX_MEMBERS} files.", "Move the others out.")
                return Inventory(unreachable={self.path: error})
            folders[:] = sorted(
                name for name in folders if not is_hidden(name) and (within or name not in shares)
            )
            for name in sorted(names):
                found.add(Path(parent, name), found.returns if is_done else found.in_place)
        return found


def outside_rounds(exchange: Path, rounds: Collection[int]) -> Inventory:
    """The files in `exchange` itself as `in_place`, and its other folders as `returns`."""
    found, own = Inventory(), {RoundFolder.of(exchange, number).path for number in rounds}
    for path in sorted(set(_entries(exchange)) - own):
        if not os.path.isdir(path):  # noqa: PTH112 (never raises)
            found.add(path, found.in_place)
        elif not is_hidden(path.name):
            found.returns.append(path)
    return found


def post_notes(problems: Mapping[Path, str], posted: Collection[Path]) -> None:
    """Writes each message beside its file, and deletes the notes that no longer apply."""
    notes = {
        path.with_name(path.name + NOTE_SUFFIX): f"{path.name}{_NOT_USED}{message}\n"
        for path, message in problems.items()
    }
    # `status` shows the same message, so a note that cannot be written is no error.
    for stale in set(posted) - set(notes):
        with contextlib.suppress(OSError):
            if _is_note(stale):
                stale.unlink()
    for note, text in notes.items():
        content = text.encode(errors="replace")
        with contextlib.suppress(OSError):
            if not note.exists() or (_is_note(note) and note.read_bytes() != content):
                write_whole(note, content)


def make_exchange(folder: Path) -> None:
    """Annotators may have other accounts: a group that the umask lets read it may also write."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        mode = folder.stat().st_mode
        _set_mode(folder, mode | (stat.S_IRWXG if mode & stat.S_IRGRP else 0))


def grant_group(path: Path, exchange: Path) -> None:
    """Gives the group the rights that it has on the `exchange` folder itself."""
    rights, mode = exchange.stat().st_mode & stat.S_IRWXG, path.lstat().st_mode
    if not stat.S_ISLNK(mode):
        rights &= ~(0 if stat.S_ISDIR(mode) else stat.S_IXGRP)
        _set_mode(path, mode & ~stat.S_IRWXG | rights)


def _entries(folder: Path) -> list[Path]:
    """Before Python 3.13, `Path.glob` raises if someone deletes the folder at that moment."""
    return [folder / name for name in glob.glob("*", root_dir=folder, include_hidden=True)]  # noqa: PTH207


def _set_mode(path: Path, mode: int) -> None:
    """With setgid on a folder, so that files in it get its group, whoever makes them."""
    inherit = stat.S_ISGID if stat.S_ISDIR(mode) else 0
    with contextlib.suppress(OSError):  # some mounts have no modes to change
        path.chmod(stat.S_IMODE(mode) & ~stat.S_IWOTH | inherit)


def _is_note(path: Path) -> bool:
    """Whether isa wrote it: anyone can give a file that ending."""
    if _is_special(path):
        return False
    with path.open("rb") as note:
        return _NOT_USED.encode() in note.readline(4096)


def _is_special(path: Path) -> bool:
    """A pipe or a device, where a read would block."""
    with contextlib.suppress(PermissionError):
        return not path.is_file()
    return False
