"""From a file's images to boxes on the session's own frames, under its own classes."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from types import MappingProxyType
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.document import Document, ImageLabels
from exchange.errors import BadFile
from exchange.formats import mot
from exchange.names import class_key, names_a_frame
from exchange.returns import Member
from exchange.words import counted
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.store.edits import EXACT, ROUNDING, same, unchanged
from isa_core.store.records import Classes, FrameAnnotations, FrameRequest
from isa_core.store.workspace import Workspace
from isa_core.zones import Zone, as_regions

UNKNOWN_CLASS = "unknown class"

_MAX_STRETCH = 5.0
"""Ratio of the two axes' scale factors. A panorama made square is stretched by about 3.5."""
_MIN_SIDE = 8
"""A smaller stated size, such as 1x1, is a unit and not an image."""
_CLASSES_NAMED = 5

Locate = Callable[[ImageLabels, Member], FrameKey | None]
"""The frame that an image is, or None to skip it."""


class UnknownClass(BadFile):
    """The file may be right, and the session's classes incomplete."""

    def __init__(
        self, cause: str, remedy: str, name: str | None = None, nearest: str | None = None
    ) -> None:
        super().__init__(cause, remedy)
        self.name, self.nearest = name, nearest


class Listing(NamedTuple):
    """One image of one label file."""

    key: FrameKey
    boxes: Boxes
    image: ImageLabels
    member: Member
    skipped: Mapping[str, int] = MappingProxyType({})
    """How many of the file's boxes are not in `boxes`, by cause, such as "outside the image"."""
    named: frozenset[int] = frozenset()
    """The session's classes that its file has."""
    request: FrameRequest | None = None
    """What it answers. An import's listings have none."""

    @property
    def shown(self) -> FrameRequest:
        assert self.request
        return self.request

    @property
    def proposed(self) -> Boxes:
        return self.shown.boxes


def read_listings(
    members: list[Member],
    locate: Locate,
    workspace: Workspace,
    classes: Classes,
    skip_unknown: bool = False,
) -> list[Listing]:
    """Raises `BadFile` if any part cannot be used. `skip_unknown` drops other classes' boxes."""
    listings, known = [], classes.labels()
    unknown: dict[str, tuple[str, bool]] = {}
    zones = workspace.zones_ever
    for member in members:
        document = member.document
        labels = _session_labels(document, known, classes.live())
        named = frozenset(labels[labels >= 0].tolist())
        for image in document.pictures:
            key = locate(image, member)
            if key is None:
                continue
            boxes, skipped = _to_frame_pixels(image, workspace.clips[key.clip], key.position)
            boxes = without_zones(boxes, zones[key.clip], workspace.frame(key))
            is_unknown = (labels[boxes.label] < 0) & ~boxes.ignore  # a crowd region needs no class
            for label in boxes.label[is_unknown]:
                unknown.setdefault(document.classes[label], (image.file_name, document.numbered))
            boxes = boxes.but(label=labels[boxes.label].clip(min=0))[~is_unknown]
            kept = _deduplicated(boxes)
            skipped |= {UNKNOWN_CLASS: int(is_unknown.sum()), "duplicate": len(boxes) - len(kept)}
            causes = {cause: count for cause, count in skipped.items() if count}
            listings.append(Listing(key, kept, image, member, causes, named))
    if unknown and not skip_unknown:
        message = _describe_unknown(unknown, classes, shlex.quote(str(workspace.root)))
        name, (_, numbered) = next(iter(unknown.items()))
        raise UnknownClass(*message, *(() if numbered else (name, _nearest(name, classes))))
    return listings


def without_zones(boxes: Boxes, zones: Sequence[Zone], frame: Frame) -> Boxes:
    """Without the regions that stand for zones in requests and exports, also where an editor has
    made plain boxes of them."""
    if not zones:
        return boxes
    regions = as_regions(tuple(zones), *frame[:2]).xyxy
    return boxes[(np.abs(boxes.xyxy[:, None] - regions).max(axis=2) > ROUNDING).all(axis=1)]


def _session_labels(document: Document, known: dict[str, int], live: list[int]) -> Array:
    """The session's label for each of the file's, or -1."""
    if document.numbered:  # an editor that loaded the request has its classes in that order
        known = {str(place): label for place, label in enumerate(live)}
    return np.array([known.get(class_key(name), -1) for name in document.classes], np.int64)


def _describe_unknown(
    unknown: dict[str, tuple[str, bool]], classes: Classes, session: str
) -> tuple[str, str]:
    """The cause, for the first class; and the remedy, which also covers the other classes."""
    sentences = []
    for name, (image, numbered) in list(unknown.items())[:_CLASSES_NAMED]:
        if numbered:
            sentences += [
                f"{image} has a box of class number {name}, and no classes.txt came with it.",
                f"  Add that list, or if it is a new class: isa classes add {session} NAME",
            ]
            continue
        name = name.strip()[:200]
        nearest = _nearest(name, classes)
        ours, theirs = shlex.quote(nearest), shlex.quote(name)
        sentences += [
            f"{image} has a box of class {name!r}, which this session lacks. The nearest is "
            f"{nearest!r}.",
            f"  If that is meant:        isa classes alias {session} {theirs} {ours}\n"
            f"  If it is a better name:  isa classes rename {session} {ours} {theirs}\n"
            f"  If it is a new class:    isa classes add {session} {theirs}",
        ]
    if any(name.startswith(mot.UNNAMED) for name in unknown):
        sentences.append("To name MOT's classes, put a labels.txt beside the file, one to a line.")
    if len(unknown) > _CLASSES_NAMED:
        sentences.append(f"It has {counted(len(unknown) - _CLASSES_NAMED, 'more unknown class')}.")
    cause, *remedy = [*sentences, f"The classes are: {', '.join(classes.current())}."]
    return cause, "\n".join(remedy)


def _nearest(name: str, classes: Classes) -> str:
    labels = {key: label for key, label in classes.labels().items() if label not in classes.retired}
    (near,) = get_close_matches(class_key(name[:200]), list(labels), 1, 0)
    return classes.names[labels[near]]


def _to_frame_pixels(image: ImageLabels, clip: Clip, position: int) -> tuple[Boxes, dict[str, int]]:
    """In the frame's own pixels, whatever size the editor showed it at. Counts what is dropped."""
    frame = clip.frames[position]
    size = (image.width or frame.width, image.height or frame.height)
    scale = np.divide(frame[:2], size)
    stated = f"it gives {image.file_name} as {size[0]}x{size[1]}"
    if size == (frame.height, frame.width) != frame[:2]:
        raise _rotation_error(stated, image, clip, position)
    if size[0] != size[1] and scale.max() > _MAX_STRETCH * scale.min():
        raise BadFile(
            f"{stated}, and it is {frame.width}x{frame.height}. The file may be cut off.",
            "Export it again.",
        )
    corners = image.boxes.xyxy
    drawn = image.boxes[(corners[:, 2:] - corners[:, :2]).min(axis=1) > 0]
    if min(size) > _MIN_SIDE and _is_normalised(drawn.xyxy):
        raise BadFile(
            f"boxes on {image.file_name} are given as fractions from 0 to 1 (normalised), and its "
            "format has pixels.",
            "Multiply them by the image's width and height, or export as YOLO.",
        )
    scaled = drawn.but(xyxy=drawn.xyxy * np.tile(scale, 2), score=drawn.score.clip(0, 1))
    boxes = scaled.clipped(frame.width, frame.height)
    if len(drawn) and not len(boxes):
        raise BadFile(
            f"every box on {image.file_name} lies outside the image, which is "
            f"{frame.width}x{frame.height}.",
            "Delete them, or draw them on the image at that size.",
        )
    flat, outside = len(image.boxes) - len(drawn), len(drawn) - len(boxes)
    return boxes, {"zero size": flat, "outside the image": outside}


def _rotation_error(stated: str, image: ImageLabels, clip: Clip, position: int) -> BadFile:
    """Editors that disregard EXIF give the stored size, and so do some that follow it."""
    width, height, file, *_ = clip.frames[position]
    if file and not names_a_frame(image.file_name) and _exif_swaps_sides(clip.path / file):
        return BadFile(
            f"{stated}, which is its size before its EXIF orientation turns it to "
            f"{width}x{height}.",
            "If the boxes were drawn on the upright image, swap that width and height in the "
            "file. If they were drawn on it as it is stored, remove the EXIF tag from a copy of "
            "the images (exiftool -Orientation=), and make the session from that copy.",
        )
    return BadFile(
        f"{stated}, and it is {width}x{height}, so the image was turned.",
        "Draw the boxes on the image as the session has it.",
    )


def _exif_swaps_sides(image: Path) -> bool:
    from PIL import ExifTags, Image

    with suppress(OSError, ValueError), Image.open(image) as stored:
        return stored.getexif().get(ExifTags.Base.Orientation) in (5, 6, 7, 8)
    return False


def _is_normalised(xyxy: Array) -> bool:
    """Nobody draws a box within one pixel of the top left corner. Whether such numbers give a
    corner or a centre, and a size or a second corner, cannot be known."""
    sides = (xyxy[:, 2:] - xyxy[:, :2]).max(axis=1)
    small = (np.abs(xyxy[:, :2]).max(axis=1) <= 1) & (sides <= 1 + 1e-6)
    return bool(small.any() and (small.all() or (sides[small] < 1).any()))


def _deduplicated(boxes: Boxes) -> Boxes:
    """A proposal that was imported twice, or as both a box and a polygon, is one box."""
    rows = np.column_stack([boxes.xyxy.round(2), boxes.label, boxes.ignore])
    first: dict[tuple[float, ...], int] = {}
    for number, row in enumerate(rows.tolist()):
        first.setdefault(tuple(row), number)
    return boxes if len(first) == len(boxes) else boxes[list(first.values())]


def merge(
    listings: list[Listing],
    annotators: list[str | None],
    workspace: Workspace,
) -> FrameAnnotations:
    """One set of boxes for each frame and annotator. Among the files of a zip, an edit wins over
    an unchanged frame. Any other difference is an error."""
    versions: dict[tuple[FrameKey, str | None], list[Listing]] = {}
    for listing, annotator in zip(listings, annotators, strict=True):
        versions.setdefault((listing.key, annotator), []).append(listing)
    annotations: FrameAnnotations = {}
    for (key, annotator), found in versions.items():
        if found[0].request and len({one.member.path for one in found}) == len(found) > 1:
            edited = [one for one in found if not same(one.boxes, one.proposed)]
            nudged = [one for one in found if not unchanged(one.proposed, one.boxes, EXACT)]
            found = edited or nudged or found
        for other in found[1:]:
            if not same(found[0].boxes, other.boxes):
                first, second = found[0].member.path, other.member.path
                where = "" if first == second else f" (in {first} and {second})"
                raise BadFile(
                    f"it lists {workspace.token(key)} twice, with different boxes{where}.",
                    "Keep one version of it. For two people's work, use Label Studio's JSON "
                    "export.",
                )
        annotations[key, annotator] = found[0].boxes
    return annotations
