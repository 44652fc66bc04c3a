"""The labels of every clip, with what is reviewed and what is uncertain."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.media.clip import Clip, FrameKey, by_clip
from isa_core.review.suspects import Suspect, read_suspects
from isa_core.selection.uncertainty import UNCERTAIN_RISK, Uncertainty, assess
from isa_core.store.labels import clip_labels
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


class Track(NamedTuple):
    id: int
    label: int
    first: int
    last: int


@dataclass(frozen=True, eq=False)
class ClipLabels:
    clip: Clip
    boxes: Boxes
    """In frame order."""
    reviewed: Array
    asked: Array
    """(frames,) in the open round or requested for the next, and not answered yet."""
    suspects: dict[int, Suspect]
    """By position."""
    uncertainty: Uncertainty
    tracks: list[Track]

    def at(self, position: int) -> slice:
        """The rows of `boxes` on a frame."""
        return slice(*np.searchsorted(self.boxes.frame, [position, position + 1]))

    def token(self, position: int) -> str:
        return self.clip.token(position)

    @cached_property
    def uncertain(self) -> Array:
        """(boxes,) whether each box's risk reaches the threshold."""
        return self.uncertainty.risk >= UNCERTAIN_RISK

    @cached_property
    def uncertain_spans(self) -> list[range]:
        """The runs of frames that have an uncertain box."""
        frames = np.unique(self.boxes.frame[self.uncertain])
        runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
        return [range(run[0], run[-1] + 1) for run in runs if len(run)]


@dataclass(frozen=True, eq=False)
class Footage:
    version: Hashable
    classes: list[str]
    clips: list[ClipLabels]
    """By number. One that was removed has no frames."""

    def boxes_per_class(self) -> dict[str, int]:
        labels = np.concatenate([view.boxes.objects.label for view in self.clips])
        counts = np.bincount(labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def most_uncertain(self, count: int) -> list[FrameKey]:
        """The worst frame of each uncertain span, worst first, but for missing footage."""
        found = []
        for view in (view for view in self.clips if view.clip.path.exists()):
            errors = view.uncertainty.errors
            for span in view.uncertain_spans:
                apart = [span] if view.clip.tracked else [[at] for at in span]
                worst = (max(part, key=errors.__getitem__) for part in apart)
                found += [(-errors[at], FrameKey(view.clip.number, at)) for at in worst]
        return [key for _, key in sorted(found)[:count]]


def read_footage(workspace: Workspace) -> Footage:
    with workspace.reading() as tables:
        state, version, classes = SessionState.read(tables), tables.version(), tables.classes()
        labels = clip_labels(clips := workspace.clips, tables, state)
        suspects, places = by_clip(read_suspects(tables, state)), classes.places()
    reviewed, asked = ([np.zeros(len(clip), bool) for clip in clips] for _ in range(2))
    for key in state.reviews:
        reviewed[key.clip][key.position] = True
    waiting = state.open_round.waiting if state.open_round else []
    for key in (*waiting, *state.requested_frames(), *state.due_again()):
        asked[key.clip][key.position] = True
    views = []
    for clip, boxes, checked, wanted in zip(clips, labels, reviewed, asked, strict=True):
        uncertainty = assess(clip, boxes, checked, len(state.reviews))
        boxes, marks = (
            boxes.but(label=places[boxes.label]),
            (checked, wanted, suspects[clip.number]),
        )
        views.append(ClipLabels(clip, boxes, *marks, uncertainty, _tracks(boxes.objects)))
    return Footage(version, classes.current(), views)


def _tracks(boxes: Boxes) -> list[Track]:
    firsts = np.unique(boxes.track, return_index=True)[1]
    lasts = len(boxes) - 1 - np.unique(boxes.track[::-1], return_index=True)[1]
    columns = boxes.track[firsts], boxes.label[firsts], boxes.frame[firsts], boxes.frame[lasts]
    return [Track(*row) for row in np.column_stack(columns).tolist() if row[0] != NO_TRACK]
