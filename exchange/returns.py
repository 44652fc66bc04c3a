"""What a parcel says: each label file in it, recognised by its content."""

from pathlib import PurePosixPath
from typing import NamedTuple

from exchange import clutter, limits
from exchange.document import Document
from exchange.errors import BadFile
from exchange.files import digest
from exchange.formats import FORMATS
from exchange.formats.label_file import LabelFile
from exchange.names import names_a_frame
from exchange.parcel import Parcel

_FORMATS = "COCO, labelme, Pascal VOC, YOLO, CVAT XML, Label Studio's JSON or makesense's CSV"


class Member(NamedTuple):
    path: PurePosixPath
    digest: str
    document: Document


class Contents(NamedTuple):
    members: list[Member]
    done: list[PurePosixPath]
    """The folders in a zip that a `DONE` hands in."""


def parse(parcel: Parcel, largest: int = limits.MAX_LABEL_BYTES) -> Contents:
    """Raises `BadFile` if any label file in it is at fault, or if there is none."""
    found = list(parcel.members(largest))
    companions = {p: LabelFile(p, content) for p, content in found if p.name in clutter.COMPANIONS}
    members = []
    for path, content in found:
        if parcel.is_zip and not clutter.may_hold_labels(path.name):
            continue
        try:
            if len(content) > largest:  # it only had a zip's name
                raise BadFile(f"it is larger than the limit of {largest >> 20} MiB. Split it.")
            if document := _read(LabelFile(path, content, companions), alone=not parcel.is_zip):
                members.append(Member(path, digest(content), document))
        except BadFile as error:
            raise BadFile(f"in {path}: {error}" if parcel.is_zip else str(error)) from error
    if not members:
        raise BadFile(f"it holds no label file. Export the boxes as {_FORMATS}.")
    marked = (path.parent for path, _ in found if clutter.is_marker(path.name))
    return Contents(members, [f.parent if f.name.lower() == "done" else f for f in marked])


def _read(file: LabelFile, alone: bool) -> Document | None:
    """None for something else in a zip, unless it speaks of a frame and so may be corrections."""
    expected = (
        alone or names_a_frame(file.path.name) or names_a_frame(file.content.decode("latin-1"))
    )
    if not expected and file.path.suffix.lower() not in (".json", ".xml", ".txt", ".csv"):
        return None
    reader = next((format for format in FORMATS if format.recognises(file)), None)
    if reader is None:
        if expected:
            raise BadFile(_why_unknown(file))
        return None
    return reader.read(file)


def _why_unknown(file: LabelFile) -> str:
    if not file.first_line:
        return "the file is empty. Save or copy it again."
    if "shape_attributes" in file.text or "_via_" in file.text:
        return "it is in VIA's own format. In VIA, choose Annotation > Export Annotations (COCO)."
    if '"annotation_id"' in file.text:
        return "it is Label Studio's JSON-MIN. Export it again as JSON."
    if file.xml is not None and file.xml.tag == "View":
        return "it is a labeling config, and holds no boxes. In Label Studio, export as JSON."
    return f"not a label file that isa reads. Export the boxes as {_FORMATS}."
