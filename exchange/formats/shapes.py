"""From what editors draw to the boxes that enclose it, and back."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.limits import MAX_BOXES_PER_FRAME, MAX_FRAMES

Corners = tuple[float, float, float, float]


class Shape(NamedTuple):
    label: str
    corners: Corners
    track: int = NO_TRACK
    ignore: bool = False
    score: float = 1.0
    attributes: str = ""


def check_count(boxes: int, image: str) -> None:
    """Readers call it before they look at any box, so that the refusal is quick."""
    if boxes > MAX_BOXES_PER_FRAME:
        raise BadFile(
            f"{image} has too many boxes: the limit is {MAX_BOXES_PER_FRAME} per frame.",
            "Mark dense areas as crowd regions instead.",
        )


def check_frames(frames: int) -> None:
    if frames > MAX_FRAMES:
        raise BadFile(f"it has {frames} frames: the limit is {MAX_FRAMES}.", "Export it in parts.")


class Collector:
    """Numbers class names as they are met, across the images of one file."""

    def __init__(self) -> None:
        self._labels: dict[str, int] = {}
        self.other_shapes: list[str] = []

    def document(self, images: list[ImageLabels], **fields: Any) -> Document:
        return Document(list(self._labels), images, other_shapes=self.other_shapes, **fields)

    def boxes(self, shapes: Sequence[Shape], image: str) -> Boxes:
        check_count(len(shapes), image)
        return self._collect(shapes, image)

    def numbered(self, shapes: Sequence[Shape], frames: Sequence[int], video: str) -> Boxes:
        """The boxes of a whole video, with `frame` set."""
        for _, most in Counter(frames).most_common(1):
            check_count(most, f"a frame of {video}")
        return self._collect(shapes, video).but(frame=frames)

    def _collect(self, shapes: Sequence[Shape], image: str) -> Boxes:
        if not shapes:
            return _NOTHING
        names, corners, tracks, ignore, scores, attributes = zip(*shapes, strict=True)
        if not all(map(str.strip, names)):
            raise BadFile(f"a box on {image} has no class.", "Give it one, or delete it.")
        labels = [self._labels.setdefault(name, len(self._labels)) for name in names]
        return Boxes.of(corners, labels, scores, tracks, ignore=ignore, attributes=attributes)

    def skip_shape(self, kind: str, image: str) -> None:
        self.other_shapes.append(f"a shape of the kind {kind[:40]!r} on {image}")


_NOTHING = Boxes.of()


def shapes_of(image: ImageLabels, classes: Sequence[str]) -> Iterator[Shape]:
    boxes = image.boxes
    columns = (boxes.label, boxes.xyxy, boxes.track, boxes.ignore, boxes.score, boxes.attributes)
    for label, corners, *rest in zip(*(column.tolist() for column in columns), strict=True):
        yield Shape(classes[label], tuple(corners), *rest)


def around(flat: Sequence[float]) -> Corners:
    """Encloses the points x, y, x, y and so on, which may come in any order."""
    return min(flat[::2]), min(flat[1::2]), max(flat[::2]), max(flat[1::2])


def centred(x: float, y: float, width: float, height: float) -> Corners:
    return around([x - width / 2, y - height / 2, x + width / 2, y + height / 2])


def rotated(corners: Corners, degrees: float, about: Sequence[float] | None = None) -> Corners:
    """Encloses a box that is rotated clockwise on the screen, about its centre unless given."""
    if not degrees:
        return corners
    x1, y1, x2, y2 = corners
    cx, cy = about or ((x1 + x2) / 2, (y1 + y2) / 2)
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    arms = [(x - cx, y - cy) for x in (x1, x2) for y in (y1, y2)]
    return around([v for x, y in arms for v in (cx + x * cos - y * sin, cy + x * sin + y * cos)])


def ellipse(x: float, y: float, rx: float, ry: float, degrees: float = 0) -> Corners:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return centred(x, y, 2 * math.hypot(rx * cos, ry * sin), 2 * math.hypot(rx * sin, ry * cos))
