"""What the rounds need of whatever they train."""

from collections.abc import Mapping
from pathlib import Path
from typing import Protocol

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.media.clip import FrameKey

TrainingSet = Mapping[FrameKey, Boxes]


class Model(Protocol):
    replaces_detector: bool
    """Otherwise it has a share of the say, beside the pretrained detector."""
    capacity: int
    """The most frames that it trains on at a time."""

    @property
    def knows(self) -> Array:
        """(classes,) true where it has been trained."""

    def train(
        self, training_set: TrainingSet, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        """Goes on from the weights that it has, for about this `share` of its steps."""

    def detect(self, scan: FrameFeatures) -> Boxes:
        """Scores are on the pretrained detector's scale, where an even bet is about 0.85."""

    def is_in_domain(self, scan: FrameFeatures) -> bool:
        """False for a scene that it may be of no use on."""

    def save(self, folder: Path) -> None: ...
