"""What someone submits, as bytes: a file, an archive, or a folder that is zipped on the way."""

import io
import os
import zipfile
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from exchange import archives, clutter, limits
from exchange.companions import class_lists, companions_near, is_loose_class_list, is_round
from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import names_a_frame


@dataclass(frozen=True)
class Submission:
    name: str
    content: bytes
    home: Path | None = field(default=None, compare=False)
    """The folder or archive on this machine that the paths of its files are relative to."""
    images: tuple[PurePosixPath, ...] = field(default=(), compare=False)
    """The paths of a folder's images, which are left out of the zip."""

    @classmethod
    def read(cls, path: Path, largest: int = limits.MAX_LABEL_BYTES) -> "Submission":
        """With the class list that a text file needs, so that its copy is self-contained.

        A label file of more than `largest` bytes is refused unread.
        """
        try:
            files, images = _in_folder(path) if path.is_dir() else ([path, *companions(path)], [])
            _check_sizes(files, path, largest)
            whole = _absolute(path)
            if files == [path]:
                content = path.read_bytes()
                home = whole if archives.is_archive(content) else whole.parent
                return cls(path.name, content, home)
            files = list(map(_absolute, files))
            top = Path(os.path.commonpath([file.parent for file in files] or [whole]))
            if images:  # they lie beside the labels' folder
                top = min(top, whole, key=lambda folder: len(folder.parts))
            listed = tuple(PurePosixPath(_entry(_absolute(image), top)) for image in images)
            return cls(f"{path.absolute().name}.zip", _zip(files, top), top.parent, listed)
        except PermissionError as error:
            what = "it" if error.filename in (str(path), str(_absolute(path))) else error.filename
            raise BadFile(
                f"no permission to read {what}.", "Its owner can run chmod -R g+rX on it."
            ) from error
        except OSError as error:
            raise BadFile(f"cannot be read ({error.strerror}).", "Check the path.") from error

    @property
    def is_zip(self) -> bool:
        """True for any kind of archive."""
        return archives.is_archive(self.content)

    def digest(self) -> str:
        """Equal for two copies of a file. A YOLO file says which frame it means by name alone."""
        named = not self.is_zip and (names_a_frame(self.name) or self.name.lower().endswith(".txt"))
        return digest(os.fsencode(self.name) + self.content if named else self.content)

    def unpack(self, largest: int) -> tuple[list[tuple[PurePosixPath, bytes]], list[PurePosixPath]]:
        """Its files but for clutter, none larger than `largest` bytes; and its images' paths.

        They are read into memory, so no path in an archive is ever written to.
        """
        if self.is_zip:
            unpacker = archives.Unpacker(largest, list(self.images))
            return list(unpacker.files(self.content, PurePosixPath(self.name))), unpacker.images
        if len(self.content) > largest:
            raise archives.too_large(largest)
        return [(PurePosixPath(self.name), self.content)], []


def companions(path: Path) -> list[Path]:
    """The files that a loose text file, or a zip of them with no class list, is read with."""
    if path.suffix.lower() == ".txt":
        return [other for other in companions_near(path.parent) if other != _absolute(path)]
    if path.suffix.lower() == ".zip" and not is_round(path.parent):
        lists = class_lists(_absolute(path).parent)
        return lists if lists and _lacks_class_list(path) else []
    return []


def _lacks_class_list(path: Path) -> bool:
    with suppress(zipfile.BadZipFile, OSError, ValueError, RuntimeError):
        if path.is_file():
            with zipfile.ZipFile(path) as archive:
                names = [PurePosixPath(name).name.lower() for name in archive.namelist()]
            texts = [name for name in names if name.endswith(".txt")]
            has_list = any(map(clutter.names_a_class_list, names))
            return not has_list and any(map(clutter.may_hold_labels, texts))
    return False


def _in_folder(folder: Path) -> tuple[list[Path], list[Path]]:
    """Its files, with the companions that it lacks; and its images."""
    found = list(_walk(folder))
    files = [file for file in found if not clutter.is_clutter(file.name)]
    for file in files:
        if not file.exists():
            raise BadFile(f"{file} is a link to something that is not there.", "Fix or remove it.")
    files = list(filter(Path.is_file, files))
    if any(file.suffix.lower() == ".txt" for file in files):
        has_list = any(map(is_loose_class_list, files))
        files += [
            other
            for other in companions_near(folder)
            if other.parent != _absolute(folder)
            and not (has_list and clutter.names_a_class_list(other.name))
        ]
    return files, [file for file in found if file.name.lower().endswith(clutter.IMAGE_SUFFIXES)]


def _walk(folder: Path) -> Iterator[Path]:
    """Follows links, to each folder once, and never up to a folder that holds this one."""

    def fail(error: OSError) -> None:
        raise error

    seen = {folder.resolve(), *folder.resolve().parents}
    for parent, folders, names in os.walk(folder, onerror=fail, followlinks=True):
        shown, folders[:] = sorted(name for name in folders if not clutter.is_hidden(name)), []
        for name in sorted(shown, key=lambda name: Path(parent, name).is_symlink()):
            if (real := Path(parent, name).resolve()) not in seen:
                seen.add(real)
                folders.append(name)
        yield from (Path(parent, name) for name in sorted(names) if not clutter.is_hidden(name))


def _check_sizes(files: list[Path], named: Path, largest: int) -> None:
    if len(files) > limits.MAX_MEMBERS:
        raise BadFile(f"it has more than {limits.MAX_MEMBERS} files.", "Submit it in parts.")
    sizes = {file: file.stat().st_size for file in files}
    if sum(sizes.values()) > limits.MAX_FILE_BYTES:
        raise archives.too_large(limits.MAX_FILE_BYTES)
    for file in (file for file in files if sizes[file] > largest):
        with file.open("rb") as opened:
            if not archives.is_archive(opened.read(archives.HEAD_BYTES)):
                raise archives.too_large(largest, "" if file == named else f"in {file}: ")


def _zip(files: list[Path], top: Path) -> bytes:
    """The same files give the same bytes."""
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file in files:
            archive.writestr(zipfile.ZipInfo(_entry(file, top)), file.read_bytes())
    return buffer.getvalue()


def _entry(file: Path, top: Path) -> str:
    """A path that the user named is read even if it lies in a hidden folder."""
    *folders, name = file.parts[len(top.parts) - 1 :]
    return "/".join([*(f.lstrip(".~") for f in folders), name]).encode(errors="replace").decode()


def _absolute(path: Path) -> Path:
    return Path(os.path.abspath(path))  # noqa: PTH100 (links keep their names)
