"""Reading a file that someone handed in, loose or zipped."""

import io
import zipfile
import zlib
from pathlib import Path, PurePosixPath

from exchange import coco
from exchange.document import Document, Format
from exchange.errors import BadFile

FORMATS: tuple[Format, ...] = (coco,)

MAX_FILE_BYTES = 1024 * 2**20
"""A zip may carry the pictures too."""
MAX_LABEL_BYTES = 64 * 2**20
MAX_BOXES_PER_FRAME = 2000

_SMALLER = "Export fewer frames at a time, without the pictures."


def read_content(path: Path) -> bytes:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise BadFile(f"larger than the limit of {MAX_FILE_BYTES >> 20} MiB. {_SMALLER}")
        return path.read_bytes()
    except PermissionError as error:
        raise BadFile("no permission to read it. Its owner can run chmod -R g+rX on it.") from error
    except OSError as error:
        raise BadFile(f"cannot be read ({error.strerror}). Check the path.") from error


def parse(content: bytes) -> list[Document]:
    """Every label file in `content`. Raises `BadFile` if any of them is at fault."""
    if not content.startswith(b"PK"):
        _check_size(len(content))
        return [_parse_loose(content)]
    documents = []
    for name, member in _unzip(content):
        try:
            documents.append(_parse_loose(member))
        except BadFile as error:
            raise BadFile(f"in {name}: {error}") from error
    return documents


def _parse_loose(content: bytes) -> Document:
    if not content.strip():
        raise BadFile("the file is empty. Save or copy it again.")
    reader = next((format for format in FORMATS if format.recognises(content)), None)
    if reader is None:
        raise BadFile("not a COCO file. Export the boxes as COCO JSON, loose or zipped.")
    document = reader.read(content)
    for picture in document.pictures:
        if len(picture.boxes) > MAX_BOXES_PER_FRAME:
            raise BadFile(
                f"{picture.file_name} has {len(picture.boxes)} boxes, and the limit is "
                f"{MAX_BOXES_PER_FRAME} to a frame. Mark dense areas as crowd regions instead."
            )
    return document


def _unzip(content: bytes) -> list[tuple[str, bytes]]:
    """The JSON members. They are read into memory, so no path in a zip is ever written to."""
    try:
        with zipfile.ZipFile(io.BytesIO(content)) as archive:
            members = [member for member in archive.infolist() if _is_labels(member.filename)]
            _check_size(sum(member.file_size for member in members))
            # With these two methods, asking for the stated size bounds the work if the zip lies.
            if any(
                m.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) for m in members
            ):
                raise BadFile("the zip uses an unusual compression. Zip it again with Deflate.")
            found = [(m.filename, archive.open(m).read(m.file_size + 1)) for m in members]
    except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, ValueError, OSError) as error:
        raise BadFile(
            f"the zip is cut off, damaged or has a password ({error}). Make or copy it again."
        ) from error
    if not found:
        raise BadFile("the zip holds no .json file. Export the boxes as COCO.")
    return found


def _is_labels(name: str) -> bool:
    path = PurePosixPath(name)
    return path.suffix.lower() == ".json" and not path.name.startswith(".")


def _check_size(size: int) -> None:
    if size > MAX_LABEL_BYTES:
        raise BadFile(
            f"holds more than the limit of {MAX_LABEL_BYTES >> 20} MiB of labels. {_SMALLER}"
        )
