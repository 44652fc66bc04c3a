"""CVAT's own XML: for images, which are named, and for video, whose frames are numbered."""

import re
from xml.etree.ElementTree import Element

from exchange import attributes
from exchange.clutter import VIDEO_SUFFIXES
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats import cvat_tracks
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Corners, Shape, around, check_count, ellipse, rotated
from exchange.formats.values import FIX, is_yes, number, size, track

CORNERS = ("xtl", "ytl", "xbr", "ybr")
CROWD = "iscrowd"
"""The attribute that marks an ignore region, for which CVAT has nothing of its own."""


def recognises(file: LabelFile) -> bool:
    return file.xml is not None and file.xml.tag == "annotations"


def read(file: LabelFile) -> Document:
    root, collector = file.xml, Collector()
    assert root is not None
    videos = cvat_tracks.videos(root)
    images = [_image(image, videos, collector) for image in root.iterfind("image")]
    if images and root.find("track") is not None:
        raise BadFile("it has both images and tracks.", "Export it as CVAT for images.")
    tasks = [] if images else cvat_tracks.timelines(root, collector, _shape)
    return collector.document(images, timelines=tasks)


def _image(
    image: Element, videos: dict[str | None, tuple[str, int]], collector: Collector
) -> ImageLabels:
    name = image.get("name", "")
    check_count(len(image), name)
    drawn = (_shape(entry, entry.get("label", ""), name, collector) for entry in image)
    width, height = (size(image.get(s), f"the {s} of {name}") for s in ("width", "height"))
    boxes = collector.boxes([shape for shape in drawn if shape], name)
    source, first = videos.get(image.get("task_id")) or videos.get(None) or ("", 0)
    frame = re.fullmatch(r"frame_(\d{6,9})(\.\w+)?", name)
    if frame and source.lower().endswith(VIDEO_SUFFIXES):
        index = int(frame[1]) - (first if int(frame[1]) >= first else 0)
        return ImageLabels(name, boxes, width, height, source, index)
    # An id counts from 0, so a name that agrees with it does too.
    position = int(frame[1]) if frame and str(int(frame[1])) == image.get("id") else None
    return ImageLabels(name, boxes, width, height, None, position, folder=image.get("subset", ""))


def _shape(entry: Element, label: str, where: str, collector: Collector) -> Shape | None:
    if entry.tag == "tag" or is_yes(entry.get("outside")):
        return None
    corners = _corners(entry, where)
    if corners is None:
        collector.skip_shape(entry.tag, where)
        return None
    extra = attributes.from_xml((a.get("name"), a.text) for a in entry.iterfind("attribute"))
    if entry.get(attributes.OCCLUDED) is not None:
        extra[attributes.OCCLUDED] = is_yes(entry.get(attributes.OCCLUDED))
    identity, is_region = track(extra.get("track_id")), is_yes(extra.get(CROWD))
    return Shape(label, corners, identity, is_region, attributes=attributes.pack(extra))


def _corners(entry: Element, where: str) -> Corners | None:
    def values(*keys: str) -> list[float]:
        return [number(entry.get(key), f"{key} of a {entry.tag} on {where}") for key in keys]

    (angle,) = values("rotation") if entry.get("rotation") else (0.0,)
    if entry.tag == "box":
        return rotated(around(values(*CORNERS)), angle)
    if entry.tag == "ellipse":
        x, y, rx, ry = values("cx", "cy", "rx", "ry")
        return ellipse(x, y, rx, ry, angle)
    if entry.tag == "mask":
        left, top, width, height = values("left", "top", "width", "height")
        return around([left, top, left + width, top + height])
    if entry.tag == "polygon":
        parts = re.split("[,;]", entry.get("points", "").strip("; "))
        if len(parts) % 2:
            raise BadFile(f"a polygon on {where} has half a point.", FIX)
        return around([number(part, f"a point of a polygon on {where}") for part in parts])
    return None
