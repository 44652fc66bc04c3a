"""What a parcel says: each label file in it, recognised by its content."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exchange import clutter, limits
from exchange.document import Document
from exchange.errors import BadFile
from exchange.files import digest
from exchange.formats import FORMATS
from exchange.formats.label_file import LabelFile, Surroundings
from exchange.names import names_a_frame
from exchange.submission import Submission

_FORMATS = "COCO, labelme, Pascal VOC, YOLO, CVAT XML, Label Studio's JSON or makesense's CSV"
_TEXT = (".json", ".xml", ".txt", ".csv", ".tsv")


class Member(NamedTuple):
    path: PurePosixPath
    digest: str
    document: Document
    home: Path | None = None
    """What `path` starts from on this machine: a folder, or an archive."""


class Contents(NamedTuple):
    members: list[Member]
    done: list[PurePosixPath]
    """The folders in an archive that a `DONE` submits."""


class Survey(NamedTuple):
    contents: Contents
    unread: dict[PurePosixPath, str]
    """Files that were not used, each with the cause. None of them names a key frame."""
    images: list[PurePosixPath]


def parse(submission: Submission, largest: int = limits.MAX_LABEL_BYTES) -> Contents:
    """Raises `BadFile` if any label file in it is at fault, or if there is none."""
    return survey(submission, largest).contents


def survey(submission: Submission, largest: int) -> Survey:
    """Like `parse`, with what else the parcel holds."""
    (found, images), files, done = submission.unpack(largest), Surroundings(), []
    for path, content in found:
        holds_labels = not submission.is_zip or clutter.holds_labels(path, content)
        files.add(path, content, holds_labels)
        if clutter.is_marker(path.name) and not holds_labels:
            done.append(path.parent.parent if path.parent.name.lower() == "done" else path.parent)
    members, unread = [], {}
    truths = {f.path.parent for f in files.labels if f.path.name.lower() == "gt.txt"}
    for file in files.labels:
        # A MOT sequence comes with a detector's output beside people's labels.
        beside = {file.path.parent, file.path.parent.parent / "gt"}
        if file.path.name.lower() == "det.txt" and beside & truths:
            unread[file.path] = "detections beside gt.txt"
            continue
        try:
            # A copy, so that the parsed text is let go of after each file.
            if document := _read(replace(file), alone=not submission.is_zip):
                members.append(Member(file.path, digest(file.content), document, submission.home))
            else:
                unread[file.path] = "no format that isa reads"
        except BadFile as error:
            raise BadFile(
                f"in {file.path}: {error}" if submission.is_zip else str(error)
            ) from error
    if not members:
        for file in files.labels[:1]:
            if file.path.suffix.lower() in _TEXT:
                raise BadFile(f"in {file.path}: {_why_unknown(file)}")
        raise BadFile(f"it holds no label file. Export the boxes as {_FORMATS}.")
    return Survey(Contents(members, done), unread, images)


def _read(file: LabelFile, alone: bool) -> Document | None:
    """None for something else in an archive, unless it names a frame or lies among labels."""
    text = file.content.replace(b"\0", b"").decode("latin-1")  # whichever UTF it is in
    expected = alone or names_a_frame(file.path.name) or names_a_frame(text)
    is_text = file.path.suffix.lower() == ".txt"
    expected = expected or (is_text and any(map(clutter.is_label_folder, file.path.parts[-3:-1])))
    if not expected and file.path.suffix.lower() not in _TEXT:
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
    if file.xml is not None and "schemas.openxmlformats.org" in file.xml.tag:
        return "it is part of an Office document. Save the table of boxes as CSV in its place."
    if file.first_line.startswith(("```", "//", "/*", "#")):
        return f"it starts with {file.first_line[:20]!r}, which is no label. Remove that line."
    if "shape_attributes" in file.text or "_via_" in file.text:
        return "it is in VIA's own format. In VIA, choose Annotation > Export Annotations (COCO)."
    if '"annotation_id"' in file.text:
        return "it is Label Studio's JSON-MIN. Export it again as JSON."
    if file.xml is not None and file.xml.tag == "View":
        return "it is a labeling config, and holds no boxes. In Label Studio, export as JSON."
    return f"not a label file that isa reads. Export the boxes as {_FORMATS}."
