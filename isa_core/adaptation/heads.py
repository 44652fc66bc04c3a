"""`--train head`: one head for clips, and one at each of several strides for unrelated pictures."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file, save_file
from scipy.special import expit, logit

from exchange.boxes import Array, Boxes
from isa_core.adaptation import levels
from isa_core.adaptation.examples import make_example
from isa_core.adaptation.head import Head
from isa_core.adaptation.levels import FINEST, LEVELS
from isa_core.adaptation.model import Lessons
from isa_core.adaptation.training import train_head
from isa_core.detection.cache import PROJECTION, Scan
from isa_core.detection.detector import EVEN_BET
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress

DAMAGE = (OSError, SafetensorError, LookupError, RuntimeError, ValueError)

_FILE = "heads.safetensors"
_DROPOUT = {"clips": 0.1, "pictures": 0.6}
"""A head may learn a clip by heart, since the rest of it is much the same."""
_EVEN_HEAT, _LEAST_HEAT = 0.45, 0.12


@dataclass
class Heads:
    footage: Literal["clips", "pictures"]
    scan_of: Callable[[FrameKey], Scan]
    unknown: Array
    """(classes,) true where the pretrained detector is of no help."""
    capacity: int
    steps: int
    device: torch.device
    progress: Progress
    by_level: dict[int, Head] = field(default_factory=dict)
    replaces_detector: bool = False

    @property
    def knows(self) -> Array:
        nothing = np.zeros_like(self.unknown)
        return np.any([nothing, *(head.knows for head in self.by_level.values())], axis=0)

    def train(self, lessons: Lessons, rng: np.random.Generator) -> None:
        seen = [(self.scan_of(key), boxes) for key, boxes in lessons.items()]
        wanted = {FINEST}
        if self.footage == "pictures":
            sides = np.concatenate([levels.sides(scan, boxes.objects) for scan, boxes in seen])
            wanted = levels.levels_for(sides) | set(self.by_level)
            room = max(0, self.capacity - len(seen))
            seen += [(levels.stretched(scan, rng), boxes) for scan, boxes in seen[:room]]
        self.by_level = {level: self._train(level, seen, rng) for level in sorted(wanted)}

    def detect(self, scan: Scan) -> Boxes:
        if list(self.by_level) == [FINEST]:
            return self.by_level[FINEST].detect(scan)
        found = {
            level: head.peaks(levels.coarsened(scan, level), _LEAST_HEAT).clipped(*scan.size)
            for level, head in self.by_level.items()
        }
        boxes = levels.merge(scan, found)
        boxes = boxes[boxes.score >= _LEAST_HEAT]
        return boxes.but(score=expit(logit(boxes.score) - logit(_EVEN_HEAT) + logit(EVEN_BET)))

    def save(self, folder: Path) -> None:
        state = {
            f"{level}.{name}": value.cpu().contiguous()
            for level, head in self.by_level.items()
            for name, value in head.state_dict().items()
        }
        save_file(state, folder / _FILE)

    def _train(self, level: int, seen: list[tuple[Scan, Boxes]], rng: np.random.Generator) -> Head:
        examples = [
            make_example(
                levels.coarsened(scan, level), levels.visible(scan, boxes, level), len(self.unknown)
            )
            for scan, boxes in seen
        ]
        start, dropout = self.by_level.get(level), _DROPOUT[self.footage]
        before = start.typical_heat.clone() if start else None
        head = train_head(start, examples, self.steps, dropout, rng, self.device, self.progress)
        if before is not None:  # nothing else could find a class that these frames lack
            kept = torch.from_numpy(self.unknown & ~head.knows).to(self.device)
            head.typical_heat[kept] = before[kept]
        return head


def are_in(folder: Path) -> bool:
    return (folder / _FILE).exists() or (folder / PROJECTION).exists()


def read_heads(folder: Path, columns: Sequence[int | None]) -> dict[int, Head]:
    """`columns` has each class's place among the saved ones. Raises one of `DAMAGE`."""
    states: dict[int, dict[str, torch.Tensor]] = {}
    for key, value in load_file(folder / _FILE).items():
        level, _, name = key.partition(".")
        states.setdefault(int(level), {})[name] = value
    return {level: Head.of(states[level], columns) for level in LEVELS if level in states}
