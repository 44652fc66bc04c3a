"""What the decisions in effect say of the session as a whole: its classes, sources and zones."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.store.records import Decision, Scope
from isa_core.zones import Zone, outside_zones


@dataclass(frozen=True)
class Amendments:
    log: Sequence[tuple[Decision, bool]]
    """Oldest first, each with whether it was undone."""
    classes: int
    """How many the session has ever had."""

    @cached_property
    def decisions(self) -> list[Decision]:
        """Those that were neither undone nor cancelled by another, oldest first."""
        standing = [decision for decision, undone in self.log if not undone]
        cancelled = {number for decision in standing for number in decision.cancels}
        return [decision for decision in standing if decision.number not in cancelled]

    def of_kind(self, *kinds: str) -> list[Decision]:
        return [decision for decision in self.decisions if decision.kind in kinds]

    @cached_property
    def withdrawn(self) -> set[int]:
        """Answers, by number."""
        withdrawing = (d for d, undone in self.log if d.kind == ("fix" if undone else "withdraw"))
        return {number for decision in withdrawing for number in decision.answers}

    @cached_property
    def removed_clips(self) -> frozenset[int]:
        return frozenset(decision.clip for decision in self.of_kind("remove_source"))

    @cached_property
    def guide(self) -> str:
        return ["", *(decision.text for decision in self.of_kind("guide"))][-1]

    @cached_property
    def every_zone(self) -> dict[int, Zone]:
        """By number, removed ones too."""
        made = (decision for decision, _ in self.log if decision.kind == "zone")
        return {d.number: Zone(d.number, tuple((x, y) for x, y in d.points)) for d in made}

    @cached_property
    def zones(self) -> Mapping[int, tuple[Zone, ...]]:
        """By clip."""
        found: dict[int, tuple[Zone, ...]] = defaultdict(tuple)
        for decision in self.of_kind("zone"):
            found[decision.clip] += (self.every_zone[decision.number],)
        return dict(found)

    @cached_property
    def retired(self) -> dict[int, int | None]:
        """For each class that is gone, the one that it was merged into, if that is still there."""
        gone: dict[int, int | None] = {}
        for decision, undone in self.log:
            if decision.kind == ("add_class" if undone else "remove_class"):
                into = None
            elif decision.kind == "merge_class" and not undone:
                into = gone.get(decision.into, decision.into)
            else:
                continue
            gone = {old: into if new == decision.label else new for old, new in gone.items()}
            gone[decision.label] = into
        return gone

    @cached_property
    def live(self) -> frozenset[int]:
        return frozenset(range(self.classes)).difference(self.retired)

    @cached_property
    def original_scope(self) -> Scope:
        """For work from before format 7 that no round's classes apply to."""
        added = (decision.label for decision, _ in self.log if decision.kind == "add_class")
        return Scope(frozenset(range(self.classes)).difference(added))

    def scope(self, clip: int | None = None) -> Scope:
        """Of work that is done now: in one clip, or in any."""
        zones = (
            (d.number for d in self.of_kind("zone") if clip in (None, d.clip)) if self.zones else ()
        )
        return Scope(self.live, frozenset(zones))

    def unreviewed_classes(self, reviewed: Iterable[int]) -> frozenset[int]:
        """A class that others were merged into is reviewed where any of them was."""
        return self.live.difference(self._merges[list(reviewed)].tolist())

    def merged(self, boxes: Boxes) -> Boxes:
        """Under the classes that theirs were merged into. The same object if that changes none."""
        if self.retired and ((labels := self._merges[boxes.label]) != boxes.label).any():
            return boxes.but(label=labels)
        return boxes

    def visible(self, boxes: Boxes, clip: int) -> Boxes:
        """Merged, and without those of removed classes or in zones. Again the same object."""
        boxes = outside_zones(self.merged(boxes), self.zones.get(clip, ()))
        if self.retired and (gone := np.isin(boxes.label, list(self.retired))).any():
            return boxes.but(label=np.where(gone, min(self.live), boxes.label))[
                ~gone | boxes.ignore
            ]
        return boxes

    @cached_property
    def _merges(self) -> Array:
        merges = {old: new for old, new in self.retired.items() if new is not None}
        return np.array([merges.get(label, label) for label in range(self.classes)])
