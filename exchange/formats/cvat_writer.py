"""Writing CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any
from xml.sax.saxutils import escape, quoteattr

from exchange import attributes
from exchange.boxes import NO_TRACK
from exchange.document import Document
from exchange.formats.cvat import CORNERS, CROWD
from exchange.formats.shapes import Shape, shapes_of
from exchange.formats.values import as_text, is_yes


def images_lines(document: Document) -> Iterator[str]:
    """CVAT takes an image's id for its frame number, where it does not know the name."""
    yield _header(document, "annotation", len(document.pictures))
    for place, image in enumerate(document.pictures):
        index = place if image.frame_index is None else image.frame_index
        yield (
            f'  <image id="{index}" name={quoteattr(image.file_name)} '
            f'width="{image.width}" height="{image.height}">\n'
        )
        for shape in shapes_of(image, document.classes):
            yield _box(shape, f"label={quoteattr(shape.label)}", shape.track)
        yield "  </image>\n"
    yield "</annotations>\n"


def video_lines(document: Document, frames: int) -> Iterator[str]:
    """`document` lists frames of one clip, in order, and the clip has `frames` in all.

    CVAT shows a track on every later frame until a box says `outside`, so each segment of a
    track gets one after its end.
    """
    tracks: dict[tuple[int, str, int], dict[int, Shape]] = defaultdict(dict)
    for image in document.pictures:
        for row, shape in enumerate(reversed([*shapes_of(image, document.classes)])):
            # Ignore regions have no ids, and a frame may have several.
            key = shape.track, shape.label, row * (shape.track == NO_TRACK)
            tracks[key][image.frame_index or 0] = shape
    yield _header(document, "interpolation", frames)
    for index, ((_, label, _), shapes) in enumerate(sorted(tracks.items())):
        yield f'  <track id="{index}" label={quoteattr(label)}>\n'
        for frame, shape in shapes.items():
            yield _box(shape, f'frame="{frame}" keyframe="1" outside="0"')
            if frame + 1 not in shapes and frame + 1 < frames:
                yield _box(shape, f'frame="{frame + 1}" keyframe="1" outside="1"')
        yield "  </track>\n"
    yield "</annotations>\n"


def _header(document: Document, mode: str, frames: int) -> str:
    declared = "".join(_declarations(document, with_ids=mode == "annotation"))
    labels = "".join(
        f"        <label><name>{escape(name)}</name><attributes>{declared}</attributes></label>\n"
        for name in document.classes
    )
    image_size = source = ""
    first = document.pictures[0]
    if mode == "interpolation":
        sides = f"<width>{first.width}</width><height>{first.height}</height>"
        image_size = f"      <original_size>{sides}</original_size>\n"
    if first.source:
        source = f"    <source>{escape(''.join(filter(str.isprintable, first.source)))}</source>\n"
    return (
        '<?xml version="1.0" encoding="utf-8"?>\n<annotations>\n  <version>1.1</version>\n'
        f"  <meta>\n    <task>\n      <size>{frames}</size>\n      <mode>{mode}</mode>\n"
        f"      <start_frame>0</start_frame>\n      <stop_frame>{frames - 1}</stop_frame>\n"
        f"      <labels>\n{labels}      </labels>\n{image_size}    </task>\n{source}  </meta>\n"
    )


def _declarations(document: Document, with_ids: bool) -> Iterator[str]:
    """CVAT drops the attributes that a label does not declare."""
    values: dict[str, list[Any]] = defaultdict(list)
    for text in {text for image in document.pictures for text in image.boxes.attributes}:
        for name, value in attributes.unpack(text).items():
            values[name].append(value)
    values.pop(attributes.OCCLUDED, None)
    if any(image.boxes.ignore.any() for image in document.pictures):
        values[CROWD] = [True]
    if with_ids and any((image.boxes.track != NO_TRACK).any() for image in document.pictures):
        values["track_id"] = [""]
    for name, own in sorted(values.items()):
        is_checkbox = all(isinstance(value, bool) for value in own)
        kind, default = ("checkbox", "false") if is_checkbox else ("text", "")
        yield (
            f"<attribute><name>{escape(attributes.as_text(name))}</name>"
            f"<mutable>{name != 'track_id'}</mutable><input_type>{kind}</input_type>"
            f"<default_value>{default}</default_value><values>{default}</values></attribute>"
        )


def _box(shape: Shape, placing: str, track: int = NO_TRACK) -> str:
    corners = " ".join(f'{k}="{as_text(v)}"' for k, v in zip(CORNERS, shape.corners, strict=True))
    values = attributes.unpack(shape.attributes)
    occluded = int(is_yes(values.pop(attributes.OCCLUDED, False)))
    values |= {CROWD: True} if shape.ignore else {}
    values |= {} if track == NO_TRACK else {"track_id": track}
    texts = (map(attributes.as_text, pair) for pair in values.items())
    inner = "".join(f"<attribute name={quoteattr(k)}>{escape(v)}</attribute>" for k, v in texts)
    return f'    <box {placing} occluded="{occluded}" {corners} z_order="0">{inner}</box>\n'
