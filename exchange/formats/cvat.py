"""CVAT's own XML: for images, which are named, and for video, whose frames are numbered."""

import re
from collections import defaultdict
from xml.etree.ElementTree import Element

from exchange.boxes import NO_TRACK
from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import (
    Collector,
    Corners,
    Shape,
    around,
    check_count,
    ellipse,
    turned,
)
from exchange.formats.values import MEND, count, is_yes, number, size, track
from exchange.limits import MAX_FRAMES

CORNERS = ("xtl", "ytl", "xbr", "ybr")
CROWD = "iscrowd"
"""The attribute that marks an ignore region, for which CVAT has nothing of its own."""


def recognises(file: LabelFile) -> bool:
    return file.xml is not None and file.xml.tag == "annotations"


def read(file: LabelFile) -> Document:
    root, collector = file.xml, Collector()
    assert root is not None
    pictures = [_image(image, collector) for image in root.iterfind("image")]
    if not pictures:
        pictures = _frames(root, collector)
    elif root.find("track") is not None:
        raise BadFile("it has both images and tracks. Export it as CVAT for images.")
    return Document(collector.classes, pictures, other_shapes=collector.other_shapes)


def _image(image: Element, collector: Collector) -> Picture:
    name = image.get("name", "")
    check_count(len(image), name)
    drawn = (_shape(entry, entry.get("label", ""), name, collector) for entry in image)
    width, height = (size(image.get(s), f"the {s} of {name}") for s in ("width", "height"))
    return Picture(name, collector.boxes([s for s in drawn if s], name), width, height)


def _frames(root: Element, collector: Collector) -> list[Picture]:
    if root.find("meta/project") is not None:
        raise BadFile("it holds a project, whose tasks share frame numbers. Export each task.")
    listed = _listed_frames(root)
    shapes: dict[int, list[Shape]] = defaultdict(list)
    for entry in root.iterfind("track"):
        label, identity, due = entry.get("label", ""), track(entry.get("id")), None
        steps = [(count(e.get("frame"), "a frame number"), e) for e in entry if e.tag != "track"]
        for frame, step in sorted(steps, key=lambda pair: pair[0]):
            if due is not None and frame > due:
                raise BadFile(
                    f"track {identity} jumps to frame {frame} without ending, so the boxes "
                    "between are missing. Load it into CVAT and export it again, or use COCO."
                )
            shape = _shape(step, label, f"frame {frame}", collector)
            due = frame + listed.step if shape else None
            if shape:
                shapes[frame].append(shape._replace(track=identity))
    width, height = (
        size(root.findtext(f"meta//original_size/{s}"), f"the {s}") for s in ("width", "height")
    )
    source = root.findtext("meta/source") or root.findtext("meta/task/source") or None
    pictures = []
    for frame in sorted({*listed, *shapes}):
        name = f"frame_{frame:06d}"
        boxes = collector.boxes(shapes.get(frame, []), name)
        pictures.append(Picture(name, boxes, width, height, source, frame))
    return pictures


def _listed_frames(root: Element) -> range:
    start, length = (
        size(root.findtext(f"meta/*/{key}"), key) or 0 for key in ("start_frame", "size")
    )
    if length > MAX_FRAMES:
        raise BadFile(f"it has {length} frames, and the limit is {MAX_FRAMES}. Export it in parts.")
    every = re.search(r"step\s*=\s*([1-9]\d{0,8})", root.findtext("meta//frame_filter") or "")
    step = int(every[1]) if every else 1
    return range(start, start + length * step, step)


def _shape(entry: Element, label: str, where: str, collector: Collector) -> Shape | None:
    if entry.tag == "tag" or is_yes(entry.get("outside")):
        return None
    corners = _corners(entry, where)
    if corners is None:
        collector.pass_over(entry.tag, where)
        return None
    extra = {a.get("name"): a.text for a in entry.iterfind("attribute")}
    return Shape(label, corners, track(extra.get("track_id", NO_TRACK)), is_yes(extra.get(CROWD)))


def _corners(entry: Element, where: str) -> Corners | None:
    def values(*keys: str) -> list[float]:
        return [number(entry.get(key), f"{key} of a {entry.tag} on {where}") for key in keys]

    (angle,) = values("rotation") if entry.get("rotation") else (0.0,)
    if entry.tag == "box":
        return turned(around(values(*CORNERS)), angle)
    if entry.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        return ellipse(x, y, rx, ry, angle)
    if entry.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return around([left, top, left + width, top + height])
    if entry.tag == "polygon":
        parts = re.split("[,;]", entry.get("points", "").strip("; "))
        if len(parts) % 2:
            raise BadFile(f"a polygon on {where} has half a point. {MEND}")
        return around([number(part, f"a point of a polygon on {where}") for part in parts])
    return None
