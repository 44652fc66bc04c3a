"""The COCO detection format, in the dialects that editors write."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, get_args

from pydantic import BeforeValidator, Field

from exchange import attributes
from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, ImageLabels, Origin
from exchange.errors import BadFile, IsaError
from exchange.files import write_lines
from exchange.formats import masks
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import Collector, Corners, around, check_count, rotated, shapes_of
from exchange.formats.values import FIX, Count, Entry, Pixels, Score, Track, is_yes, validated

_IMAGE_KEYS = (
    *("file_name", "width", "height"),
    *("source", "frame_index", "origin", "annotator", "reason"),
)
_BOOKKEEPING = {
    *("id", "image_id", "category_id", "bbox", "bbox_mode", "area", "segmentation", "keypoints"),
    *("num_keypoints", "iscrowd", "ignore", "score", "confidence", "track_id", "origin"),
    *("attributes", "supercategory", "category", "category_name", "label", "isbbox", "color"),
    *("creator", "width", "height", "dataset_id", "video_id", "frame_id", "instance_id"),
}
"""An annotation's other plain values are attributes: FiftyOne moves them up there."""


def _as_id(value: Any) -> str:
    """7, 7.0 and "7" are one id."""
    return str(value).removesuffix(".0")


_Id = Annotated[str, BeforeValidator(_as_id)]
_Text = Annotated[str | None, BeforeValidator(lambda v: v if isinstance(v, str) else None)]


class _Image(Entry):
    id: _Id
    file_name: str
    width: Count | None = None
    height: Count | None = None
    frame_index: Count | None = None
    source: _Text = None  # other tools have their own uses for these keys
    origin: _Text = None
    annotator: _Text = None


class _Category(Entry):
    id: _Id
    name: str


class _Outline(Entry):
    segmentation: list[Pixels] = Field(fail_fast=True)


class _Attributes(Entry):
    """CVAT keeps these under `attributes`, and FiftyOne moves them up."""

    rotation: Pixels | None = None
    track_id: Track = NO_TRACK


class _Nested(_Attributes):
    occluded: Any = None
    iscrowd: Any = None


class _Annotation(_Attributes):
    image_id: _Id
    category_id: _Id
    bbox: Annotated[
        tuple[Pixels, Pixels, Pixels, Pixels] | None, BeforeValidator(lambda v: v or None)
    ] = None
    segmentation: Any = None
    keypoints: Any = None
    iscrowd: bool | None = None
    ignore: Any = None
    score: Score = 1.0
    attributes: Annotated[
        _Nested | None, BeforeValidator(lambda v: v if isinstance(v, dict) else None)
    ] = None

    @property
    def is_mask(self) -> bool:
        return isinstance(self.segmentation, dict) and bool(self.segmentation)

    def is_region(self) -> bool:
        """CVAT sets `iscrowd` on every mask and ellipse, and only it writes `occluded`."""
        given = self.attributes
        if self.is_mask and given and given.occluded is not None:
            return is_yes(given.iscrowd) or is_yes(self.ignore)
        return bool(self.iscrowd) or is_yes(self.ignore)

    def corners(self) -> Corners | None:
        """CVAT gives a rotated box unrotated, with its angle in degrees."""
        if self.bbox and any(self.bbox):
            x, y, width, height = self.bbox
            angle = (self.attributes and self.attributes.rotation) or self.rotation
            return rotated(around([x, y, x + width, y + height]), angle or 0)
        if self.is_mask:
            return masks.corners(validated(masks.Mask, self.segmentation, "COCO"))
        parts = self.segmentation if isinstance(self.segmentation, list) else []
        # Older VIA writes one flat list, and COCO a list of them.
        flat = [v for part in parts for v in (part if isinstance(part, list) else [part])]
        points = validated(_Outline, {"segmentation": flat}, "COCO").segmentation
        return around(points) if len(points) >= 4 and len(points) % 2 == 0 else self.bbox

    def track(self) -> int:
        return max(self.track_id, self.attributes.track_id if self.attributes else NO_TRACK)


_Box = tuple[_Annotation, Corners, str]


class _File(Entry):
    images: list[_Image] = Field(fail_fast=True)
    categories: list[_Category] = Field(default=[], fail_fast=True)
    annotations: list[_Annotation] = Field(default=[], fail_fast=True)
    info: Any = None


def recognises(file: LabelFile) -> bool:
    if isinstance(file.json, list):  # a detector's results
        return any(isinstance(row, dict) and "image_id" in row for row in file.json[:1])
    return isinstance(file.json, dict) and bool({"images", "annotations"} & file.json.keys())


def read(file: LabelFile) -> Document:
    if isinstance(file.json, list):
        raise BadFile(
            "it is a COCO results list, which gives images and classes only by their ids.",
            "Use it as the `annotations` in a copy of the COCO file that the detector ran on.",
        )
    _check_counts(file.json.get("annotations"))
    data = validated(_File, file.json, "COCO")
    if "annotations" not in file.json:  # as FiftyOne leaves it when there is no box at all
        _check_no_boxes_elsewhere(file.json)
    images, categories = _by_id(data.images, "images"), _by_id(data.categories, "categories")
    labels = {category: label for label, category in enumerate(categories)}
    found: dict[str, list[_Box]] = {image: [] for image in images}
    collector = Collector()
    for number, box in enumerate(data.annotations):
        for key, known in (("image_id", found), ("category_id", labels)):
            if getattr(box, key) not in known:
                entry = f"annotations[{number}] has {key} {getattr(box, key)[:40]}"
                raise BadFile(f"{entry}, which the file does not list.", FIX)
        if not categories[box.category_id].name.strip():
            raise BadFile(f"the class of annotations[{number}] has no name.", FIX)
        if corners := box.corners():
            found[box.image_id].append(
                (box, corners, _attributes(file.json["annotations"][number]))
            )
        elif box.keypoints:
            collector.skip_shape("keypoints", images[box.image_id].file_name)
        else:
            raise BadFile(f"annotations[{number}] has neither a bbox nor a polygon.", FIX)
    if data.annotations and all(
        box.is_mask and box.iscrowd and not box.attributes for box in data.annotations
    ):
        raise BadFile(
            "all of its annotations are masks with `iscrowd` 1, which marks an ignore region, "
            "but some editors set it on every mask.",
            'Set it to 0 on objects, and put "ignore": 1 in its place on true ignore regions.',
        )
    info = data.info if isinstance(data.info, dict) else {}
    session = info.get("isa_session")
    return Document(
        [category.name for category in categories.values()],
        [_image(image, found[key], labels) for key, image in images.items()],
        session if isinstance(session, str) else None,
        lists_unopened=info.get("contributor") == "Label Studio" or "annotations" not in file.json,
        other_shapes=collector.other_shapes,
    )


def load(path: Path) -> Document:
    try:
        file = LabelFile(PurePosixPath(path.name), path.read_bytes())
        if not recognises(file):
            raise BadFile("not a COCO file.", "Name a JSON file with `images` and `annotations`.")
        return read(file)
    except BadFile as error:
        raise IsaError(f"{path}: {error}") from error
    except OSError as error:
        raise IsaError(f"{path}: {error.strerror}. Name a COCO file that you can read.") from error


def write(path: Path, document: Document) -> None:
    write_lines(path, lines(document))


def lines(document: Document, polygons: bool = False) -> Iterator[str]:
    """Ids count from 1 and `segmentation` is an empty list, because CVAT accepts nothing else.

    VIA and COCO Annotator see only `polygons`.
    """
    info = {"description": "Boxes from isa"}
    if document.session:
        info["isa_session"] = document.session
    categories = (
        {"id": number, "name": name, "supercategory": "object"}
        for number, name in enumerate(document.classes, 1)
    )
    yield f'{{"info": {json.dumps(info)}, "licenses": []'
    yield from _list("categories", categories)
    yield from _list("images", _images(document.pictures))
    yield from _list("annotations", _annotations(document, polygons))
    yield "}\n"


def _check_counts(annotations: Any) -> None:
    if isinstance(annotations, list):
        images = Counter(_as_id(a.get("image_id")) for a in annotations if isinstance(a, dict))
        for image, boxes in images.most_common(1):
            check_count(boxes, f"the image with the id {image[:40]}")


def _check_no_boxes_elsewhere(data: dict[str, Any]) -> None:
    """Boxes under a key of another name must not be read as empty images."""
    if '"bbox"' in json.dumps(data):
        raise BadFile("not a valid COCO file (its boxes are not under `annotations`).", FIX)


def _by_id(entries: list[Any], kind: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for entry in entries:
        if found.setdefault(entry.id, entry) != entry:
            raise BadFile(f"two different {kind} have the id {entry.id[:40]}.", FIX)
    return found


def _attributes(entry: dict[str, Any]) -> str:
    own = {
        k: entry[k] for k in entry.keys() - _BOOKKEEPING if not isinstance(entry[k], dict | list)
    }
    nested = entry.get("attributes")
    return attributes.pack(own | nested if isinstance(nested, dict) else own)


def _image(image: _Image, found: list[_Box], labels: dict[str, int]) -> ImageLabels:
    boxes = Boxes.of(
        [corners for _, corners, _ in found],
        label=[labels[box.category_id] for box, *_ in found],
        score=[box.score for box, *_ in found],
        track=[box.track() for box, *_ in found],
        ignore=[box.is_region() for box, *_ in found],
        attributes=[text for *_, text in found],
    )
    return ImageLabels(
        *(image.file_name, boxes, image.width, image.height, image.source, image.frame_index),
        origin=next((known for known in get_args(Origin) if known == image.origin), None),
        annotator=image.annotator,
    )


def _list(key: str, entries: Iterable[dict[str, Any]]) -> Iterator[str]:
    """One entry to a line, so that people can read, edit and diff the file."""
    yield f',\n"{key}": ['
    for number, entry in enumerate(entries):
        yield ("," if number else "") + "\n" + json.dumps(entry)
    yield "\n]"


def _images(images: list[ImageLabels]) -> Iterator[dict[str, Any]]:
    for number, image in enumerate(images, 1):
        entry = {"id": number} | {k: v for k in _IMAGE_KEYS if (v := getattr(image, k)) is not None}
        if image.unreviewed_classes:  # as in LVIS
            entry["not_exhaustive_category_ids"] = [c + 1 for c in image.unreviewed_classes]
        yield entry


def _annotations(document: Document, polygons: bool) -> Iterator[dict[str, Any]]:
    number = 0
    for image_id, image in enumerate(document.pictures, 1):
        shapes = shapes_of(image, document.classes)
        for label, shape in zip(image.boxes.label.tolist(), shapes, strict=True):
            number += 1
            x1, y1, x2, y2 = shape.corners
            entry = {
                "id": number,
                "image_id": image_id,
                "category_id": label + 1,
                "bbox": [round(value, 9) for value in (x1, y1, x2 - x1, y2 - y1)],
                "area": round((x2 - x1) * (y2 - y1), 2),
                "iscrowd": int(shape.ignore),
                "segmentation": [],
                "score": round(shape.score, 4),
            }
            if polygons:
                entry |= {"segmentation": [[x1, y1, x2, y1, x2, y2, x1, y2]], "isbbox": True}
            if shape.track != NO_TRACK:
                entry["track_id"] = shape.track
            if shape.attributes:
                entry["attributes"] = attributes.unpack(shape.attributes)
            if image.unreviewed_classes:
                entry["origin"] = "model" if label in image.unreviewed_classes else "human"
            elif image.origin:
                entry["origin"] = image.origin
            yield entry
