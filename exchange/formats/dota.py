"""DOTA's text files, which Roboflow calls YOLOv5 OBB: four corners in pixels, a class's name,
and whether the object is difficult. As in VOC, a difficult one is an ignore region."""

import re

from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around, check_count
from exchange.formats.values import FIX, number

_HEADER = ("imagesource:", "gsd:")
_ROW = re.compile(r"((?:-?[\d.]+(?:e[-+]?\d+)?\s+){8})(?!nan\b|inf\b)([^\W\d].*?)(?:\s+([012]))?")


def recognises(file: LabelFile) -> bool:
    return file.first_line.startswith(_HEADER) or bool(_ROW.fullmatch(file.first_line.strip()))


def read(file: LabelFile) -> Document:
    check_count(sum(map(bool, file.lines)) - len(_HEADER), file.path.name)
    collector, shapes = Collector(), []
    for at, line in enumerate(file.lines, 1):
        if line and not line.startswith(_HEADER):
            if not (row := _ROW.fullmatch(line[:4096])):
                raise BadFile(f"line {at} is cut off or no DOTA row.", FIX)
            points = [number(cell, f"a value on line {at}") for cell in row[1].split()]
            shapes.append(Shape(row[2], around(points), ignore=row[3] in ("1", "2")))
    image = ImageLabels(str(file.path), collector.boxes(shapes, file.path.name))
    return collector.document([image])
