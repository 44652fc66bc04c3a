"""Footage with ground truth: a folder that holds `media/` and a COCO `truth.json`."""

from dataclasses import dataclass
from itertools import groupby
from pathlib import Path

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document
from exchange.formats import coco


@dataclass(frozen=True)
class TruthSet:
    folder: Path
    truth: Document

    @classmethod
    def load(cls, folder: Path) -> "TruthSet":
        return cls(folder, coco.load(folder / "truth.json"))

    @property
    def media(self) -> Path:
        return self.folder / "media"

    @property
    def truth_file(self) -> Path:
        return self.folder / "truth.json"

    @property
    def is_video(self) -> bool:
        return any((image.boxes.track != NO_TRACK).any() for image in self.truth.pictures)

    def clips(self) -> dict[str, list[Boxes]]:
        """Every frame's true boxes, by source."""
        ordered = sorted(self.truth.pictures, key=lambda p: (p.source, p.frame_index))
        by_source = groupby(ordered, lambda image: str(image.source))
        return {source: [image.boxes for image in group] for source, group in by_source}
