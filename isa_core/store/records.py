"""What the database holds, as Python values."""

from typing import NamedTuple

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey


class Round(NamedTuple):
    number: int
    frames: list[FrameKey]
    published: bool
    handed_in: bool
    cut_short: bool


class Return(NamedTuple):
    """A file that was taken in."""

    sent_as: str
    digest: str
    copy: str
    overrules: bool


class Answer(NamedTuple):
    """What one return says about one frame."""

    boxes: Boxes
    file: Return
