"""Create ML's JSON, which labelImg can be switched to. Boxes are given by their centre."""

from typing import Annotated, Any

from pydantic import Field, RootModel

from exchange.document import Document, ImageLabels
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Shape, centred
from exchange.formats.values import Entry, OnePicture, Pixels, is_yes, validated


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
    annotations: Annotated[list[_Box], OnePicture]
    verified: Any = None


class _File(RootModel):
    root: list[_Image] = Field(fail_fast=True)


def recognises(file: LabelFile) -> bool:
    first = file.json[0] if file.json and isinstance(file.json, list) else None
    return isinstance(first, dict) and {"image", "annotations"} <= first.keys()


def read(file: LabelFile) -> Document:
    collector, pictures = Collector(), []
    images = validated(_File, file.json, "Create ML").root
    field = "image" if len(images) == 1 else None
    for image in images:
        shapes = [Shape(b.label, centred(**dict(b.coordinates))) for b in image.annotations]
        boxes = collector.boxes(shapes, image.image)
        pictures.append(
            ImageLabels(image.image, boxes, marked=is_yes(image.verified), name_field=field)
        )
    return Document(collector.classes, pictures)
