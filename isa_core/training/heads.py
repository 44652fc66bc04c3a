"""`--train head`: one head for clips, and one at each of several strides for unrelated images.

With several heads, the two or three whose stride suits an object's size vote on it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from math import prod
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors.torch import load, save_file
from scipy.special import expit, logit
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError
from isa_core.detection.batching import Batcher
from isa_core.detection.cache import PROJECTION, FrameFeatures
from isa_core.detection.detector import DECISION_THRESHOLD
from isa_core.geometry import iou, largest_iou, neighbourhoods, nms
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.training.box_regression import BoxRegressor
from isa_core.training.classifier import CropClassifier, confuses_classes
from isa_core.training.crops import CropDescriptors
from isa_core.training.head import Head
from isa_core.training.holdout import HoldoutPredictions
from isa_core.training.model import Sample, TrainingSet
from isa_core.training.params import DEFAULTS, MultiscaleParams, TrainingParams
from isa_core.training.targets import make_example
from isa_core.training.train_head import train_head
from isa_core.zones import as_strips

LEVELS = (8, 16, 32, 64, 128)  # strides, in pixels of the working size
FINEST = LEVELS[0]

_FILE = "heads.safetensors"
_EMBEDDINGS_KEY = "gists"


@dataclass
class Heads:
    footage: Literal["clips", "images"]
    features_of: Callable[[FrameKey], FrameFeatures]
    unknown: Array
    """(classes,) true where the pretrained detector has no such class."""
    capacity: int
    steps: int
    device: torch.device
    progress: Progress
    by_level: dict[int, Head] = field(default_factory=dict)
    embeddings: Array | None = None
    """(frames, channels) of its last training set."""
    replaces_detector: bool = False
    params: TrainingParams = DEFAULTS
    views_of: Callable[[list[Sample]], list[Sample]] = lambda _: []
    regressor: BoxRegressor | None = None
    crops: CropDescriptors | None = None
    classifier: CropClassifier | None = None

    @property
    def knows(self) -> Array:
        known = (head.knows for head in self.by_level.values())
        return np.any([np.zeros_like(self.unknown), *known], axis=0)

    def train(
        self, training_set: TrainingSet, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        steps = max(min(self.steps, self.params.optimisation.min_steps), round(share * self.steps))
        samples = [(self.features_of(key), boxes) for key, boxes in training_set.items()]
        samples = [(f, Boxes.concat([b, as_strips(f.zones)]) if f.zones else b) for f, b in samples]
        self.embeddings = np.array([frame.embedding() for frame, _ in samples])
        levels, params = {FINEST}, self.params.multiscale
        if self.footage == "images":
            sides = np.concatenate([_sides(f, boxes.objects) for f, boxes in samples])
            levels = levels_for(sides, params) | set(self.by_level)
        self.regressor = BoxRegressor.fit(samples, self.steps, rng, self.params.box_regression)
        samples += self.views_of(samples)
        for number, level in enumerate(sorted(levels), 1):
            stage = f"Training head {number} of {len(levels)}" if len(levels) > 1 else "Training"
            self.by_level[level] = self._train(level, samples, steps, rng, stage)
        self.by_level = {level: self.by_level[level] for level in sorted(levels)}

    def train_classifier(self, reviewed: TrainingSet, holdout: HoldoutPredictions) -> None:
        """On the unrelated images, from the time that the heads confuse classes there."""
        images, params = (
            {key: reviewed[key] for key in holdout if key in reviewed},
            self.params.crops,
        )
        judged = [(boxes, images[key]) for key, boxes in holdout.items() if boxes and key in images]
        is_needed = self.classifier or confuses_classes(judged[-params.judged_images :], params)
        if self.crops and is_needed and any(boxes.objects for boxes in images.values()):
            self.classifier = CropClassifier.fit(images, self.crops, len(self.unknown))

    def detect(self, frames: Iterable[FrameFeatures]) -> Iterator[Boxes]:
        batcher = Batcher.of(self.device)
        for batch in batcher.group(frames, _working_size, prod):
            yield from self._detect(batch)

    def refine(self, frame: FrameFeatures, boxes: Boxes) -> Boxes:
        params = self.params.box_regression
        return self.regressor.refine(frame, boxes, params) if self.regressor else boxes

    def _detect(self, frames: list[FrameFeatures]) -> Iterable[Boxes]:
        if list(self.by_level) == [FINEST]:
            return self.by_level[FINEST].detect(frames, self.params.head)
        least, params = self.params.multiscale.min_heat, self.params.head
        peaks = (
            head.peaks([_coarsened(frame, level) for frame in frames], least, params)
            for level, head in self.by_level.items()
        )
        return map(self._merged, frames, zip(*peaks, strict=True))

    def _merged(self, frame: FrameFeatures, peaks: Sequence[Boxes]) -> Boxes:
        params, clipped = self.params.multiscale, (own.clipped(*frame.size) for own in peaks)
        found = dict(zip(self.by_level, clipped, strict=True))
        boxes = _merge(frame, found, params)
        boxes = boxes[boxes.score >= params.min_heat]
        if self.classifier and self.crops and not self.crops.features.clips[frame.key.clip].tracked:
            boxes = self.classifier.reclassify(frame.key, boxes, self.crops)
        logits = logit(boxes.score) - logit(params.decision_heat) + logit(DECISION_THRESHOLD)
        return boxes.but(score=expit(logits))

    def is_in_domain(self, frame: FrameFeatures) -> bool:
        if self.embeddings is None:
            return False
        nearest = ((self.embeddings - frame.embedding()) ** 2).mean(axis=1).min()
        return nearest <= self.params.fusion.in_domain_distance**2

    def save(self, folder: Path) -> None:
        state = {
            f"{level}.{name}": value.cpu().contiguous()
            for level, head in self.by_level.items()
            for name, value in head.state_dict().items()
        }
        save_file(state | {_EMBEDDINGS_KEY: torch.tensor(self.embeddings)}, folder / _FILE)
        if self.regressor:
            self.regressor.save(folder)
        if self.classifier:
            self.classifier.save(folder)

    def load(self, folder: Path, columns: Sequence[int | None]) -> None:
        """`columns` has each class's index in the saved model."""
        heads, self.embeddings = read_heads(folder, columns)
        self.by_level = {level: head.to(self.device) for level, head in heads.items()}
        self.regressor = BoxRegressor.load(folder)
        self.classifier = CropClassifier.load(folder, columns)

    def _train(
        self, level: int, samples: list[Sample], steps: int, rng: np.random.Generator, stage: str
    ) -> Head:
        examples, params = [], self.params.optimisation
        for frame, boxes in samples:
            at_level = _coarsened(frame, level), _visible(frame, boxes, level)
            examples.append(make_example(*at_level, len(self.unknown), self.params.targets))
        dropout = params.clip_dropout if self.footage == "clips" else params.image_dropout
        start = self.by_level.get(level)
        before = start.typical_heat.clone() if start else None
        options = dropout, rng, self.device, self.progress, stage, self.params
        head = train_head(start, examples, steps, *options)
        if not head.is_finite:
            self.progress.say("Training diverged. Restarting it from random weights.")
            head, before = train_head(None, examples, self.steps, *options), None
        if not head.is_finite:
            raise IsaError(
                "Training diverged twice: its loss is not a number. No correction is lost, and "
                "the labels are as they were. Delete the session's cache/ and run this again, or "
                'set `device = "cpu"` in isa.toml.'
            )
        if before is not None:  # keep the classes that these frames and the detector both lack
            kept = torch.from_numpy(self.unknown & ~head.knows).to(self.device)
            head.typical_heat[kept] = before[kept]
        return head


def has_saved_heads(folder: Path) -> bool:
    return (folder / _FILE).exists() or (folder / PROJECTION).exists()


def read_heads(folder: Path, columns: Sequence[int | None]) -> tuple[dict[int, Head], Array]:
    """By stride, and their training embeddings. `columns` has each class's index in the file."""
    states: dict[int, dict[str, torch.Tensor]] = {}
    saved = load((folder / _FILE).read_bytes())
    embeddings = saved.pop(_EMBEDDINGS_KEY).numpy()
    for key, value in saved.items():
        level, _, name = key.partition(".")
        states.setdefault(int(level), {})[name] = value
    heads = {level: Head.of(states[level], columns) for level in LEVELS if level in states}
    return heads, embeddings


def _working_size(frame: FrameFeatures) -> tuple[int, int]:
    return FINEST * frame.maps[0].shape[1], FINEST * len(frame.maps[0])


def _coarsened(frame: FrameFeatures, level: int) -> FrameFeatures:
    """With its finer maps average-pooled to that stride."""
    size = [-(-side * FINEST // level) for side in frame.maps[0].shape[:2]]
    return replace(frame, maps=[m if len(m) <= size[0] else _pooled(m, size) for m in frame.maps])


def _sides(frame: FrameFeatures, boxes: Boxes) -> Array:
    """(n,) the longer side of each box, in pixels of the working size."""
    cells = boxes.xyxy * frame.cells_per_pixel(frame.maps[0])
    return FINEST * (cells[:, 2:] - cells[:, :2]).max(axis=1)


def _visible(frame: FrameFeatures, boxes: Boxes, level: int) -> Boxes:
    """To a coarse head, what is smaller than one of its cells is background."""
    return boxes if level == FINEST else boxes[boxes.ignore | (_sides(frame, boxes) >= level)]


def levels_for(lengths: Array, params: MultiscaleParams = DEFAULTS.multiscale) -> set[int]:
    """Those that suit objects with these longer sides, and always at least two."""
    if not params.enabled:
        return {LEVELS[0]}
    if not len(lengths):
        return set(LEVELS[:2])
    weights = _level_weights(lengths, LEVELS, params)
    best_two = np.argsort(-weights.sum(axis=0), kind="stable")[:2]
    return {
        LEVELS[n]
        for n in (*best_two, *np.flatnonzero(weights.max(axis=0) >= params.min_level_weight))
    }


def _merge(frame: FrameFeatures, found: Mapping[int, Boxes], params: MultiscaleParams) -> Boxes:
    """One box for each object. Its score is the heads' mean, weighted by `_level_weights`."""
    levels = sorted(found)
    boxes = Boxes.concat(found[level] for level in levels)
    if not len(boxes):
        return boxes
    head = np.repeat(np.arange(len(levels)), [len(found[level]) for level in levels])
    weight = _level_weights(_sides(frame, boxes), levels, params)[np.arange(len(boxes)), head]
    boxes = boxes.but(score=boxes.score * weight)
    best = boxes[nms(boxes, params.merge_iou)]
    closest = largest_iou(boxes.xyxy, best.xyxy, (boxes.label, best.label))
    score, corners = np.zeros(len(best)), np.zeros((len(best), 4))
    for rows, near in neighbourhoods(best.xyxy, boxes.xyxy):
        overlap = iou(best.xyxy[rows], boxes.xyxy[near])
        overlap *= best.label[rows, None] == boxes.label[near]
        votes = boxes.score[near] * (overlap == closest[near]) * (overlap > params.merge_iou)
        score[rows] = sum((votes * (head[near] == n)).max(axis=1) for n in range(len(levels)))
        corners[rows] = votes**2 @ boxes.xyxy[near] / (votes**2).sum(axis=1, keepdims=True)
    return best.but(xyxy=corners, score=np.minimum(score, 1))


def _level_weights(lengths: Array, levels: Sequence[int], params: MultiscaleParams) -> Array:
    """(n, levels) summing to 1. A head's weight falls to 0 half an octave outside its range."""
    cells = lengths[:, None].clip(1e-3) / levels
    fewest, most = params.object_cells
    large_enough, small_enough = 1 + 2 * np.log2(cells / fewest), 1 - 2 * np.log2(cells / most)
    large_enough[:, 0] = small_enough[:, -1] = 1
    fit = np.minimum(large_enough, small_enough).clip(1e-3, 1)
    return fit / fit.sum(axis=1, keepdims=True)


def _pooled(grid: Array, size: list[int]) -> Array:
    pooled = F.adaptive_avg_pool2d(torch.from_numpy(grid).permute(2, 0, 1)[None].float(), size)  # type: ignore[arg-type]
    return pooled[0].permute(1, 2, 0).half().contiguous().numpy()
