"""The interface of a trainable model: heads on cached features, or a fine-tuned detector."""

from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.media.clip import FrameKey

TrainingSet = Mapping[FrameKey, Boxes]
Sample = tuple[FrameFeatures, Boxes]


class Model(Protocol):
    replaces_detector: bool
    """Otherwise its boxes are fused with those of the pretrained detector."""
    capacity: int
    """The most frames that it trains on at a time."""

    @property
    def knows(self) -> Array:
        """(classes,) true where it has been trained."""

    def train(
        self, training_set: TrainingSet, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        """Continues from its current weights, for about this fraction of its steps."""

    def detect(self, frames: Iterable[FrameFeatures]) -> Iterator[Boxes]:
        """Scores are on the pretrained detector's scale, where 0.85 means about 50% precision."""

    def refine(self, frame: FrameFeatures, boxes: Boxes) -> Boxes:
        """Its own or the detector's, moved to where the training boxes would have their edges."""

    def is_in_domain(self, frame: FrameFeatures) -> bool:
        """False for a frame unlike its training frames."""

    def save(self, folder: Path) -> None: ...
