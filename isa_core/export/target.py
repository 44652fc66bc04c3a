"""Where an export may go, and putting it there without harm to anything else."""

import json
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from exchange.errors import IsaError
from exchange.files import replacing, write_whole
from isa_core.store.workspace import Workspace

_MANIFEST = ".isa-export"


def check_target(workspace: Workspace, path: Path) -> None:
    """An export must not replace people's work or the footage, nor be taken for a return."""
    target = path.resolve()
    footage = (clip.path / (f.file or "") for clip in workspace.clips for f in set(clip.frames))
    if workspace.owns(target) or (target.is_file() and target in map(Path.resolve, footage)):
        raise IsaError(f"{path}: the session itself uses this path. Name another one.")


def check_file(workspace: Workspace, path: Path, example: str) -> None:
    check_target(workspace, path)
    if path.is_dir():
        raise IsaError(f"{path}: this is a folder. Name a file, such as {path / example}.")
    path.parent.mkdir(parents=True, exist_ok=True)


def check_folder(workspace: Workspace, path: Path) -> list[Path]:
    """Of a folder or a zip. Returns the files that an earlier export left there."""
    if path.suffix.lower() == ".zip":
        check_file(workspace, path, "labels.zip")
        return []
    check_target(workspace, path)
    return _earlier_export(path)


@contextmanager
def export_folder(workspace: Workspace, path: Path) -> Iterator[Path]:
    """Yields a hidden folder to fill. It becomes `path`, or a zip if that ends in `.zip`.

    It replaces the files of an earlier export there, so that none is left on the wrong side of
    a split. Other files are left alone.
    """
    zipped = path.suffix.lower() == ".zip"
    earlier = check_folder(workspace, path)
    home = path.parent if zipped else path
    home.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{_MANIFEST}-", dir=home) as scratch:
        draft = Path(scratch, "labels")
        draft.mkdir()
        yield draft
        if zipped:
            with replacing(path) as final:
                Path(shutil.make_archive(str(draft), "zip", draft)).replace(final)
        else:
            _move_in(draft, path, earlier)


def _earlier_export(folder: Path) -> list[Path]:
    if folder.is_file():
        raise IsaError(f"{folder}: this is a file. This export is several files: name a folder.")
    try:
        listed = [folder / name for name in json.loads((folder / _MANIFEST).read_bytes())]
    except (FileNotFoundError, ValueError, TypeError):
        if any(not entry.name.startswith(".") for entry in folder.glob("*")):
            raise IsaError(f"{folder}: holds other files. Name a new or an empty folder.") from None
        return []
    inside = folder.resolve()
    return [path for path in listed if path.parent.resolve().is_relative_to(inside)]


def _move_in(draft: Path, folder: Path, earlier: list[Path]) -> None:
    names = sorted(str(path.relative_to(draft)) for path in draft.rglob("*") if path.is_file())
    ours = set(earlier)
    for path in (folder / name for name in names):
        if path.exists() and path not in ours:
            raise IsaError(f"{path}: this is not from an earlier export. Move it, and try again.")
    for path in earlier:
        path.unlink(missing_ok=True)
    for parent in sorted({p for path in earlier for p in path.parents}, reverse=True):
        if folder in parent.parents and parent.is_dir() and not any(parent.iterdir()):
            parent.rmdir()
    write_whole(folder / _MANIFEST, json.dumps(names).encode())
    for inner in filter(Path.is_dir, draft.rglob("*")):
        (folder / inner.relative_to(draft)).mkdir(parents=True, exist_ok=True)
    for name in names:
        (draft / name).replace(folder / name)
