"""Pascal VOC's XML, one file to an image.

Corners are taken as they stand: no editor shifts them by the one pixel of the original set.
A `difficult` object, which VOC's own evaluation leaves out, is an ignore region.
"""

from pathlib import PureWindowsPath
from xml.etree.ElementTree import Element, SubElement, indent, tostring

from exchange import attributes
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, around, check_count, rotated, shapes_of
from exchange.formats.values import FIX, as_text, is_yes, number, size, track
from exchange.names import base_name

_CORNERS = ("xmin", "ymin", "xmax", "ymax")
_NO_POSE = "Unspecified"


def recognises(file: LabelFile) -> bool:
    return file.xml is not None and file.xml.tag == "annotation"


def read(file: LabelFile) -> Document:
    root, collector = file.xml, Collector()
    assert root is not None
    name = (root.findtext("filename") or root.findtext("path") or "").strip() or file.path.name
    check_count(len(root.findall(".//object")), name)
    shapes = [_shape(entry, count) for count, entry in enumerate(root.iter("object"), 1)]
    width, height = (size(root.findtext(f"size/{s}"), f"the {s}") for s in ("width", "height"))
    marked = is_yes(root.get("verified"))
    noted = PureWindowsPath(root.findtext("path") or "").parent
    folder = noted.as_posix() if noted.name else (root.findtext("folder") or "").strip()
    boxes = collector.boxes(shapes, name)
    image = ImageLabels(
        name, boxes, width, height, marked=marked, folder=folder, name_field="<filename>"
    )
    return collector.document([image])


def text(image: ImageLabels, document: Document) -> str:
    root = Element("annotation", {"verified": "yes"} if image.marked else {})
    _add(root, filename=base_name(image.file_name))
    _add(SubElement(root, "size"), width=image.width, height=image.height, depth=3)
    for shape in shapes_of(image, document.classes):
        entry = SubElement(root, "object")
        values = attributes.unpack(shape.attributes)
        _add(entry, name=shape.label, pose=attributes.as_text(values.pop("pose", _NO_POSE)))
        _add(entry, truncated=int(is_yes(values.pop("truncated", 0))), difficult=int(shape.ignore))
        if attributes.OCCLUDED in values:
            _add(entry, occluded=int(is_yes(values.pop(attributes.OCCLUDED))))
        corners = dict(zip(_CORNERS, map(as_text, shape.corners), strict=True))
        _add(SubElement(entry, "bndbox"), **corners)
        if values:
            listing = SubElement(entry, "attributes")
            for name, value in (map(attributes.as_text, pair) for pair in values.items()):
                _add(SubElement(listing, "attribute"), name=name, value=value)
    indent(root)
    return tostring(root, encoding="unicode") + "\n"


def _shape(entry: Element, count: int) -> Shape:
    if entry.find("bndbox") is None:
        raise BadFile(f"object {count} has no bndbox.", FIX)
    corners = [number(entry.findtext(f"bndbox/{c}"), f"{c} of object {count}") for c in _CORNERS]
    # CVAT puts a box's angle, its track and its attributes here.
    pairs = ((a.findtext("name"), a.findtext("value")) for a in entry.iterfind("attributes/*"))
    extra = attributes.from_xml(pairs)
    angle = number(str(extra.get("rotation") or 0), f"the rotation of object {count}")
    if (occluded := entry.findtext(attributes.OCCLUDED)) is not None:
        extra[attributes.OCCLUDED] = is_yes(occluded)
    if is_yes(entry.findtext("truncated")):
        extra["truncated"] = True
    if (pose := (entry.findtext("pose") or "").strip()).lower() != _NO_POSE.lower():
        extra.setdefault("pose", pose)
    return Shape(
        entry.findtext("name") or "",
        rotated(around(corners), angle),
        track(extra.get("track_id")),
        is_yes(entry.findtext("difficult")),
        attributes=attributes.pack(extra),
    )


def _add(parent: Element, **children: object) -> None:
    for tag, value in children.items():
        SubElement(parent, tag).text = str(value)
