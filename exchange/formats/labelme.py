"""The JSON that labelme and X-AnyLabeling keep beside each image."""

import json
import math
from typing import Annotated, Any

from pydantic import Field

from exchange import attributes
from exchange.boxes import NO_TRACK
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Corners, Shape, around, ellipse, shapes_of
from exchange.formats.values import (
    FIX,
    Capped,
    Count,
    Entry,
    Pixels,
    Score,
    Track,
    is_yes,
    validated,
)

_VERSION = "5.0.1"
"""The layout that is written has rectangles by two corners, which both editors open."""
_WITHOUT_AREA = ("point", "points", "line", "linestrip")


class _Shape(Entry):
    label: str | None = None
    points: list[tuple[Pixels, Pixels]] = Field(fail_fast=True)
    shape_type: str | None = None
    group_id: Track = NO_TRACK
    difficult: Any = None
    score: Score = 1.0
    flags: Any = None
    attributes: Any = None
    description: Any = None

    def packed_attributes(self) -> str:
        """labelme has checkboxes and a description. X-AnyLabeling has attributes too."""
        parts = self.attributes, self.flags, {"description": self.description}
        return attributes.pack({k: v for p in parts if isinstance(p, dict) for k, v in p.items()})

    def corners(self) -> Corners:
        if self.shape_type == "circle":  # its centre, and a point on it
            radius = math.dist(*self.points[:2])
            return ellipse(*self.points[0], radius, radius)
        return around([value for point in self.points for value in point])


class _File(Entry):
    shapes: Annotated[list[_Shape], Capped]
    imagePath: str | None = None
    imageWidth: Count | None = None
    imageHeight: Count | None = None
    flags: dict[str, Any] | None = None
    checked: Any = None
    isa_session: str | None = None


def recognises(file: LabelFile) -> bool:
    return isinstance(file.json, dict) and bool({"shapes", "imagePath"} & file.json.keys())


def read(file: LabelFile) -> Document:
    data, collector, shapes = validated(_File, file.json, "labelme"), Collector(), []
    name = data.imagePath or file.path.name
    for number, shape in enumerate(data.shapes):
        if shape.shape_type in _WITHOUT_AREA:
            collector.skip_shape(str(shape.shape_type), name)
        elif len(shape.points) < 2:
            raise BadFile(f"shapes[{number}] has fewer than two points.", FIX)
        else:
            details = (
                shape.group_id,
                is_yes(shape.difficult),
                shape.score,
                shape.packed_attributes(),
            )
            shapes.append(Shape(shape.label or "", shape.corners(), *details))
    marked = is_yes(data.checked) or is_yes((data.flags or {}).get("reviewed"))
    boxes = collector.boxes(shapes, name)
    image = ImageLabels(
        name, boxes, data.imageWidth, data.imageHeight, marked=marked, name_field="imagePath"
    )
    return collector.document([image], session=data.isa_session)


def text(image: ImageLabels, document: Document) -> str:
    """labelme shows each flag as a checkbox, and both editors keep keys that they do not know."""
    shapes: list[dict[str, Any]] = [
        {
            "label": shape.label,
            "points": [shape.corners[:2], shape.corners[2:]],
            "group_id": None if shape.track == NO_TRACK else shape.track,
            "shape_type": "rectangle",
        }
        | _attribute_keys(shape)
        | ({"difficult": True} if shape.ignore else {})
        for shape in shapes_of(image, document.classes)
    ]
    sidecar = {
        "version": _VERSION,
        "flags": {"reviewed": bool(image.marked)},
        "shapes": shapes,
        "imagePath": image.file_name,
        "imageData": None,
        "imageHeight": image.height,
        "imageWidth": image.width,
        "isa_session": document.session,
    }
    return json.dumps(sidecar, indent=2) + "\n"


def _attribute_keys(shape: Shape) -> dict[str, Any]:
    """labelme refuses a flag that is not a boolean, and a description that is not text."""
    values = attributes.unpack(shape.attributes)
    keys: dict[str, Any] = {"flags": {k: v for k, v in values.items() if isinstance(v, bool)}}
    if isinstance(values.get("description"), str):
        keys["description"] = values.pop("description")
    rest = {name: value for name, value in values.items() if name not in keys["flags"]}
    return keys | {"attributes": rest} if rest else keys
