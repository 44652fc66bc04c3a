"""The labels of every clip, with what is reviewed and what is doubtful."""

from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from exchange.names import frame_token
from isa_core.export.labels import clip_labels
from isa_core.media.clip import Clip
from isa_core.rounds.ledger import Ledger
from isa_core.store.workspace import Workspace

_GUESSED = 0.5
"""Under this score, a box is only bridged or carried on, and was not detected."""
_UNSURE_PICTURE = 0.9
_NEAR_EDGE = 0.02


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
    doubtful: Array
    """(boxes,)."""
    tracks: list[Track]

    def at(self, position: int) -> slice:
        """The rows of `boxes` on a frame."""
        return slice(*np.searchsorted(self.boxes.frame, [position, position + 1]))

    def token(self, position: int) -> str:
        return frame_token(self.clip.slug, position)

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


def read_footage(workspace: Workspace) -> Footage:
    with workspace.reading() as tables:
        ledger, version, classes = Ledger.read(tables), tables.version(), tables.classes().names
        labels = clip_labels(workspace.clips, tables, ledger)
    reviewed, asked = ([np.zeros(len(clip), bool) for clip in workspace.clips] for _ in range(2))
    for key in ledger.reviews:
        reviewed[key.clip][key.position] = True
    waiting = ledger.unreviewed(ledger.open_round) if ledger.open_round else []
    for key in (*waiting, *ledger.wishes()):
        asked[key.clip][key.position] = True
    views = []
    for clip, boxes, checked, wanted in zip(workspace.clips, labels, reviewed, asked, strict=True):
        doubtful = doubtful_boxes(clip, boxes) & ~checked[boxes.frame]
        views.append(ClipLabels(clip, boxes, checked, wanted, doubtful, _tracks(boxes.objects)))
    return Footage(version, classes, views)


def doubtful_boxes(clip: Clip, boxes: Boxes) -> Array:
    """Those that were not detected, and those where a track starts or ends in mid-picture."""
    if not clip.tracked:
        return boxes.score < _UNSURE_PICTURE
    size = np.array(clip.frames[0][:2])
    gaps = np.hstack([boxes.xyxy[:, :2], size - boxes.xyxy[:, 2:]]) / np.tile(size, 2)
    ends = np.isin(np.arange(len(boxes)), np.concatenate(_ends(boxes)))
    inside = (gaps.min(axis=1) > _NEAR_EDGE) & (boxes.frame > 0) & (boxes.frame < len(clip) - 1)
    return (boxes.score < _GUESSED) | (ends & inside)


def _ends(boxes: Boxes) -> tuple[Array, Array]:
    """The first and the last row of each track."""
    firsts = np.unique(boxes.track, return_index=True)[1]
    return firsts, len(boxes) - 1 - np.unique(boxes.track[::-1], return_index=True)[1]


def _tracks(boxes: Boxes) -> list[Track]:
    firsts, lasts = _ends(boxes)
    columns = boxes.track[firsts], boxes.label[firsts], boxes.frame[firsts], boxes.frame[lasts]
    return [Track(*row) for row in np.column_stack(columns).tolist() if row[0] != NO_TRACK]
