"""Writing a command's output without overwriting anything else.

A path is checked before the long work, and again just before anything there is replaced.
"""

import os
import shutil
import tempfile
from collections.abc import Collection, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from exchange.errors import IsaError
from exchange.files import replacing
from exchange.words import listed
from isa_core.api.export.outputs import MANIFEST, Outputs, earlier_files, write_manifest
from isa_core.api.export.protection import Protected
from isa_core.store import lock
from isa_core.store.workspace import Workspace

_SCRATCH = f"{MANIFEST}-"


class OutputExists(IsaError):
    """The output would replace someone else's files, which `force` allows."""

    def __init__(self, cause: str, remedy: str) -> None:
        super().__init__(f"{cause} {remedy}")
        self.cause, self.remedy = cause, remedy


@dataclass(frozen=True)
class Target:
    path: Path
    """If it is a link, the output goes where that leads."""
    protected: Protected
    outputs: Outputs
    force: bool = False
    writer: str = "this session"

    @classmethod
    def of(cls, workspace: Workspace, path: Path, force: bool) -> "Target":
        return cls(path, Protected.of(workspace), Outputs(workspace.id, workspace.root), force)

    @property
    def is_zip(self) -> bool:
        return self.path.suffix.lower() == ".zip"

    def check_file(self, example: str = "labels.json") -> None:
        path = self.path
        self.protected.check_file(path, is_media=path.suffix.lower() == ".mp4")
        if path.is_dir():
            raise IsaError(f"{path}: this is a folder. Name a file, such as {path / example}.")
        if path.exists() and not path.is_file():
            raise IsaError(f"{path}: this is a device or a pipe. Name a file.")
        if path.exists() and not self.force and path.resolve() not in self.outputs:
            raise OutputExists(
                f"{path}: already exists, and is not the unchanged output of {self.writer}.",
                "Name another path, or add --force to replace it.",
            )

    def check_folder(self, has_media: bool, names: Collection[str] = ()) -> None:
        """Of a folder or a zip. `names` are files that it will hold, as far as they are known."""
        if self.is_zip:
            self.check_file("labels.zip")
        else:
            self._replaced(has_media, names)

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Yields a hidden path to write, which then takes the file's place."""
        self.check_file()
        real = self.path.resolve()
        real.parent.mkdir(parents=True, exist_ok=True)
        with replacing(real) as draft:
            yield draft
            self.outputs.add(draft)
            self.check_file()

    @contextmanager
    def folder(self, has_media: bool = False) -> Iterator[Path]:
        """Yields a hidden folder to fill, once `check_folder` has passed. Its files replace those
        of an earlier export, so that none is left on the wrong side of a split."""
        real = self.path.resolve()
        with _scratch(real.parent if self.is_zip else real) as draft:
            yield draft
            if self.is_zip:
                archive = Path(shutil.make_archive(str(draft), "zip", draft))
                with self.file() as final:
                    archive.replace(final)
            else:
                names = files_in(draft)
                write_manifest(draft, names)
                self.outputs.add(draft / MANIFEST)
                _move_in(draft, names, real, self._replaced(has_media, names))

    def _replaced(self, has_media: bool, names: Collection[str]) -> set[str]:
        """The files that must go before those with these `names` can come."""
        path = self.path
        self.protected.check_folder(path, has_media)
        if path.exists() and not path.is_dir():
            raise IsaError(f"{path}: this is a file. This export is several files: name a folder.")
        folder = path.resolve()
        self._check_file_types(folder, names)
        found = earlier_files(folder, self.outputs)
        earlier = found or {}
        taken = {name for name in names if os.path.lexists(folder / name)}
        self.protected.check_replaced(path, [folder / name for name in sorted({*earlier, *taken})])
        if not self.force:
            self._check_all_ours(found, taken)
        # Someone else's file of an earlier export goes only if it would be read with the new one.
        tops = {name.partition("/")[0] for name in names}
        return taken | {n for n, ours in earlier.items() if ours or n.partition("/")[0] in tops}

    def _check_all_ours(self, earlier: dict[str, bool] | None, taken: set[str]) -> None:
        path, remedy = self.path, "Name a new or an empty folder, or add --force to"
        if earlier is None and any(not entry.name.startswith(".") for entry in path.glob("*")):
            raise OutputExists(
                f"{path}: holds other files.",
                f"{remedy} write among them, and replace those of the same names.",
            )
        if changed := [name for name, ours in (earlier or {}).items() if not ours]:
            raise OutputExists(
                f"{path}: not the unchanged output of {self.writer}: {listed(changed, 3)}.",
                f"{remedy} replace the export that is there.",
            )
        if foreign := sorted(taken.difference(earlier or ())):
            raise OutputExists(
                f"{path}: in the way, and not from an earlier export: {listed(foreign, 3)}.",
                f"{remedy} replace what is in the way.",
            )

    def _check_file_types(self, folder: Path, names: Collection[str]) -> None:
        """Force replaces files. It follows no link out of the folder, and removes no folder."""
        for parent in _folders_of(names):
            inner = folder / parent
            self.protected.check_sessions(inner)
            if inner.is_symlink() or (inner.exists() and not inner.is_dir()):
                kind = "link" if inner.is_symlink() else "file"
                raise IsaError(f"{inner}: the export needs a folder here. Move this {kind} away.")
        if inner_folder := next((folder / n for n in names if (folder / n).is_dir()), None):
            raise IsaError(f"{inner_folder}: the export needs a file here. Move this folder away.")


def files_in(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_file())


def _folders_of(names: Collection[str]) -> list[Path]:
    """Each before those in it."""
    parents = set(map(Path, {name.rpartition("/")[0] for name in names}))
    return sorted({above for parent in parents for above in (parent, *parent.parents)} - {Path()})


@contextmanager
def _scratch(parent: Path) -> Iterator[Path]:
    """An empty folder in `parent`. Those that killed exports have left there are removed."""
    parent.mkdir(parents=True, exist_ok=True)
    for draft in parent.glob(f"{_SCRATCH}*/draft"):
        if (left := draft.with_name("lock")).exists() and not lock.is_held(left):
            shutil.rmtree(draft.parent, ignore_errors=True)
    with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=parent) as scratch, ExitStack() as stack:
        try:
            stack.enter_context(lock.holding(Path(scratch, "lock")))
        except IsaError:  # a file system without locks will do for an export
            Path(scratch, "lock").unlink(missing_ok=True)
        (draft := Path(scratch, "draft")).mkdir()
        yield draft


def _move_in(draft: Path, names: list[str], folder: Path, replaced: set[str]) -> None:
    """After a kill at any point, the manifest there lists every file of ours that is there."""
    for name in sorted(replaced):
        (folder / name).unlink(missing_ok=True)
    for parent in reversed(_folders_of(replaced)):
        with suppress(OSError):  # it holds files that isa did not write
            (folder / parent).rmdir()
    (draft / MANIFEST).replace(folder / MANIFEST)
    for inner in filter(Path.is_dir, draft.rglob("*")):
        (folder / inner.relative_to(draft)).mkdir(parents=True, exist_ok=True)
    # data.yaml comes last, so that half a data set cannot be trained on.
    for name in sorted(names, key=lambda name: "/" not in name):
        (draft / name).replace(folder / name)
