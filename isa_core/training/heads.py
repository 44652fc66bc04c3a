"""`--train head`: one head for clips, and one at each of several strides for unrelated images."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors.torch import load, save_file
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError
from isa_core.detection.cache import PROJECTION, FrameFeatures
from isa_core.detection.detector import DECISION_THRESHOLD
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.training import multiscale
from isa_core.training.head import Head
from isa_core.training.model import TrainingSet
from isa_core.training.multiscale import FINEST, LEVELS
from isa_core.training.targets import make_example
from isa_core.training.train_head import train_head

_FILE = "heads.safetensors"
_DROPOUT = {"clips": 0.1, "images": 0.6}
"""A head may learn a clip by heart, since the rest of it is much the same."""
_EVEN_HEAT, _LEAST_HEAT = 0.45, 0.12
_SAME_SCENE = 0.13
"""Between gists, in standard deviations. One camera stays within 0.1, and two are 0.19 apart."""
_EMBEDDINGS = "gists"
_FEWEST_STEPS = 50


@dataclass
class Heads:
    footage: Literal["clips", "images"]
    scan_of: Callable[[FrameKey], FrameFeatures]
    unknown: Array
    """(classes,) true where the pretrained detector is of no help."""
    capacity: int
    steps: int
    device: torch.device
    progress: Progress
    by_level: dict[int, Head] = field(default_factory=dict)
    embeddings: Array | None = None
    """(frames, channels) of its last lessons."""
    replaces_detector: bool = False

    @property
    def knows(self) -> Array:
        nothing = np.zeros_like(self.unknown)
        return np.any([nothing, *(head.knows for head in self.by_level.values())], axis=0)

    def train(
        self, training_set: TrainingSet, rng: np.random.Generator, share: float = 1.0
    ) -> None:
        steps = max(min(self.steps, _FEWEST_STEPS), round(share * self.steps))
        seen = [(self.scan_of(key), boxes) for key, boxes in training_set.items()]
        self.embeddings = np.array([scan.embedding() for scan, _ in seen])
        wanted = {FINEST}
        if self.footage == "images":
            sides = np.concatenate([multiscale.sides(scan, boxes.objects) for scan, boxes in seen])
            wanted = multiscale.levels_for(sides) | set(self.by_level)
            room = max(0, self.capacity - len(seen))
            seen += [(multiscale.stretched(scan, rng), boxes) for scan, boxes in seen[:room]]
        for number, level in enumerate(sorted(wanted), 1):
            stage = f"Training head {number} of {len(wanted)}" if len(wanted) > 1 else "Training"
            self.by_level[level] = self._train(level, seen, steps, rng, stage)
        self.by_level = {level: self.by_level[level] for level in sorted(wanted)}

    def detect(self, scan: FrameFeatures) -> Boxes:
        if list(self.by_level) == [FINEST]:
            return self.by_level[FINEST].detect(scan)
        found = {
            level: head.peaks(multiscale.coarsened(scan, level), _LEAST_HEAT).clipped(*scan.size)
            for level, head in self.by_level.items()
        }
        boxes = multiscale.merge(scan, found)
        boxes = boxes[boxes.score >= _LEAST_HEAT]
        return boxes.but(
            score=expit(logit(boxes.score) - logit(_EVEN_HEAT) + logit(DECISION_THRESHOLD))
        )

    def is_in_domain(self, scan: FrameFeatures) -> bool:
        if self.embeddings is None:
            return False
        return ((self.embeddings - scan.embedding()) ** 2).mean(axis=1).min() <= _SAME_SCENE**2

    def save(self, folder: Path) -> None:
        state = {
            f"{level}.{name}": value.cpu().contiguous()
            for level, head in self.by_level.items()
            for name, value in head.state_dict().items()
        }
        save_file(state | {_EMBEDDINGS: torch.tensor(self.embeddings)}, folder / _FILE)

    def _train(
        self,
        level: int,
        seen: list[tuple[FrameFeatures, Boxes]],
        steps: int,
        rng: np.random.Generator,
        stage: str,
    ) -> Head:
        examples = [
            make_example(
                multiscale.coarsened(scan, level),
                multiscale.visible(scan, boxes, level),
                len(self.unknown),
            )
            for scan, boxes in seen
        ]
        start, dropout = self.by_level.get(level), _DROPOUT[self.footage]
        before = start.typical_heat.clone() if start else None
        how = dropout, rng, self.device, self.progress, stage
        head = train_head(start, examples, steps, *how)
        if not head.is_sound:
            self.progress.say("The training diverged, so it starts over from new weights.")
            head, before = train_head(None, examples, self.steps, *how), None
        if not head.is_sound:
            raise IsaError(
                "Training diverged twice: its loss is not a number. No correction is lost, and "
                "the labels are as they were. Delete the session's cache/ and run this again, or "
                'set `device = "cpu"` in isa.toml.'
            )
        if before is not None:  # nothing else could find a class that these frames lack
            kept = torch.from_numpy(self.unknown & ~head.knows).to(self.device)
            head.typical_heat[kept] = before[kept]
        return head


def are_in(folder: Path) -> bool:
    return (folder / _FILE).exists() or (folder / PROJECTION).exists()


def read_heads(folder: Path, columns: Sequence[int | None]) -> tuple[dict[int, Head], Array]:
    """With their gists. `columns` has each class's place among the saved ones."""
    states: dict[int, dict[str, torch.Tensor]] = {}
    saved = load((folder / _FILE).read_bytes())
    embeddings = saved.pop(_EMBEDDINGS).numpy()
    for key, value in saved.items():
        level, _, name = key.partition(".")
        states.setdefault(int(level), {})[name] = value
    return {
        level: Head.of(states[level], columns) for level in LEVELS if level in states
    }, embeddings
