"""Label Studio's own JSON: tasks, whose regions are in percent of the image."""

import json
from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any
from urllib.parse import quote, unquote
from xml.sax.saxutils import quoteattr

import numpy as np
from pydantic import AfterValidator, AliasChoices, Field, RootModel

from exchange import attributes
from exchange.boxes import Boxes
from exchange.clutter import VIDEO_SUFFIXES
from exchange.document import Document, FrameSequence, ImageLabels
from exchange.errors import BadFile
from exchange.formats.label_file import LabelFile
from exchange.formats.shapes import (
    Collector,
    Corners,
    Shape,
    around,
    check_frames,
    ellipse,
    rotated,
    shapes_of,
)
from exchange.formats.values import FIX, Capped, Count, Entry, Pixels, validated
from exchange.limits import MAX_FRAMES
from exchange.names import class_key, names_a_frame

_LOCAL_FILES = "/data/local-files/?d="
_WITH_BOX = ("rectangle", "polygon", "ellipse")
_NonNegative = Annotated[Pixels, Field(ge=0)]
_TRACK = "videorectangle"
_NOT_DRAWN = (
    *("labels", "choices", "taxonomy", "relation"),
    *("textarea", "rating", "number", "datetime"),
)


class _Place(Entry):
    x: Pixels | None = None
    y: Pixels | None = None
    width: Pixels | None = Field(default=None, validation_alias=AliasChoices("width", "radiusX"))
    height: Pixels | None = Field(default=None, validation_alias=AliasChoices("height", "radiusY"))
    rotation: Pixels | None = None


class _KeyFrame(_Place):
    frame: Annotated[Count, Field(ge=1)]
    enabled: bool = True
    time: _NonNegative | None = None


class _Value(_Place):
    points: list[tuple[Pixels, Pixels]] = Field(default_factory=list, fail_fast=True)
    sequence: list[_KeyFrame] = Field(default_factory=list, fail_fast=True)
    framesCount: _NonNegative | None = None
    duration: _NonNegative | None = None
    answer: Any = Field(
        default=None,
        validation_alias=AliasChoices(
            "choices", "text", "number", "rating", "taxonomy", "datetime"
        ),
    )
    labels: list[str] = Field(
        default_factory=list,
        validation_alias=AliasChoices(
            "rectanglelabels", "polygonlabels", "ellipselabels", "labels"
        ),
    )


class _Region(Entry):
    id: str | None = None
    from_name: str | None = None
    type: Annotated[str, AfterValidator(class_key)] = "rectanglelabels"
    value: _Value = Field(default_factory=_Value)
    original_width: Count | None = None
    original_height: Count | None = None

    def percent(self, name: str, at: _KeyFrame | None = None) -> Corners:
        """Rotates in pixels, since a percent of the width is not a percent of the height."""
        value = at or self.value
        if len(self.value.points) >= 2:
            return around([part for point in self.value.points for part in point])
        if value.x is None or value.y is None or value.width is None or value.height is None:
            raise BadFile(f"a region on {name} lacks its place or its size.", FIX)
        if value.rotation and not (self.original_width and self.original_height):
            raise BadFile(f"a rotated region on {name} lacks the image's size.", FIX)
        wide, high = self.original_width or 1, self.original_height or 1
        x, y = value.x * wide, value.y * high
        width, height = value.width * wide, value.height * high
        if self.type.startswith("ellipse"):
            x1, y1, x2, y2 = ellipse(x, y, width, height, value.rotation or 0)
        else:
            box = around([x, y, x + width, y + height])
            x1, y1, x2, y2 = rotated(box, value.rotation or 0, about=(x, y))
        return x1 / wide, y1 / high, x2 / wide, y2 / high


class _Annotation(Entry):
    result: Annotated[list[_Region], Capped] | None
    was_cancelled: bool | None = Field(
        None, validation_alias=AliasChoices("was_cancelled", "skipped")
    )
    completed_by: Any = None

    def annotator(self) -> str | None:
        who = self.completed_by
        if isinstance(who, dict):
            who = who.get("email") or who.get("id")
        return f"user {who}" if isinstance(who, int) else who if isinstance(who, str) else None


class _Task(Entry):
    data: dict[str, Any]
    annotations: list[_Annotation] = Field(
        default=[], fail_fast=True, validation_alias=AliasChoices("annotations", "completions")
    )

    def image(self) -> str:
        """The labeling config decides under which key the image's address is."""
        values = self.data.get("image"), self.data.get("video"), *self.data.values()
        texts = [value for value in values if isinstance(value, str)]
        address = next(filter(names_a_frame, texts), texts[0] if texts else "")
        return unquote(address.split("?d=")[-1].split("?")[0])


class _File(RootModel):
    root: list[_Task] = Field(fail_fast=True)


def recognises(file: LabelFile) -> bool:
    first = next(iter(_tasks(file.json)), None)
    return isinstance(first, dict) and "data" in first and "images" not in first


def read(file: LabelFile) -> Document:
    """Only what was submitted. Predictions, drafts, and skipped or unopened tasks are absent."""
    tasks = validated(_File, _tasks(file.json), "Label Studio").root
    collector, images, timelines = Collector(), [], []
    for task in tasks:
        name = task.image()
        for answer in task.annotations:
            if answer.was_cancelled:
                continue
            regions, who = answer.result or [], answer.annotator()
            image = ImageLabels(name, Boxes.of(), 100, 100, annotator=who, relative=True)
            if name.lower().endswith(VIDEO_SUFFIXES) or any(r.type == _TRACK for r in regions):
                timelines.append(_timeline(regions, image, collector))
            else:
                drawn = _labelled(regions, _WITH_BOX, name, collector)
                own = _attributes(regions)
                shapes = [Shape(c, r.percent(name), attributes=own.get(r.id, "")) for r, c in drawn]
                images.append(replace(image, boxes=collector.boxes(shapes, name), marked=True))
    sessions = {str(task.data["isa_session"]) for task in tasks if "isa_session" in task.data}
    session = "+".join(sorted(sessions)) or None
    return collector.document(images, session=session, timelines=timelines)


def tasks_text(document: Document, folder: str) -> str:
    """As predictions, which nobody can take for finished work. `folder` holds the images, and
    is relative to Label Studio's document root."""
    tasks = []
    for image in document.pictures:
        wide, high = (image.width or 100) / 100, (image.height or 100) / 100
        regions = []
        for number, shape in enumerate(shapes_of(image, document.classes), 1):
            x1, y1, x2, y2 = shape.corners
            place = {"x": x1 / wide, "y": y1 / high}
            size = {"width": (x2 - x1) / wide, "height": (y2 - y1) / high}
            regions.append(
                {"id": f"box{number}", "from_name": "label", "to_name": "image"}
                | {"original_width": image.width, "original_height": image.height}
                | {"type": "rectanglelabels", "image_rotation": 0}
                | {"value": place | size | {"rotation": 0, "rectanglelabels": [shape.label]}}
            )
        address = _LOCAL_FILES + quote(f"{folder}/{image.file_name}")
        data = {"image": address, "isa_session": document.session}
        tasks.append({"data": data, "predictions": [{"model_version": "isa", "result": regions}]})
    return "[\n" + ",\n".join(map(json.dumps, tasks)) + "\n]\n"


def config_text(classes: list[str]) -> str:
    """Rotation is off, because Label Studio's COCO export gets a rotated box wrong."""
    labels = "".join(f"    <Label value={quoteattr(name)}/>\n" for name in classes)
    return (
        '<View>\n  <Image name="image" value="$image" zoom="true" zoomControl="true"/>\n'
        '  <RectangleLabels name="label" toName="image" canRotate="false">\n'
        f"{labels}  </RectangleLabels>\n</View>\n"
    )


def _tasks(data: Any) -> list[Any]:
    """An export is a list. Target storage writes a file for each annotation, with its task."""
    if isinstance(data, dict) and isinstance(data.get("task"), dict):
        return [data["task"] | {"annotations": [data]}]
    return data if isinstance(data, list) else [data]


def _labelled(
    regions: list[_Region], kinds: tuple[str, ...], name: str, collector: Collector
) -> Iterator[tuple[_Region, str]]:
    # A config with separate tools and labels gives one region as two entries with one id.
    labels = {r.id: r.value.labels for r in regions if r.type == "labels" and r.id}
    for region in regions:
        if region.type.startswith(kinds):
            chosen = region.value.labels or labels.get(region.id or "") or [""]
            if len(chosen) > 1:
                raise BadFile(f"a box on {name} has several classes.", "Give it one.")
            yield region, chosen[0]
        elif region.type not in _NOT_DRAWN:
            collector.skip_shape(region.type, name)


def _attributes(regions: list[_Region]) -> dict[str | None, str]:
    """By id: a `perRegion` control gives its answer as an entry with the id of its box."""
    found: dict[str | None, dict[str, Any]] = {}
    for region in regions:
        if region.id and region.from_name and region.type in _NOT_DRAWN:
            answer = region.value.answer
            is_one = isinstance(answer, list) and len(answer) == 1
            found.setdefault(region.id, {})[region.from_name] = answer[0] if is_one else answer
    return {box: attributes.pack(values) for box, values in found.items()}


def _timeline(regions: list[_Region], video: ImageLabels, collector: Collector) -> FrameSequence:
    """Frames count from 1. From a key frame that is `enabled`, a box moves evenly to the next one,
    or stays to the video's end. Any other key frame is the box's last for the time being."""
    name, shapes, starts, stops, velocity = video.file_name, [], [], [], []
    length, rate = 0, None
    for track, (region, label) in enumerate(_labelled(regions, (_TRACK,), name, collector)):
        value = region.value
        keys = sorted({key.frame: key for key in value.sequence}.values(), key=lambda k: k.frame)
        places = [region.percent(name, key) for key in keys]
        for at, key in enumerate(keys):
            after = min(at + 1, len(keys) - 1)
            span = keys[after].frame - key.frame or MAX_FRAMES
            shapes.append(Shape(label, places[at], track))
            starts.append(key.frame - 1)
            stops.append(key.frame - 1 + (span if key.enabled else 1))
            velocity.append(np.subtract(places[after], places[at]) / span)
        length = max(length, round(value.framesCount or 0))
        if value.framesCount and value.duration:
            rate = value.framesCount / value.duration
        elif keys and keys[-1].time:
            rate = keys[-1].frame / keys[-1].time
    check_frames(end := max([length - 1, *starts]) + 1)
    image = replace(video, boxes=collector.numbered(shapes, starts, name), source=name)
    frames = range(end) if length else None
    return FrameSequence(
        image, frames, np.array(stops, int), np.reshape(velocity, (-1, 4)), rate=rate
    )
