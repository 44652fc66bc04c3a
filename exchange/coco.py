"""The COCO detection format."""

import json
import math
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Annotated, Any, TextIO

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, Picture
from exchange.errors import BadFile, IsaError
from exchange.files import replacing

_AGAIN = "Export it from the editor again, as COCO."

_Pixels = Annotated[float, Field(allow_inf_nan=False, ge=-1e7, le=1e7)]
_Count = Annotated[int, Field(ge=0, le=10**9)]
# 7, 7.0 and "7" are one id.
_Id = Annotated[str, BeforeValidator(lambda v: str(v).removesuffix(".0"))]


class _Entry(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Image(_Entry):
    id: _Id
    file_name: str
    width: _Count | None = None
    height: _Count | None = None
    source: Any = None  # other tools have their own uses for this key
    frame_index: _Count | None = None


class _Category(_Entry):
    id: _Id
    name: str


class _Attributes(_Entry):
    rotation: _Pixels | None = None


class _Annotation(_Entry):
    image_id: _Id
    category_id: _Id
    bbox: tuple[_Pixels, _Pixels, _Pixels, _Pixels]
    iscrowd: bool | None = None
    score: Annotated[float, Field(allow_inf_nan=False)] | None = None
    track_id: Any = None
    attributes: _Attributes | list[Any] | None = None

    def corners(self) -> list[float]:
        """CVAT gives a turned box unturned, with its angle in degrees: this encloses it."""
        x, y, width, height = self.bbox
        if isinstance(self.attributes, _Attributes) and self.attributes.rotation:
            angle = math.radians(self.attributes.rotation)
            cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
            wide, high = abs(width) * cos + abs(height) * sin, abs(width) * sin + abs(height) * cos
            x, y, width, height = x + (width - wide) / 2, y + (height - high) / 2, wide, high
        return [min(x, x + width), min(y, y + height), max(x, x + width), max(y, y + height)]

    def track(self) -> int:
        usable = type(self.track_id) is int and 0 <= self.track_id < 2**62
        return self.track_id if usable else NO_TRACK


class _File(_Entry):
    images: list[_Image] = Field(fail_fast=True)
    categories: list[_Category] = Field(default=[], fail_fast=True)
    annotations: list[_Annotation] = Field(fail_fast=True)
    info: Any = None


def recognises(content: bytes) -> bool:
    return b"{" in content[:64]


def read(content: bytes) -> Document:
    file = _parse(content)
    images = _by_id(file.images, "images")
    categories = _by_id(file.categories, "categories")
    labels = {category: label for label, category in enumerate(categories)}
    found: dict[str, list[_Annotation]] = {image: [] for image in images}
    for number, box in enumerate(file.annotations):
        for key, known in (("image_id", found), ("category_id", labels)):
            if getattr(box, key) not in known:
                raise BadFile(
                    f"annotations[{number}] has {key} {getattr(box, key)[:40]}, "
                    f"which the file does not list. {_AGAIN}"
                )
        found[box.image_id].append(box)
    session = file.info.get("isa_session") if isinstance(file.info, dict) else None
    return Document(
        [category.name for category in categories.values()],
        [_picture(image, found[key], labels) for key, image in images.items()],
        session if isinstance(session, str) else None,
    )


def load(path: Path) -> Document:
    try:
        return read(path.read_bytes())
    except BadFile as error:
        raise IsaError(f"{path}: {error}") from error
    except OSError as error:
        raise IsaError(f"{path}: {error.strerror}. Name a COCO file that you can read.") from error


def write(path: Path, document: Document) -> None:
    """Ids count from 1 and `segmentation` is an empty list, because CVAT accepts nothing else."""
    info = {"description": "Boxes from isa"}
    if document.session:
        info["isa_session"] = document.session
    categories = (
        {"id": number, "name": name, "supercategory": "object"}
        for number, name in enumerate(document.classes, 1)
    )
    with replacing(path) as draft, draft.open("w", encoding="utf-8") as out:
        out.write(f'{{"info": {json.dumps(info)}, "licenses": []')
        _write_list(out, "categories", categories)
        _write_list(out, "images", _images(document.pictures))
        _write_list(out, "annotations", _annotations(document.pictures))
        out.write("}\n")


def _parse(content: bytes) -> _File:
    try:
        return _File.model_validate(json.loads(content))
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        cause = f"{place[1:]}: {first['msg']}" if place else "it is not a JSON object"
        raise BadFile(f"not a valid COCO file ({cause}). {_AGAIN}") from error
    except json.JSONDecodeError as error:
        raise BadFile(
            f"the JSON is cut off or invalid at line {error.lineno}, column {error.colno} "
            f"({error.msg.removesuffix(' at')}). Save or copy the file again, or mend it there."
        ) from error
    except UnicodeDecodeError as error:
        raise BadFile("not JSON text in UTF-8. Save it again as COCO JSON, in UTF-8.") from error
    except (RecursionError, ValueError) as error:
        raise BadFile(f"the JSON is nested too deeply or has a huge number. {_AGAIN}") from error


def _by_id(entries: list[Any], kind: str) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for entry in entries:
        if found.setdefault(entry.id, entry) != entry:
            raise BadFile(f"two different {kind} have the id {entry.id[:40]}. {_AGAIN}")
    return found


def _picture(image: _Image, found: list[_Annotation], labels: dict[str, int]) -> Picture:
    boxes = Boxes.of(
        [box.corners() for box in found],
        label=[labels[box.category_id] for box in found],
        score=[1.0 if box.score is None else box.score for box in found],
        track=[box.track() for box in found],
        ignore=[bool(box.iscrowd) for box in found],
    )
    source = image.source if isinstance(image.source, str) else None
    return Picture(image.file_name, boxes, image.width, image.height, source, image.frame_index)


def _write_list(out: TextIO, key: str, entries: Iterable[dict[str, Any]]) -> None:
    """One entry to a line, so that people can read, edit and diff the file."""
    out.write(f',\n"{key}": [')
    for number, entry in enumerate(entries):
        out.write(("," if number else "") + "\n" + json.dumps(entry))
    out.write("\n]")


def _images(pictures: list[Picture]) -> Iterator[dict[str, Any]]:
    keys = ("file_name", "width", "height", "source", "frame_index")
    for number, picture in enumerate(pictures, 1):
        yield {"id": number} | {key: getattr(picture, key) for key in keys}


def _annotations(pictures: list[Picture]) -> Iterator[dict[str, Any]]:
    number = 0
    for image_id, picture in enumerate(pictures, 1):
        boxes = picture.boxes
        for row, (x1, y1, x2, y2) in enumerate(boxes.xyxy.tolist()):
            number += 1
            entry = {
                "id": number,
                "image_id": image_id,
                "category_id": int(boxes.label[row]) + 1,
                "bbox": [round(value, 9) for value in (x1, y1, x2 - x1, y2 - y1)],
                "area": round((x2 - x1) * (y2 - y1), 2),
                "iscrowd": int(boxes.ignore[row]),
                "segmentation": [],
                "score": round(float(boxes.score[row]), 4),
            }
            if boxes.track[row] != NO_TRACK:
                entry["track_id"] = int(boxes.track[row])
            if picture.origin:
                entry["origin"] = picture.origin
            yield entry
