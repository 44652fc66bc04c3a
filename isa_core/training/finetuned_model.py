"""`--train full`: the whole detector as a trainable `Model`."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, groupby, islice
from math import prod
from operator import attrgetter
from pathlib import Path

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.files import digest
from isa_core.detection.batching import Batcher
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.class_names import find_labels, to_classes
from isa_core.detection.detector import NotFinite, RawDetections
from isa_core.detection.detectors.base import Network
from isa_core.detection.detectors.names import DETECTOR
from isa_core.detection.detectors.precision import run_in_full, run_in_half
from isa_core.detection.resolution import Resolution
from isa_core.detection.scan import resized
from isa_core.detection.tiling import refine_crowd
from isa_core.media.clip import Clip, FrameKey
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.training.augmentation import Sample, make_samples
from isa_core.training.finetune import FineTuneJob, FineTuner
from isa_core.training.model import TrainingSet
from isa_core.training.params import DEFAULTS, TrainingParams
from isa_core.zones import as_strips


@dataclass
class FineTunedModel:
    network: Network
    was_trained: int
    """The number of classes, from the first, that it has been trained on."""
    spellings: Sequence[Sequence[str]]
    clips: Sequence[Clip]
    settings: Settings
    folder: Path
    """Where an unfinished training is kept."""
    progress: Progress
    delegate: Callable[[FineTuneJob], None] = lambda _: None
    """May run a job elsewhere, leaving the result in its checkpoint."""
    replaces_detector: bool = True
    capacity: int = 600  # decoded, at 3 to 5 MB each
    params: TrainingParams = DEFAULTS

    def __post_init__(self) -> None:
        """Each class gets an output. The rest lose their names, as training suppresses them."""
        labels = [""] * len(self.network.labels)
        for (name, *_), columns in zip(self.spellings, self._columns(), strict=True):
            for column in columns:
                labels[column] = name
            labels += [] if columns else [name]
        self.network = self.network.with_labels(labels)
        self._batcher = Batcher.of(self.network.device)
        self._resolution = Resolution(self.settings.max_side, fixed_size=self.network.fixed_size)

    @property
    def knows(self) -> Array:
        return np.arange(len(self.spellings)) < self.was_trained

    def train(
        self, training_set: TrainingSet, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        """A detector's loss cannot leave out a class, so it gets only frames reviewed for all."""
        training_set = {k: b for k, b in training_set.items() if not len(b.unreviewed_classes)}
        if not training_set:
            return
        network, params, seed = self.network, self.params.augmentation, int(rng.integers(2**32))
        outputs = np.array([columns[0] for columns in self._columns()])
        samples: list[Sample] = []
        for key, image in self._images(training_set):
            boxes = Boxes.concat([training_set[key], as_strips(self.clips[key.clip].zones)])
            size = self.clips[key.clip].frames[key.position][:2]
            scale = np.tile(np.divide(image.shape[1::-1], size), 2)
            boxes = boxes.but(xyxy=boxes.xyxy * scale, label=outputs[boxes.label * ~boxes.ignore])
            samples += make_samples(image, boxes, network.capacity, params)
        settings, objects = (
            self.settings,
            b"".join(np.c_[b.xyxy, b.label].tobytes() for _, b in samples),
        )
        inputs = (
            settings.model,
            settings.max_side,
            settings.training,
            self.spellings,
            [*training_set],
            seed,
            share,
        )
        state = self.folder / f"tuning-{digest(repr(inputs).encode() + objects)[:16]}.safetensors"
        job = FineTuneJob(network, self.settings.training, samples, seed, share, state, params)
        self.delegate(job)
        FineTuner(job, self.progress).run()
        self.was_trained = len(self.spellings)

    def detect(self, frames: Iterable[FrameFeatures]) -> Iterator[Boxes]:
        """The frames are in order."""

        def pixels(size: tuple[int, int]) -> int:
            return prod(self._resolution.whole(size))

        frames = list(frames)
        decoded = self._images(frame.key for frame in frames)
        for batch in self._batcher.group(frames, attrgetter("size"), pixels):
            images = [image for _, image in islice(decoded, len(batch))]
            try:
                found = list(chain(*self._batcher.run(self._detect, images)))
            except NotFinite as error:
                path, position = self.clips[batch[0].key.clip].path, batch[0].key.position
                raise NotFinite(
                    f"{path}: the fine-tuned detector's output at frame {position}",
                    "Run this again. If it stays so, delete the session's models/ and lower "
                    "`learning_rate` in isa.toml.",
                ) from error
            for frame, (xyxy, probabilities) in zip(batch, found, strict=True):
                yield to_classes(xyxy * np.tile(frame.size, 2), probabilities, self._columns())

    def refine(self, frame: FrameFeatures, boxes: Boxes) -> Boxes:
        return boxes

    def _detect(self, images: Array) -> list[RawDetections]:
        """In half precision, unless that overflows. The weights stay in float32, for training."""
        network = self.network

        def detect() -> list[RawDetections]:
            pairs = zip(network.detect(images), images, strict=True)
            return [refine_crowd(*pair, network.detect, network.capacity) for pair in pairs]

        run_in_half(network.heavy_part, network.device)
        try:
            return detect()
        except NotFinite:
            if not run_in_full(network.heavy_part):
                raise
            return detect()
        finally:
            run_in_full(network.heavy_part)

    def is_in_domain(self, frame: FrameFeatures) -> bool:
        return True

    def save(self, folder: Path) -> None:
        self.network.save(folder / DETECTOR)

    def _columns(self) -> list[list[int]]:
        return find_labels(self.spellings, self.network.labels)

    def _images(self, keys: Iterable[FrameKey]) -> Iterator[tuple[FrameKey, Array]]:
        for number, own in groupby(sorted(keys), lambda key: key.clip):
            clip = self.clips[number]
            for position, source in clip.read([key.position for key in own]):
                size = self._resolution.whole(clip.frames[position][:2])
                yield FrameKey(number, position), resized(source, size)
