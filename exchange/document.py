"""The content of a label file, in any format."""

from dataclasses import dataclass, field
from typing import Literal

from exchange.boxes import Array, Boxes
from exchange.errors import BadFile

Origin = Literal["human", "model", "none"]


@dataclass(frozen=True)
class ImageLabels:
    """One frame that a file lists. No boxes means an empty frame."""

    file_name: str
    boxes: Boxes
    width: int | None = None
    height: int | None = None
    """The size that the corners refer to: 1 by 1 where a format has normalised coordinates."""
    source: str | None = None
    frame_index: int | None = None
    origin: Origin | None = None
    """Who drew the boxes: "none" if the frame is not labelled yet."""
    annotator: str | None = None
    marked: bool | None = None
    """Whether a person ticked it as checked. None: the format has no such mark."""
    reason: str | None = None
    """Why a request asks for it."""
    relative: bool = False
    """`width` and `height` are units, such as percent, and say nothing of the image's size."""
    folder: str = ""
    """A hint at where the image is, beside its name: a subset, or a folder that an editor noted."""
    name_field: str | None = None
    """Where a file for one image gives `file_name`, which the file's own name may contradict."""
    unreviewed_classes: tuple[int, ...] = ()
    """On a frame that was reviewed before these classes existed. Its other boxes are people's."""


@dataclass(frozen=True)
class FrameSequence:
    """Labels of one video, by frame number from 0.

    A few bytes can describe a million frames, so they become images only once the video is known.
    """

    image: ImageLabels
    """The fields common to all frames. Each of its boxes has the `frame` that it starts on."""
    frames: range | None
    """The frames that it covers, with or without boxes. None: all of the video."""
    until: Array | None = None
    """(n,) the frame before which each box lasts, if that is not the next."""
    velocity: Array | None = None
    """(n, 4) how far each box's corners move per frame."""
    gaps: tuple[range, ...] = ()
    """Frames that it leaves out."""
    ambiguity: BadFile | None = None
    """Why its last frames are among the `gaps`, though they may be meant to have boxes."""
    first_frame: int | None = None
    """The number that was taken for the first frame, in a format that tools count differently."""
    of_images: bool = False
    """Its editor numbered a set of images, in an order that the file does not give."""
    rate: float | None = None
    """Frames per second, where an editor counted them by the clock and not by decoding."""


@dataclass(frozen=True)
class Document:
    classes: list[str]
    """The names that the boxes' labels point into."""
    pictures: list[ImageLabels]
    session: str | None = None
    """The id of the session that asked, where an editor kept it."""
    lists_unopened: bool = False
    """Its editor is known to list an image that nobody opened as one with no boxes."""
    numbered: bool = False
    """Its classes are bare numbers from 0, and no list of their names came with it."""
    class_numbers: list[int] | None = None
    """From 0, where its classes are numbers with no list, and have MOT's names for them."""
    other_shapes: list[str] = field(default_factory=list)
    """Its shapes that have no area, such as "a point on a.jpg"."""
    timelines: list[FrameSequence] = field(default_factory=list)
    unlisted_are_empty: bool = False
    """In its format, an image with no label file has no objects."""
