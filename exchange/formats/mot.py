"""MOTChallenge's text file: one to a clip. Frames and classes count from 1, unless one is 0.

Corners are taken as they stand, as CVAT and Datumaro take them.
"""

import re
from contextlib import suppress
from dataclasses import replace

from exchange.document import Document, FrameSequence, ImageLabels
from exchange.errors import BadFile
from exchange.formats.class_lists import class_list
from exchange.formats.label_file import FileSet, LabelFile
from exchange.formats.shapes import Collector, Shape, around, check_frames
from exchange.formats.values import FIX, count, number, track
from exchange.words import counted

UNNAMED = "MOT class "

_USUAL_NAMES = ("gt.txt", "det.txt")
_HEADER_LINES = 4
_FRAME, _ID, _SCORE, _CLASS = 0, 1, 6, 7
_NO_SCORES = {-1, 0, 1}
"""In ground truth, that column is 0 for an ignore region and 1 for an object."""


def recognises(file: LabelFile) -> bool:
    line = _first_row(file)
    if not line:
        return file.path.name.lower() in _USUAL_NAMES and not file.first_line
    if re.match(r"[\d.e+]+\s*[,;]\s*-?[\d.e+]+(\s*[,;][^,;]*){4}", line):
        return True
    # With spaces it could be a YOLO row, whose values are normalised, or a polygon in pixels.
    with suppress(ValueError):
        frame, identity, _, _, width, height, *rest = map(float, line.split())
        is_flagged = 1 <= len(rest) <= 4 and (rest[0] <= 1 or rest[-1] == -1)
        in_pixels = frame.is_integer() and identity.is_integer() and min(width, height) > 1
        return in_pixels and (is_flagged or file.path.name.lower() in _USUAL_NAMES)
    return False


def read(file: LabelFile) -> Document:
    """`frames.txt`, which `isa export` adds, names the frames. Without it they are numbered."""
    rows, collector = _rows(file), Collector()
    first_frame, first_class = _firsts(rows)
    if len(file.submitted.labels) > 1:  # one tool wrote all the sequences of a data set
        others = file.submitted.cached(_firsts_of_all)
        first_frame, first_class = min(first_frame, others[0]), min(first_class, others[1])
    frames = [int(row[_FRAME]) - first_frame for row in rows]
    check_frames(used := max(frames, default=-1) + 1)
    boxes = collector.numbered(_shapes(file, rows, first_class), frames, file.path.name)
    info, named = file.companion("seqinfo.ini"), file.companion("frames.txt")
    pairs = (line.lower().partition("=") for line in (info.lines if info else ()))
    stated = {key.strip(): value.strip(" \t\"'") for key, _, value in pairs}
    length, width, height = (
        int(value) if re.fullmatch(r"\d{1,9}", value := stated.get(key, "")) else None
        for key in ("seqlength", "imwidth", "imheight")
    )
    check_frames(length := len(named.lines) if named else length or used)
    if used > length:
        last, source = used - 1 + first_frame, "frames.txt" if named else "seqinfo.ini"
        raise BadFile(f"it has frame {last}, but {source} has {counted(length, 'frame')}.", FIX)
    whole = ImageLabels(file.path.name, boxes, width, height, folder=stated.get("name", ""))
    if named:
        per_frame = zip(named.lines, boxes.by_frame(length), strict=True)
        images = [replace(whole, file_name=name, boxes=own.but(frame=0)) for name, own in per_frame]
        return collector.document(images)
    timeline = FrameSequence(whole, range(length), first_frame=first_frame)
    if not class_list(file):
        names = collector.document([]).classes
        numbers = [int(n.removeprefix(UNNAMED)) - first_class if UNNAMED in n else 0 for n in names]
        return collector.document([], timelines=[timeline], class_numbers=numbers)
    return collector.document([], timelines=[timeline])


def _first_row(file: LabelFile) -> str:
    if file.first_line.startswith(("{", "[", "<")):
        return ""
    lines = file.text.lstrip()[:4096].replace('"', "").splitlines()[:_HEADER_LINES]
    return next(filter(_starts_as_row, lines), "").strip()


def _starts_as_row(line: str) -> bool:
    """A comment, a header or a spreadsheet's title may come before the first."""
    return bool(re.match(r'\s*"?\d', line))


def _rows(file: LabelFile) -> list[list[float]]:
    first = _first_row(file)
    separator = next((mark for mark in ";," if first.count(mark) >= 5), None)
    rows, columns = list[list[float]](), 0
    for at, line in enumerate(file.lines, 1):
        if _starts_as_row(line) or (rows and line.strip(",;") and not line.startswith("#")):
            cells = line.replace('"', "").rstrip(",;").split(separator)
            what = f"a value on line {at}"
            columns = columns or len(cells)
            if len(cells) != columns or not 6 <= columns <= 10:
                values = counted(len(cells), "value")
                raise BadFile(f"line {at} has {values}, so it is cut off or no MOT row.", FIX)
            frame = count(cells[_FRAME], f"the frame on line {at}")
            rows.append([frame, _identity(cells[_ID]), *(number(c, what) for c in cells[2:])])
    return rows


def _identity(cell: str) -> int:
    """numpy's `savetxt` writes 7 as 7.000000000000000000e+00."""
    with suppress(ValueError):
        return track(float(cell))
    return track(cell)


def _classes(rows: list[list[float]]) -> list[int]:
    """-1 for none. Of ten columns, the last three may be world coordinates."""
    ends = {value for row in rows if len(row) == 10 for value in row[_CLASS + 1 :]}
    found = [row[_CLASS] if len(row) > _CLASS else -1.0 for row in rows]
    if not ends <= {-1, 0, 1, 2} or not all(float(value).is_integer() for value in found):
        return [-1] * len(rows)
    return [max(-1, int(value)) for value in found]


def _firsts(rows: list[list[float]]) -> tuple[int, int]:
    """The numbers of the first frame and the first class."""
    frame = any(row[_FRAME] == 0 for row in rows)
    label = any(
        # VisDrone gives its ignore regions the class 0, and counts the real ones from 1.
        label == 0 and row[_SCORE] != 0
        for row, label in zip(rows, _classes(rows), strict=True)
    )
    return int(not frame), int(not label)


def _firsts_of_all(files: FileSet) -> tuple[int, int]:
    firsts = [(1, 1)]
    for file in map(replace, files.labels):
        with suppress(BadFile):  # which is raised when that file is read
            if file.path.name.lower() != "det.txt" and recognises(file):
                firsts.append(_firsts(_rows(file)))
    return min(frame for frame, _ in firsts), min(label for _, label in firsts)


def _shapes(file: LabelFile, rows: list[list[float]], first_class: int) -> list[Shape]:
    listing = class_list(file)
    names = listing.names if listing else {"0": "pedestrian"}
    unstated = next(iter(names.values())) if len(names) == 1 else "pedestrian"
    column = [row[_SCORE] if len(row) > _SCORE else 1.0 for row in rows]
    has_scores = not set(column) <= _NO_SCORES
    shapes = []
    for row, score, label in zip(rows, column, _classes(rows), strict=True):
        x, y, width, height = row[2:6]
        name = unstated if label < 0 else names.get(str(label - first_class), f"{UNNAMED}{label}")
        details = (False, score) if has_scores else (score == 0, 1.0)
        shapes.append(Shape(name, around([x, y, x + width, y + height]), int(row[_ID]), *details))
    return shapes
