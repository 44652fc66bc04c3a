"""Parsing a submission: each label file in it, with its format recognised by content."""

from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exchange import clutter, limits
from exchange.document import Document
from exchange.errors import BadFile, cause_prefix
from exchange.files import digest
from exchange.formats import FORMATS
from exchange.formats.label_file import FileSet, LabelFile
from exchange.names import names_a_frame
from exchange.submission import Submission

_EXPORT = (
    "Export the boxes as COCO, labelme, Pascal VOC, YOLO, CVAT XML, Label Studio's JSON or "
    "makesense's CSV."
)
_TEXT = (".json", ".xml", ".txt", ".csv", ".tsv")


class Member(NamedTuple):
    path: PurePosixPath
    digest: str
    document: Document
    home: Path | None = None
    """What `path` is relative to on this machine: a folder, or an archive."""


class Contents(NamedTuple):
    members: list[Member]
    done: list[PurePosixPath]
    """The folders in an archive that a `DONE` submits."""
    unread: dict[PurePosixPath, str]
    """Files that were not used, each with the cause. None of them names a key frame."""
    images: list[PurePosixPath]


def parse(submission: Submission, largest: int = limits.MAX_LABEL_BYTES) -> Contents:
    """Raises `BadFile` if any label file in it is invalid, or if there is none."""
    (found, images), files, done = submission.unpack(largest), FileSet(), []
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
        with cause_prefix(f"in {file.path}: " if submission.is_zip else ""):
            # A copy, so that the parsed text is freed after each file.
            if document := _read(replace(file), alone=not submission.is_zip):
                members.append(Member(file.path, digest(file.content), document, submission.home))
            else:
                unread[file.path] = "no format that isa reads"
    if not members:
        for file in files.labels[:1]:
            if file.path.suffix.lower() in _TEXT:
                with cause_prefix(f"in {file.path}: "):
                    raise _unknown_format(file)
        raise BadFile("it holds no label file.", _EXPORT)
    return Contents(members, done, unread, images)


def _read(file: LabelFile, alone: bool) -> Document | None:
    """None for something else in an archive, unless it names a frame or lies among labels."""
    text = file.content.replace(b"\0", b"").decode("latin-1")  # whichever UTF it is in
    expected = alone or names_a_frame(file.path.name) or names_a_frame(text)
    is_text = file.path.suffix.lower() == ".txt"
    expected = expected or (is_text and any(map(clutter.is_label_folder, file.path.parts[-3:-1])))
    if not expected and file.path.suffix.lower() not in _TEXT:
        return None
    if reader := next((format for format in FORMATS if format.recognises(file)), None):
        return reader.read(file)
    if expected:
        raise _unknown_format(file)
    return None


def _unknown_format(file: LabelFile) -> BadFile:
    if not (start := file.first_line):
        return BadFile("the file is empty.", "Save or copy it again.")
    if file.xml is not None and "schemas.openxmlformats.org" in file.xml.tag:
        return BadFile("it is part of an Office document.", "Save the table of boxes as CSV.")
    if start.startswith(("```", "//", "/*", "#")):
        return BadFile(f"it starts with {start[:20]!r}, which is no label.", "Remove that line.")
    if "shape_attributes" in file.text or "_via_" in file.text:
        remedy = "In VIA, choose Annotation > Export Annotations (COCO)."
        return BadFile("it is in VIA's own format.", remedy)
    if '"annotation_id"' in file.text:
        return BadFile("it is Label Studio's JSON-MIN.", "Export it again as JSON.")
    if file.xml is not None and file.xml.tag == "View":
        cause = "it is a labeling config, and holds no boxes."
        return BadFile(cause, "In Label Studio, export as JSON.")
    return BadFile("not a label file that isa reads.", _EXPORT)
