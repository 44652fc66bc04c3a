"""The labels of every clip, with what is reviewed and what is doubtful."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from exchange.names import frame_token
from isa_core.media.clip import Clip, FrameKey
from isa_core.selection.uncertainty import DOUBTFUL, Uncertainty, assess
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
    """(frames,) in the open round or wished for the next, and not reviewed yet."""
    assessed: Uncertainty
    tracks: list[Track]

    def at(self, position: int) -> slice:
        """The rows of `boxes` on a frame."""
        return slice(*np.searchsorted(self.boxes.frame, [position, position + 1]))

    def token(self, position: int) -> str:
        return frame_token(self.clip.slug, position)

    @cached_property
    def doubtful(self) -> Array:
        """(boxes,)."""
        return self.assessed.risk >= DOUBTFUL

    @cached_property
    def doubts(self) -> list[range]:
        """The stretches of frames that have a doubtful box."""
        frames = np.unique(self.boxes.frame[self.doubtful])
        runs = np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1)
        return [range(run[0], run[-1] + 1) for run in runs if len(run)]


@dataclass(frozen=True, eq=False)
class Footage:
    version: Hashable
    classes: list[str]
    clips: list[ClipLabels]

    def boxes_per_class(self) -> dict[str, int]:
        labels = np.concatenate([view.boxes.objects.label for view in self.clips])
        counts = np.bincount(labels, minlength=len(self.classes))
        return dict(zip(self.classes, counts.tolist(), strict=True))

    def most_doubtful(self, count: int) -> list[FrameKey]:
        """The worst frame of each doubtful stretch, worst first."""
        found = []
        for view in self.clips:
            errors = view.assessed.errors
            for stretch in view.doubts:
                apart = [stretch] if view.clip.tracked else [[at] for at in stretch]
                worst = (max(part, key=errors.__getitem__) for part in apart)
                found += [(-errors[at], FrameKey(view.clip.number, at)) for at in worst]
        return [key for _, key in sorted(found)[:count]]


def read_footage(workspace: Workspace) -> Footage:
    with workspace.reading() as tables:
        state, version, classes = (
            SessionState.read(tables),
            tables.version(),
            tables.classes().names,
        )
        labels = clip_labels(clips := workspace.clips, tables, state)
    reviewed, asked = ([np.zeros(len(clip), bool) for clip in clips] for _ in range(2))
    for key in state.reviews:
        reviewed[key.clip][key.position] = True
    waiting = state.unreviewed(state.open_round) if state.open_round else []
    for key in (*waiting, *state.wishes()):
        asked[key.clip][key.position] = True
    views = []
    for clip, boxes, checked, wanted in zip(clips, labels, reviewed, asked, strict=True):
        assessed = assess(clip, boxes, checked)
        views.append(ClipLabels(clip, boxes, checked, wanted, assessed, _tracks(boxes.objects)))
    return Footage(version, classes, views)


def _ends(boxes: Boxes) -> tuple[Array, Array]:
    """The first and the last row of each track."""
    firsts = np.unique(boxes.track, return_index=True)[1]
    return firsts, len(boxes) - 1 - np.unique(boxes.track[::-1], return_index=True)[1]


def _tracks(boxes: Boxes) -> list[Track]:
    firsts, lasts = _ends(boxes)
    columns = boxes.track[firsts], boxes.label[firsts], boxes.frame[firsts], boxes.frame[lasts]
    return [Track(*row) for row in np.column_stack(columns).tolist() if row[0] != NO_TRACK]
