"""What the engine needs from a detector."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from exchange.boxes import Array

if TYPE_CHECKING:
    from torch import Tensor

STRIDES = (8, 16, 32)


class Look(NamedTuple):
    """What a detector makes of one picture."""

    xyxy: Array
    """(n, 4) corners, as shares of the picture's width and height."""
    probabilities: Array
    """(n, labels)."""
    features: "list[Tensor]"
    """(channels, height / stride, width / stride) for each of `STRIDES`."""


class Detector(Protocol):
    @property
    def labels(self) -> list[str]: ...

    def look(self, picture: Array) -> Look:
        """`picture` is 8-bit RGB whose sides are multiples of the largest stride."""


def working_size(width: int, height: int, max_side: int) -> tuple[int, int]:
    """The size at which the detector sees a frame: about its own, up to `max_side`."""
    scale, cell = min(1.0, max_side / max(width, height)), STRIDES[-1]
    return max(2, round(width * scale / cell)) * cell, max(2, round(height * scale / cell)) * cell
