"""Create ML's JSON, which labelImg can be switched to. Boxes are given by their centre."""

from typing import Annotated, Any

from pydantic import Field, RootModel

from exchange.document import Document, ImageLabels
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, centred
from exchange.formats.values import Capped, Entry, Pixels, is_yes, validated


class _Place(Entry):
    x: Pixels
    y: Pixels
    width: Pixels
    height: Pixels


class _Box(Entry):
    label: str
    coordinates: _Place


class _Image(Entry):
    image: str
    annotations: Annotated[list[_Box], Capped]
    verified: Any = None


class _File(RootModel):
    root: list[_Image] = Field(fail_fast=True)


def recognises(file: LabelFile) -> bool:
    first = file.json[0] if file.json and isinstance(file.json, list) else None
    return isinstance(first, dict) and {"image", "annotations"} <= first.keys()


def read(file: LabelFile) -> Document:
    collector, images = Collector(), []
    entries = validated(_File, file.json, "Create ML").root
    field = "image" if len(entries) == 1 else None
    for image in entries:
        shapes = [Shape(b.label, centred(**dict(b.coordinates))) for b in image.annotations]
        boxes = collector.boxes(shapes, image.image)
        marked = is_yes(image.verified)
        images.append(ImageLabels(image.image, boxes, marked=marked, name_field=field))
    return collector.document(images)
