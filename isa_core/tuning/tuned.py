"""The whole detector, as the model that the rounds train."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import groupby
from pathlib import Path

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.adaptation.model import Lessons
from isa_core.detection.cache import Scan
from isa_core.detection.scan import working_pictures
from isa_core.detection.vocabulary import find_labels, to_classes
from isa_core.media.clip import Clip, FrameKey
from isa_core.networks.names import DETECTOR
from isa_core.networks.network import Network
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.tuning.augmentation import Sample, make_sample
from isa_core.tuning.loop import Tuner


@dataclass
class Tuned:
    network: Network
    was_trained: int
    """On so many of the classes."""
    spellings: Sequence[Sequence[str]]
    clips: Sequence[Clip]
    settings: Settings
    state_for: Callable[[int], Path]
    """Where the training with this seed is kept while it runs."""
    progress: Progress
    replaces_detector: bool = True
    capacity: int = 600  # decoded, at 3 to 5 MB each
    _found: dict[FrameKey, Boxes] = field(default_factory=dict)

    def __post_init__(self) -> None:
        """Each class gets an output. The others lose their names, as they will be unlearnt."""
        labels = [""] * len(self.network.labels)
        for (name, *_), columns in zip(self.spellings, self._columns(), strict=True):
            for column in columns:
                labels[column] = name
            labels += [] if columns else [name]
        self.network = self.network.with_labels(labels)

    @property
    def knows(self) -> Array:
        return np.arange(len(self.spellings)) < self.was_trained

    def train(self, lessons: Lessons, rng: np.random.Generator) -> None:
        network, seed = self.network, int(rng.integers(2**32))
        outputs = np.array([columns[0] for columns in self._columns()])
        samples: list[Sample] = []
        for key, picture in self._pictures(lessons):
            boxes, size = lessons[key], self.clips[key.clip].frames[key.position][:2]
            scale = np.tile(np.divide(picture.shape[1::-1], size), 2)
            boxes = boxes.but(xyxy=boxes.xyxy * scale, label=outputs[boxes.label * ~boxes.ignore])
            samples.append(make_sample(picture, boxes))
        Tuner(network, self.settings.training, self.progress).run(
            samples, seed, self.state_for(seed)
        )
        self.was_trained = len(self.spellings)
        self._found.clear()

    def detect(self, scan: Scan) -> Boxes:
        if scan.key not in self._found:
            clip, network = self.clips[scan.key.clip], self.network
            # A video is decoded from its start, so it is all done at once.
            positions = range(len(clip)) if clip.tracked else [scan.key.position]
            pictures = self._pictures(FrameKey(clip.number, position) for position in positions)
            if clip.tracked:
                pictures = self.progress.track(pictures, f"Detecting in {clip.source}", len(clip))
            columns = self._columns()
            for key, picture in pictures:
                xyxy, probabilities = network.detect(picture)
                size = np.tile(clip.frames[key.position][:2], 2)
                self._found[key] = to_classes(xyxy * size, probabilities, columns)
        return self._found[scan.key]

    def is_at_home(self, scan: Scan) -> bool:
        return True

    def save(self, folder: Path) -> None:
        self.network.save(folder / DETECTOR)

    def _columns(self) -> list[list[int]]:
        return find_labels(self.spellings, self.network.labels)

    def _pictures(self, keys: Iterable[FrameKey]) -> Iterator[tuple[FrameKey, Array]]:
        groups = groupby(sorted(keys), lambda key: key.clip)
        wanted = [(self.clips[clip], [key.position for key in own]) for clip, own in groups]
        for clip, position, picture in working_pictures(
            wanted, self.network, self.settings.max_side
        ):
            yield FrameKey(clip.number, position), picture
