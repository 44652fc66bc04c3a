"""What a label file says, whatever its format."""

from dataclasses import dataclass
from typing import Literal, Protocol

from exchange.boxes import Boxes


@dataclass(frozen=True)
class Picture:
    """One frame that a file lists. No boxes means an empty frame."""

    file_name: str
    boxes: Boxes
    width: int | None = None
    height: int | None = None
    source: str | None = None
    frame_index: int | None = None
    origin: Literal["human", "model"] | None = None


@dataclass(frozen=True)
class Document:
    classes: list[str]
    """The names that the boxes' labels point into."""
    pictures: list[Picture]
    session: str | None = None
    """The id of the session that asked, where an editor kept it."""


class Format(Protocol):
    def recognises(self, content: bytes) -> bool:
        """A quick look, which holds for a damaged file of this format too."""

    def read(self, content: bytes) -> Document:
        """Raises `BadFile` with the cause and the remedy."""
