"""What the engine needs from a detector."""

from typing import TYPE_CHECKING, NamedTuple, Protocol

from exchange.boxes import Array

if TYPE_CHECKING:
    from torch import Tensor

STRIDES = (8, 16, 32)
CHANNELS = (96, 160, 96)
"""The most that are kept of the features at each of `STRIDES`."""
EVEN_BET = 0.85
"""The score at which one of DETR's boxes is about as likely right as wrong."""

Size = tuple[int, int]
"""Width and height."""


class Found(NamedTuple):
    """In one picture."""

    xyxy: Array
    """(n, 4) corners, as shares of the picture's width and height."""
    probabilities: Array
    """(n, labels), on the scale of `EVEN_BET`."""


class Look(NamedTuple):
    """What a detector makes of some pictures."""

    found: list[Found]
    features: "list[Tensor]"
    """(pictures, channels, height / stride, width / stride) for each of `STRIDES`."""


class Detector(Protocol):
    labels: list[str]
    fixed_size: Size | None
    """What it squeezes every picture to, if it does."""

    def digest(self) -> bytes:
        """Of its weights."""

    def look(self, pictures: Array) -> Look:
        """(pictures, height, width, 3) 8-bit RGB, with sides in multiples of the largest stride."""
