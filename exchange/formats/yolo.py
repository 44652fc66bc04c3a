"""YOLO's text files: one to a picture, classes by number, places as shares of the picture."""

import re

import yaml

from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.formats.class_lists import class_list
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around, centred, check_count
from exchange.formats.values import MEND, count, number, track

_FAR_OUTSIDE = 2.0
"""A box may pass the picture's edge, but a value beyond this is in pixels."""


def recognises(file: LabelFile) -> bool:
    """An empty `.txt` is a picture with no objects."""
    if not file.first_line:
        return file.path.suffix.lower() == ".txt" and file.path.name != "gt.txt"
    if re.fullmatch(r"\d{1,4}\s*", file.text):  # cut off after the first class number
        return file.path.suffix.lower() == ".txt"
    return bool(re.match(r"\d+(\.0+)?\s+(-?[\d.]|nan|inf)[^\s]*\s", file.first_line + " ", re.I))


def read(file: LabelFile) -> Document:
    listing, collector, shapes = class_list(file), Collector(), []
    check_count(sum(map(bool, file.lines)), file.path.name)
    _check_end(file)
    names = listing.names if listing else None
    for row, line in enumerate(file.lines, 1):
        if line:
            shape = _shape(line.split(), f"line {row}")
            if listing and names is not None:
                if shape.label not in names:
                    raise BadFile(
                        f"line {row} has class number {shape.label}, which {listing.name} "
                        "does not list. Hand in the class list that the editor used."
                    )
                shape = shape._replace(label=names[shape.label])
            shapes.append(shape)
    picture = Picture(str(file.path), collector.boxes(shapes, file.path.name), 1, 1)
    notes = file.companion("notes.json")
    from_label_studio = notes is not None and b"Label Studio" in notes.content
    return Document(
        collector.classes, [picture], lists_unopened=from_label_studio, numbered=names is None
    )


def text(picture: Picture) -> str:
    """Without the ignore regions, for which YOLO has no form."""
    objects, wide, high = picture.boxes.objects, picture.width or 1, picture.height or 1
    return "".join(
        f"{label} {(x1 + x2) / 2 / wide:.8f} {(y1 + y2) / 2 / high:.8f} "
        f"{(x2 - x1) / wide:.8f} {(y2 - y1) / high:.8f}\n"
        for label, (x1, y1, x2, y2) in zip(objects.label, objects.xyxy.tolist(), strict=True)
    )


def data_yaml(classes: list[str], train: str, val: str) -> str:
    listing = {"train": train, "val": val, "nc": len(classes), "names": dict(enumerate(classes))}
    return yaml.safe_dump(listing, allow_unicode=True, sort_keys=False)


def _check_end(file: LabelFile) -> None:
    """A number that is cut short is still a number. Many editors write no last line end."""
    if not file.lines or file.text[-1].isspace():
        return
    *others, last = (cell for line in file.lines[-20:] for cell in line.split()[1:] or ["."])
    decimals = [cell.partition(".")[2] for cell in others]
    widths = set(map(len, decimals))
    padded = len(widths) == 1 and any(len(part) > 2 and part[-1] == "0" for part in decimals)
    is_short = padded and len(last.partition(".")[2]) < max(widths)
    if last.endswith(".") or (len(file.lines[-1].split()) == 5 and (is_short or last == "0")):
        raise BadFile(f"line {len(file.lines)} is cut off. Save or copy the file again.")


def _shape(cells: list[str], where: str) -> Shape:
    """A box, a box and its score or track, or the points of a polygon or a turned box."""
    label = str(count(cells[0], f"the class on {where}"))
    values = [number(cell, f"a value on {where}") for cell in cells[1:]]
    is_box = len(values) in (4, 5)
    if not is_box and (len(values) < 6 or len(values) % 2):
        raise BadFile(f"{where} has {len(cells)} values, so it is cut off or no YOLO box. {MEND}")
    if max(map(abs, values[:4] if is_box else values)) > _FAR_OUTSIDE:
        raise BadFile(f"{where} is in pixels, and YOLO's values are shares from 0 to 1. {MEND}")
    shape = Shape(label, centred(*values[:4]) if is_box else around(values))
    if len(values) != 5:
        return shape
    is_score = 0 < values[4] < 1 or "." in cells[5]
    return shape._replace(score=values[4]) if is_score else shape._replace(track=track(cells[5]))
