"""Writing CVAT's own XML, for images and for video."""

from collections import defaultdict
from collections.abc import Iterator
from xml.sax.saxutils import escape, quoteattr

from exchange.boxes import NO_TRACK
from exchange.document import Document
from exchange.formats.cvat import CORNERS, CROWD
from exchange.formats.shapes import Shape, shapes_of
from exchange.formats.values import as_text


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
    tracks: dict[tuple[int, str], dict[int, Shape]] = defaultdict(dict)
    for image in document.pictures:
        for shape in shapes_of(image, document.classes):
            tracks[shape.track, shape.label][image.frame_index or 0] = shape
    yield _header(document, "interpolation", frames)
    for index, ((_, label), shapes) in enumerate(sorted(tracks.items())):
        yield f'  <track id="{index}" label={quoteattr(label)}>\n'
        for frame, shape in shapes.items():
            yield _box(shape, f'frame="{frame}" keyframe="1" outside="0"')
            if frame + 1 not in shapes and frame + 1 < frames:
                yield _box(shape, f'frame="{frame + 1}" keyframe="1" outside="1"')
        yield "  </track>\n"
    yield "</annotations>\n"


def _header(document: Document, mode: str, frames: int) -> str:
    crowd = (
        f"<attribute><name>{CROWD}</name><mutable>True</mutable><input_type>checkbox</input_type>"
        "<default_value>false</default_value><values>false</values></attribute>"
    )
    declared = crowd if any(p.boxes.ignore.any() for p in document.pictures) else ""
    if mode == "annotation" and any((p.boxes.track != NO_TRACK).any() for p in document.pictures):
        declared += (
            "<attribute><name>track_id</name><mutable>False</mutable><input_type>text</input_type>"
            "<default_value></default_value><values></values></attribute>"
        )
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


def _box(shape: Shape, placing: str, track: int = NO_TRACK) -> str:
    corners = " ".join(f'{k}="{as_text(v)}"' for k, v in zip(CORNERS, shape.corners, strict=True))
    crowd = f'<attribute name="{CROWD}">true</attribute>' if shape.ignore else ""
    identity = f'<attribute name="track_id">{track}</attribute>' if track != NO_TRACK else ""
    return f'    <box {placing} occluded="0" {corners} z_order="0">{crowd}{identity}</box>\n'
