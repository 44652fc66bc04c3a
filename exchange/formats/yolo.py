"""YOLO's text files: one to an image, classes by number, coordinates normalised to 0..1."""

import re

from exchange.clutter import YAML_SUFFIXES
from exchange.document import Document, ImageLabels
from exchange.formats import yolo_rows
from exchange.formats.class_lists import class_list
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, check_count


def recognises(file: LabelFile) -> bool:
    """An empty `.txt` is an image with no objects."""
    if not file.first_line:
        return file.path.suffix.lower() == ".txt" and file.path.name != "gt.txt"
    if re.fullmatch(r"\d{1,4}\s*", file.text):  # cut off after the first class number
        return file.path.suffix.lower() == ".txt"
    return bool(re.match(r"\d+(\.0+)?\s+(-?[\d.]|nan|inf)[^\s]*\s", file.first_line + " ", re.I))


def read(file: LabelFile) -> Document:
    listing, collector = class_list(file), Collector()
    check_count(sum(map(bool, file.lines)), file.path.name)
    boxes = collector.boxes(yolo_rows.shapes(file, listing), file.path.name)
    notes = file.companion("notes.json")
    is_described = listing is not None and listing.name.lower().endswith(YAML_SUFFIXES)
    return collector.document(
        [ImageLabels(str(file.path), boxes, 1, 1, relative=True)],
        lists_unopened=notes is not None and b"Label Studio" in notes.content,
        numbered=listing is None,
        unlisted_are_empty=is_described or "labels" in file.path.parts,
    )


def text(image: ImageLabels) -> str:
    """Without the ignore regions, for which YOLO has no form."""
    objects, wide, high = image.boxes.objects, image.width or 1, image.height or 1
    return "".join(
        f"{label} {(x1 + x2) / 2 / wide:.8f} {(y1 + y2) / 2 / high:.8f} "
        f"{(x2 - x1) / wide:.8f} {(y2 - y1) / high:.8f}\n"
        for label, (x1, y1, x2, y2) in zip(objects.label, objects.xyxy.tolist(), strict=True)
    )


def data_yaml(classes: list[str], train: str, val: str) -> str:
    import yaml  # slow to import

    listing = {"train": train, "val": val, "nc": len(classes), "names": dict(enumerate(classes))}
    return yaml.safe_dump(listing, allow_unicode=True, sort_keys=False)
