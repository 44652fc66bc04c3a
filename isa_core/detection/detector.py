"""What the engine needs from a detector."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from exchange.boxes import Array

if TYPE_CHECKING:
    from torch import Tensor

STRIDES = (8, 16, 32)
EVEN_BET = 0.85
"""The score at which one of DETR's boxes is about as likely right as wrong."""

_LEAST_SIDE = 512
"""Smaller pictures are enlarged: no detector was trained on thumbnails."""


class Look(NamedTuple):
    """What a detector makes of one picture."""

    xyxy: Array
    """(n, 4) corners, as shares of the picture's width and height."""
    probabilities: Array
    """(n, labels), on the scale of `EVEN_BET`."""
    features: "list[Tensor]"
    """(channels, height / stride, width / stride) for each of `STRIDES`."""


class Detector(Protocol):
    @property
    def labels(self) -> list[str]: ...

    def digest(self) -> bytes:
        """Of its weights."""

    def working_size(self, width: int, height: int, max_side: int) -> tuple[int, int]:
        """The size at which it sees such a frame, in multiples of the largest stride."""

    def look(self, picture: Array) -> Look:
        """`picture` is 8-bit RGB of a working size."""


def own_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """The working size of a detector that takes any: about the frame's, up to `max_side`."""
    longest, cell = max(width, height), STRIDES[-1]
    scale = min(max(longest, _LEAST_SIDE), max_side) / longest
    return max(2, round(width * scale / cell)) * cell, max(2, round(height * scale / cell)) * cell
