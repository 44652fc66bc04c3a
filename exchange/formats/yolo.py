"""YOLO's text files: one to a picture, classes by number, places as shares of the picture."""

import re
from functools import lru_cache

import yaml

from exchange.clutter import CLASS_LISTS
from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around, centred, check_count
from exchange.formats.values import MEND, count, number, track
from exchange.limits import MAX_CLASS_LIST_BYTES

_FAR_OUTSIDE = 2.0
"""A box may pass the picture's edge, but a value beyond this is in pixels."""


def recognises(file: LabelFile) -> bool:
    """An empty `.txt` is a picture with no objects."""
    if not file.first_line:
        return file.path.suffix.lower() == ".txt" and file.path.name != "gt.txt"
    return bool(re.match(r"\d+(\.0+)?\s+(-?[\d.]|nan|inf)[^\s]*\s", file.first_line + " ", re.I))


def read(file: LabelFile) -> Document:
    listing, collector, shapes = file.companion(*CLASS_LISTS), Collector(), []
    check_count(file.text.strip().count("\n"), file.path.name)
    names = class_names(listing.path.name, listing.content) if listing else None
    for row, line in enumerate(file.lines, 1):
        if line:
            shape = _shape(line.split(), f"line {row}")
            if listing and names is not None:
                if shape.label not in names:
                    raise BadFile(
                        f"line {row} has class number {shape.label}, which {listing.path.name} "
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


@lru_cache(maxsize=1)  # every label file of a data set asks for the same list
def class_names(name: str, content: bytes) -> dict[str, str]:
    """By their number from 0, as text."""
    if len(content) > MAX_CLASS_LIST_BYTES:
        raise BadFile(f"{name} is too large for a list of classes. Remove it.")
    try:
        listed = content.decode("utf-8-sig")
        if name.endswith((".yaml", ".yml")):
            names = yaml.load(listed, yaml.BaseLoader)["names"]  # builds only text, lists and dicts
        else:
            names = listed.strip().splitlines()
        numbered = enumerate(names) if isinstance(names, list) else names.items()
        return {str(number): entry.strip() for number, entry in numbered}
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadFile(f"{name} is not a list of class names in UTF-8. {MEND}") from None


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
