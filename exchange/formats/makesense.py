"""makesense's CSV: a row to a box. Older versions write no header, and none quotes a name."""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator

from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around, check_count
from exchange.formats.values import FIX, number, size
from exchange.words import counted

_PLACE = ("bbox_x", "bbox_y", "bbox_width", "bbox_height")
_SIZE = ("image_width", "image_height")
_COLUMNS = ["label_name", *_PLACE, "image_name", *_SIZE]
_HEADER = re.compile(r"(?i)bbox[\s_-]?x[^\r\n]*")
_BARE_ROW = re.compile(r"([,;\t])(?:[-\d.]+\1){4}[^,;\t]+\.[a-zA-Z]+\1\d+\1\d+\s*$")


def recognises(file: LabelFile) -> bool:
    if file.json is not None or file.xml is not None:
        return False
    return bool(_HEADER.search(file.text[:4096]) or _BARE_ROW.search(file.first_line))


def read(file: LabelFile) -> Document:
    """A row with an image's name and no box says that the image is empty."""
    found: dict[tuple[str, int | None, int | None], list[Shape]] = defaultdict(list)
    for where, row in _rows(file):
        if not row["image_name"]:
            raise BadFile(f"{where} has no image_name.", "Give it one, or delete the line.")
        width, height = (size(row.get(key), f"{key} on {where}") for key in _SIZE)
        shapes = found[row["image_name"], width, height]
        if any(row[key] for key in ("label_name", *_PLACE)):
            x, y, wide, high = (number(row[key], f"{key} on {where}") for key in _PLACE)
            shapes.append(Shape(row["label_name"], around([x, y, x + wide, y + high])))
            check_count(len(shapes), row["image_name"])
    collector = Collector()
    images = [
        ImageLabels(name, collector.boxes(shapes, name), width, height)
        for (name, width, height), shapes in found.items()
    ]
    return collector.document(images)


def _rows(file: LabelFile) -> Iterator[tuple[str, dict[str, str]]]:
    """A spreadsheet may have saved it with other separators, and lines above the header."""
    header = _HEADER.search(file.text[:4096])
    delimiter = max(",;\t", key=(header[0] if header else file.first_line).count)
    reader = csv.reader(io.StringIO(file.text, newline=""), delimiter=delimiter)
    columns = None if header else _COLUMNS
    try:
        for raw in reader:
            cells, where = [cell.strip() for cell in raw], f"line {reader.line_num}"
            if any(_key(cell) == "bbox_x" for cell in cells):
                columns = _columns(cells)
            elif columns and any(cells):
                yield where, dict(zip(columns, _fitted(raw, columns, where), strict=True))
    except csv.Error as error:
        raise BadFile(f"line {reader.line_num} is not valid CSV ({error}).", FIX) from error


def _key(cell: str) -> str:
    return re.sub(r"[\s_-]+", "_", cell.lower())


def _columns(header: list[str]) -> list[str]:
    columns = list(map(_key, header))
    while not columns[-1]:
        columns.pop()
    for name in _COLUMNS[:-2]:
        if columns.count(name) != 1:
            raise BadFile(f"it needs exactly one column named {name}.", FIX)
    return columns


def _fitted(cells: list[str], columns: list[str], where: str) -> list[str]:
    while len(cells) > len(columns) and not cells[-1].strip():
        cells = cells[:-1]
    extra = len(cells) - len(columns)
    if extra > 0 and columns == _COLUMNS:  # a class whose name has a comma
        cells = [",".join(cells[: extra + 1]), *cells[extra + 1 :]]
    elif extra:
        values = counted(len(cells), "value")
        raise BadFile(f"{where} has {values} for {len(columns)} columns.", FIX)
    return [cell.strip() for cell in cells]
