"""What the engine needs from a detector."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from exchange.boxes import Array
from exchange.errors import IsaError

if TYPE_CHECKING:
    from torch import Tensor

STRIDES = (8, 16, 32)
CHANNELS = (96, 160, 96)
"""The most feature channels that are cached at each of `STRIDES`."""
DECISION_THRESHOLD = 0.85
"""The score at which one of DETR's boxes has a precision of about 50%."""

Size = tuple[int, int]  # width and height


class RawDetections(NamedTuple):
    """In one image."""

    xyxy: Array
    """(n, 4) corners, as fractions of the image's width and height."""
    probabilities: Array
    """(n, labels), on the scale of `DECISION_THRESHOLD`."""

    @property
    def scores(self) -> Array:
        return self.probabilities.max(axis=1, initial=0)


class DetectorOutput(NamedTuple):
    found: list[RawDetections]
    features: "list[Tensor]"
    """(images, channels, height / stride, width / stride) for each of `STRIDES`."""


class NotFinite(IsaError):
    """NaN or infinity. Any threshold would drop it, and leave what looks like an empty frame."""

    def __init__(
        self,
        output: str = "The detector's output",
        remedy: str = 'Check it with isa doctor, or set `device = "cpu"` in isa.toml.',
    ) -> None:
        super().__init__(output, remedy)  # so that it can be pickled

    def __str__(self) -> str:
        return "{} is not a number. No correction is lost. {}".format(*self.args)


def check_finite(outputs: "Iterable[Array | Tensor]") -> None:
    for output in outputs:
        if isinstance(output, np.ndarray):
            finite = bool(np.isfinite(output).all())
        else:  # min and max propagate NaN, and need no mask as large as a feature map
            finite = not output.numel() or bool(output.amin().isfinite() & output.amax().isfinite())
        if not finite:
            raise NotFinite


class Detector(Protocol):
    labels: list[str]
    fixed_size: Size | None
    """The size that it resizes every image to, if it has one."""

    def digest(self) -> bytes:
        """Of its weights."""

    def forward(self, images: Array) -> DetectorOutput:
        """(images, height, width, 3) 8-bit RGB, sides multiples of 32. May raise `NotFinite`."""

    def features(self, images: Array) -> "list[Tensor]":
        """Those of `forward`, where no boxes are needed."""
