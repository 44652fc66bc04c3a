"""What someone hands in, as bytes: a file, a zip, or a folder that is zipped on the way."""

import io
import os
import zipfile
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from exchange import clutter, limits
from exchange.errors import BadFile
from exchange.files import digest
from exchange.names import names_a_frame

_SMALLER = "Export fewer frames at a time, without the pictures."
_ZIP, _DIRECTORY_ENTRY = b"PK", b"PK\x01\x02"


@dataclass(frozen=True)
class Parcel:
    name: str
    content: bytes

    @classmethod
    def read(cls, path: Path) -> "Parcel":
        """With the class list that a text file needs, so that the parcel can be kept alone."""
        try:
            files = list(_walk(path)) if path.is_dir() else [path, *companions(path)]
            if sum(file.stat().st_size for file in files) > limits.MAX_FILE_BYTES:
                raise BadFile(_too_large(limits.MAX_FILE_BYTES))
            if files == [path]:
                return cls(path.name, path.read_bytes())
            return cls(f"{path.absolute().name}.zip", _zip(files))
        except PermissionError as error:
            what = "it" if error.filename == str(path) else error.filename
            raise BadFile(
                f"no permission to read {what}. Its owner can run chmod -R g+rX on it."
            ) from error
        except OSError as error:
            raise BadFile(f"cannot be read ({error.strerror}). Check the path.") from error

    @property
    def is_zip(self) -> bool:
        return _is_zip(self.content)

    def digest(self) -> str:
        """Equal for two copies of a file. A YOLO file says which frame it means by name alone."""
        named = not self.is_zip and (names_a_frame(self.name) or self.name.lower().endswith(".txt"))
        return digest(os.fsencode(self.name) + self.content if named else self.content)

    def members(self, largest: int) -> Iterator[tuple[PurePosixPath, bytes]]:
        """Label files, their companions and `DONE`, none larger than `largest` bytes.

        They are read into memory, so no path in a zip is ever written to.
        """
        if self.is_zip:
            yield from _Unpacker(largest).members(self.content, PurePosixPath(), 1)
        elif len(self.content) > largest:
            raise BadFile(_too_large(largest))
        else:
            yield PurePosixPath(self.name), self.content


def companions(path: Path) -> list[Path]:
    if path.suffix.lower() != ".txt":
        return []
    folders = clutter.companion_folders(path.absolute())
    places = (folder / name for folder in folders for name in clutter.COMPANIONS)
    return [place for place in places if os.path.isfile(place)]  # noqa: PTH113 (never raises)


@dataclass
class _Unpacker:
    """The limits hold for a zip and the zips inside it together."""

    largest: int
    size: int = 0
    count: int = 0

    def members(
        self, content: bytes, folder: PurePosixPath, depth: int
    ) -> Iterator[tuple[PurePosixPath, bytes]]:
        if depth > limits.MAX_ZIP_DEPTH:
            raise BadFile(f"{folder} is a zip in a zip in a zip. Unpack it, and zip the labels.")
        self.count += content.count(_DIRECTORY_ENTRY)  # opening a zip reads every entry
        if self.count > limits.MAX_MEMBERS:
            raise BadFile(f"the zip has more than {limits.MAX_MEMBERS} files. {_SMALLER}")
        try:
            with zipfile.ZipFile(io.BytesIO(content)) as archive:
                for path, entry in self._wanted(archive):
                    member = archive.open(entry).read(entry.file_size + 1)
                    if _is_zip(member):
                        yield from self.members(member, folder / path, depth + 1)
                    else:
                        yield folder / path, member
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as e:
            raise BadFile(
                f"the zip is cut off, damaged or has a password ({e}). Make or copy it again."
            ) from e

    def _wanted(self, archive: zipfile.ZipFile) -> list[tuple[PurePosixPath, zipfile.ZipInfo]]:
        wanted = []
        for entry in archive.infolist():
            name = entry.filename.replace("\\", "/")
            path = PurePosixPath(name)
            if name.endswith("/") or not _is_wanted(path.name) or _in_clutter(path):
                continue
            # With these two methods, asking for the stated size bounds the work if the zip lies.
            if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                raise BadFile("the zip uses an unusual compression. Zip it again with Deflate.")
            if entry.file_size > self.largest and path.suffix.lower() != ".zip":
                raise BadFile(f"in {path}: {_too_large(self.largest)}")
            self.size += entry.file_size
            wanted.append((path, entry))
        if self.size > limits.MAX_FILE_BYTES:
            raise BadFile(f"unpacked, {_too_large(limits.MAX_FILE_BYTES)}")
        return wanted


def _is_zip(content: bytes) -> bool:
    return content.startswith(_ZIP) and content[2:3] < b"\x09"


def _is_wanted(name: str) -> bool:
    return clutter.may_hold_labels(name) or clutter.is_marker(name) or name in clutter.COMPANIONS


def _in_clutter(path: PurePosixPath) -> bool:
    return any(map(clutter.is_hidden, path.parent.parts)) or "ImageSets" in path.parts


def _walk(folder: Path) -> Iterator[Path]:
    def fail(error: OSError) -> None:
        raise error

    for parent, folders, names in os.walk(folder, onerror=fail):
        folders[:] = sorted(name for name in folders if not clutter.is_hidden(name))
        files = (Path(parent, name) for name in sorted(names) if _is_wanted(name))
        yield from filter(Path.is_file, files)


def _zip(files: list[Path]) -> bytes:
    """The same files give the same bytes."""
    if len(files) > limits.MAX_MEMBERS:
        raise BadFile(f"it has more than {limits.MAX_MEMBERS} files. Hand it in in parts.")
    paths = [Path(os.path.abspath(file)) for file in files]  # noqa: PTH100 (links keep their names)
    top = Path(os.path.commonpath([path.parent for path in paths])).parent if paths else Path()
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for file, path in zip(files, paths, strict=True):
            folder, *rest = path.relative_to(top).parts
            name = "/".join([folder.lstrip(".~"), *rest]).encode(errors="replace").decode()
            archive.writestr(zipfile.ZipInfo(name), file.read_bytes())
    return buffer.getvalue()


def _too_large(limit: int) -> str:
    return f"it is larger than the limit of {limit >> 20} MiB. {_SMALLER}"
