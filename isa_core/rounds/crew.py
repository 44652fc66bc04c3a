"""Who does the scanning and the labelling: this process, unless there is a cluster."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import NamedTuple, Protocol

from exchange.errors import IsaError
from isa_core.adaptation.scoring import Scorers
from isa_core.detection.cache import Scan
from isa_core.rounds.equipment import Equipment
from isa_core.rounds.labelling import Order
from isa_core.store.records import Labelled
from isa_core.tuning.loop import Tuning

Wanted = Sequence[tuple[int, Sequence[int]]]
"""Clips by number, each with positions in it."""


class Judge(NamedTuple):
    """A stored model, with how its boxes are scored."""

    model: str | None
    scorers: bytes

    def load(self, equipment: Equipment) -> Scorers | None:
        """None if it is of no use any more."""
        return equipment.shelf(self.model).restore(self.model, self.scorers)

    def need(self, equipment: Equipment) -> Scorers:
        if scorers := self.load(equipment):
            return scorers
        raise IsaError(f"{equipment.setup.models}: it was changed while in use. Run this again.")


class Crew(Protocol):
    def scan(self, wanted: Wanted) -> None:
        """Into the cache."""

    def label(self, orders: Sequence[Order], judge: Judge) -> Iterator[tuple[int, Labelled]]:
        """In any order, each with its place among the `orders`."""

    def tune(self, tuning: Tuning) -> None:
        """As much of it as it likes. This process does the rest."""


@dataclass(frozen=True)
class Alone:
    equipment: Equipment

    def scan(self, wanted: Wanted) -> None:
        features, frames = self.equipment.features, sum(len(own) for _, own in wanted)
        scans = chain.from_iterable(features.fill(features.clips[n], own) for n, own in wanted)
        for _ in self.equipment.progress.track(scans, "Scanning", frames):
            pass

    def label(self, orders: Sequence[Order], judge: Judge) -> Iterator[tuple[int, Labelled]]:
        return enumerate(self.label_with(orders, judge.need(self.equipment)))

    def tune(self, tuning: Tuning) -> None:
        """All of it is left to this process."""

    def label_with(self, orders: Sequence[Order], scorers: Scorers) -> Iterator[Labelled]:
        frames, passes = sum(len(order.context) for order in orders), 0
        ticks = self.equipment.progress.track(range(frames), "Labelling", frames)

        def paced(scans: Iterable[Scan]) -> Iterator[Scan]:
            nonlocal passes
            for scan in scans:
                if (passes := passes + 1) % 2:
                    next(ticks)
                yield scan

        for order in orders:
            yield self.equipment.labeller.label(order, scorers, paced)
        next(ticks, None)  # ends the report
