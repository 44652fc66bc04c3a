"""What a label file says, whatever its format."""

from dataclasses import dataclass, field
from typing import Literal

from exchange.boxes import Boxes

Origin = Literal["human", "model", "none"]


@dataclass(frozen=True)
class Picture:
    """One frame that a file lists. No boxes means an empty frame."""

    file_name: str
    boxes: Boxes
    width: int | None = None
    height: int | None = None
    """The size that the corners refer to: 1 by 1 where a format gives shares of the picture."""
    source: str | None = None
    frame_index: int | None = None
    origin: Origin | None = None
    """Who boxed it: "none" if neither has come to it yet."""
    annotator: str | None = None
    marked: bool | None = None
    """Whether a person ticked it as checked. None: the format has no such mark."""
    reason: str | None = None
    """Why a request asks for it."""


@dataclass(frozen=True)
class Document:
    classes: list[str]
    """The names that the boxes' labels point into."""
    pictures: list[Picture]
    session: str | None = None
    """The id of the session that asked, where an editor kept it."""
    lists_unopened: bool = False
    """Its editor is known to list a picture that nobody opened as one with no boxes."""
    numbered: bool = False
    """Its classes are bare numbers from 0, and no list of their names came with it."""
    other_shapes: list[str] = field(default_factory=list)
    """What it holds that has no box around it, such as "a point on a.jpg"."""
