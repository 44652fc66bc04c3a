"""Who does the scanning and the labelling: this process, unless there is a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol

from exchange.errors import IsaError
from isa_core.detection.cache import FrameFeatures
from isa_core.engine.labeller import LabelJob
from isa_core.engine.runtime import Equipment
from isa_core.store.records import ChunkLabels
from isa_core.training.ensemble import Ensembles
from isa_core.training.finetune import FineTuneJob

Wanted = Sequence[tuple[int, Sequence[int]]]
"""Clips by number, each with positions in it."""


class CheckpointRef(NamedTuple):
    """A stored model, with how its boxes are scored."""

    model: str | None
    ensembles: bytes

    def load(self, equipment: Equipment) -> Ensembles | None:
        """None if it is of no use any more."""
        return equipment.shelf(self.model).restore(self.model, self.ensembles)

    def need(self, equipment: Equipment) -> Ensembles:
        if ensembles := self.load(equipment):
            return ensembles
        raise IsaError(f"{equipment.setup.models}: it was changed while in use. Run this again.")


class Executor(Protocol):
    def scan(self, wanted: Wanted) -> None:
        """Into the cache."""

    def label(
        self, orders: Sequence[LabelJob], judge: CheckpointRef
    ) -> Iterator[tuple[int, ChunkLabels]]:
        """In any order, each with its place among the `orders`."""

    def tune(self, tuning: FineTuneJob) -> None:
        """As much of it as it likes. This process does the rest."""


@dataclass(frozen=True)
class LocalExecutor:
    equipment: Equipment

    def scan(self, wanted: Wanted) -> None:
        features, frames = self.equipment.features, sum(len(own) for _, own in wanted)
        scans = chain.from_iterable(features.fill(features.clips[n], own) for n, own in wanted)
        for _ in self.equipment.progress.track(scans, "Scanning", frames):
            pass

    def label(
        self, orders: Sequence[LabelJob], judge: CheckpointRef
    ) -> Iterator[tuple[int, ChunkLabels]]:
        return enumerate(self.label_with(orders, judge.need(self.equipment)))

    def tune(self, tuning: FineTuneJob) -> None:
        """All of it is left to this process."""

    def label_with(self, orders: Sequence[LabelJob], ensembles: Ensembles) -> Iterator[ChunkLabels]:
        frames, passes = sum(len(order.context) for order in orders), 0
        ticks = self.equipment.progress.track(range(frames), "Labelling", frames)

        def paced(scans: Iterable[FrameFeatures]) -> Iterator[FrameFeatures]:
            nonlocal passes
            for scan in scans:
                if (passes := passes + 1) % 2:
                    next(ticks)
                yield scan

        for order in orders:
            yield self.equipment.labeller.label(order, ensembles, paced)
        next(ticks, None)  # ends the report
