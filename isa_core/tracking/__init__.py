"""Tracking within one shot: the Labeling Assistant, and the propagation of reviewed boxes."""

from collections.abc import Generator, Iterable
from typing import Protocol, TypeVar

from exchange.boxes import Array

Frame = TypeVar("Frame", contravariant=True)

TrackerSteps = Generator[tuple[Array, Array], Array | None, None]
"""Yields (n, 4) boxes in pixels, NaN for a lost object, and (n,) confidences up to 1."""


class Tracker(Protocol[Frame]):
    """A visual object tracker. `Frame` is what it reads: cached features, or an RGB image."""

    def follow(self, frames: Iterable[Frame], xyxy: Array) -> TrackerSteps:
        """Tracks the (n, 4) boxes of the first frame, with one step for each frame, that one too.

        The caller may `send` corrected boxes, which a tracker that searches locally starts from.
        """
