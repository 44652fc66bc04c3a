"""Reading zip and tar archives in memory, within the limits."""

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import PurePosixPath
from typing import IO, Any, cast

from exchange import clutter, limits
from exchange.errors import BadFile

HEAD_BYTES = 512
"""Enough of a file's start to recognise an archive."""
SUFFIXES = (".zip", ".tar", ".gz", ".tgz", ".bz2", ".tbz2", ".tbz", ".xz", ".txz")

Files = Iterator[tuple[PurePosixPath, bytes]]

_DIRECTORY_ENTRY = b"PK\x01\x02"
_UTF8_NAME = 0x800
_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    b"\x1f\x8b": gzip.open,
    b"\xfd7zXZ\0": lzma.open,
    **{b"BZh%d1AY" % level: bz2.open for level in range(1, 10)},
}
_REFUSED = {b"7z\xbc\xaf": "7z", b"Rar!\x1a": "RAR", b"\x28\xb5\x2f\xfd": "Zstandard"}
_DAMAGE = (
    *(zipfile.BadZipFile, tarfile.TarError, zlib.error, lzma.LZMAError),
    *(EOFError, RuntimeError, ValueError, OSError),
)
_CHUNK = 2**20
_SMALLER = "Export fewer frames at a time, without the images."


def is_archive(content: bytes) -> bool:
    return content.startswith((*_COMPRESSIONS, *_REFUSED)) or _is_zip(content) or _is_tar(content)


def too_large(limit: int, prefix: str = "") -> BadFile:
    return BadFile(f"{prefix}it is larger than the limit of {limit >> 20} MiB.", _SMALLER)


@dataclass
class Unpacker:
    """The limits hold for an archive and the archives inside it together."""

    largest: int
    """Size limit of one file, in bytes."""
    images: list[PurePosixPath] = field(default_factory=list)
    """The paths of the images, which are not read."""
    _size: int = 0
    _count: int = 0
    _streamed: int = 0

    def files(self, content: bytes, name: PurePosixPath, depth: int = 1) -> Files:
        """Every file but clutter. A nested archive's files have its `name` as their folder."""
        folder, it = (PurePosixPath(), "it") if depth == 1 else (name, str(name))
        for start, kind in _REFUSED.items():
            if content.startswith(start):
                raise BadFile(
                    f"{it} is a {kind} archive, which isa does not read.",
                    "Unpack it and remove it, or put a zip or a .tar.gz in its place.",
                )
        if depth > limits.MAX_ZIP_DEPTH:
            raise BadFile(f"{it} is a zip in a zip in a zip.", "Unpack it, and zip the labels.")
        try:
            for path, member in (
                self._zip(content, folder) if _is_zip(content) else self._tar(content, folder, name)
            ):
                if is_archive(member):
                    yield from self.files(member, path, depth + 1)
                elif len(member) > self.largest:  # it only had an archive's name
                    raise too_large(self.largest, f"in {path}: ")
                else:
                    yield path, member
        except _DAMAGE as error:
            kind = "zip" if _is_zip(content) else "archive"
            raise BadFile(
                f"the {kind} is cut off, damaged or has a password ({error}).",
                "Make or copy it again.",
            ) from error

    def _zip(self, content: bytes, folder: PurePosixPath) -> Files:
        self._add_files(content.count(_DIRECTORY_ENTRY))  # opening a zip reads every entry
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            wanted = []
            for entry in archive.infolist():
                name = _name_of(entry)
                path, is_link = folder / name.lstrip("/"), stat.S_ISLNK(entry.external_attr >> 16)
                if name.endswith("/") or not self._admit(path, entry.file_size, is_link):
                    continue
                # For these methods, reading the stated size bounds the work even if it is false.
                if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                    raise BadFile("the zip uses an unusual compression.", "Zip it with Deflate.")
                wanted.append((path, entry))
            for path, entry in wanted:
                yield path, archive.open(entry).read(entry.file_size + 1)

    def _tar(self, content: bytes, folder: PurePosixPath, name: PurePosixPath) -> Files:
        """Also reads a single compressed file, such as `labels.json.gz`."""
        opener = next((f for start, f in _COMPRESSIONS.items() if content.startswith(start)), None)
        source = opener(io.BytesIO(content)) if opener else io.BytesIO(content)
        is_tar = _is_tar(source.read(HEAD_BYTES))
        source.seek(0)
        if not is_tar:
            single = source.read(self.largest + 1)
            if self._admit(path := folder / name.stem, len(single)):
                yield path, single
            return
        stream, read = _Stream(source, self._add_streamed), dict[str, bytes]()
        with tarfile.open(fileobj=cast(IO[bytes], stream), mode="r:") as archive:
            for entry in archive:
                self._add_files(1)
                path = folder / entry.name.lstrip("/")
                linked = read.get(entry.linkname) if entry.islnk() else None
                size, is_link = len(linked or b"") or entry.size, entry.issym() or entry.islnk()
                is_broken = is_link and linked is None
                if (entry.isfile() or is_link) and self._admit(path, size, is_broken):
                    read[entry.name] = _extract(archive, entry) if linked is None else linked
                    yield path, read[entry.name]
        stream.check_end()

    def _admit(self, path: PurePosixPath, size: int, is_link: bool = False) -> bool:
        """Whether to read a member. Counts its size against the limits."""
        if any(map(clutter.is_hidden, path.parts)):
            return False
        if path.name.lower().endswith(clutter.IMAGE_SUFFIXES):
            self.images.append(path)
        if clutter.is_clutter(path.name) or (is_link and path.name.lower().endswith("images")):
            return False
        if is_link:
            raise BadFile(
                f"{path} is only a link, and what it points to was not packed.",
                "Pack it again with tar -h, or with zip and no -y.",
            )
        if size > self.largest and path.suffix.lower() not in SUFFIXES:
            raise too_large(self.largest, f"in {path}: ")
        self._size += size
        if self._size > limits.MAX_FILE_BYTES:
            raise too_large(limits.MAX_FILE_BYTES, "unpacked, ")
        return True

    def _add_files(self, count: int) -> None:
        self._count += count
        if self._count > limits.MAX_MEMBERS:
            raise BadFile(f"the archive has more than {limits.MAX_MEMBERS} files.", _SMALLER)

    def _add_streamed(self, size: int) -> None:
        """A tar's images must be decompressed to be skipped, and may be as large as its labels."""
        self._streamed += size
        if self._streamed > 2 * limits.MAX_FILE_BYTES:
            raise too_large(limits.MAX_FILE_BYTES, "unpacked, ")


class _Stream:
    """Guards `tarfile`, which accepts any size in a header and stops silently at a damaged one."""

    def __init__(self, source: IO[bytes], on_read: Callable[[int], None]) -> None:
        self._source, self._on_read, self._last = source, on_read, b""
        self.tell = source.tell

    def seekable(self) -> bool:
        return True

    def seek(self, position: int) -> int:
        if position < self.tell():
            raise ValueError("a header points backwards")
        self._on_read(position - self.tell())
        return self._source.seek(position)

    def read(self, size: int) -> bytes:
        if not 0 <= size <= 2 * _CHUNK:
            raise ValueError("a header is too long")
        self._on_read(size)
        self._last = self._source.read(size)
        return self._last

    def check_end(self) -> None:
        if self._last != bytes(tarfile.BLOCKSIZE):
            raise EOFError("its end is missing")
        while self.read(tarfile.RECORDSIZE):  # the checksum comes last
            if self._last.strip(b"\0"):
                raise ValueError("more follows its end")


def _extract(archive: tarfile.TarFile, entry: tarfile.TarInfo) -> bytes:
    file = cast(IO[bytes], archive.extractfile(entry))
    return b"".join(iter(lambda: file.read(_CHUNK), b""))


def _is_zip(content: bytes) -> bool:
    return content.startswith(b"PK") and content[2:3] < b"\x09"


def _is_tar(content: bytes) -> bool:
    return content[257:263] in (b"ustar\0", b"ustar ") and b"\0" in content[:257]


def _name_of(entry: zipfile.ZipInfo) -> str:
    """macOS writes names in UTF-8 without setting the flag."""
    name = entry.filename
    if not entry.flag_bits & _UTF8_NAME:
        with suppress(UnicodeError):
            name = name.encode("cp437").decode()
    return name.replace("\\", "/")
