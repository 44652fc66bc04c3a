"""Which returned track ids are hints about identity.

Most editors drop or renumber ids. And an id that was merely left as proposed only repeats the
engine's own guess, which would keep the engine from ever correcting it.
"""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.media.clip import FrameKey
from isa_core.store.edits import follow
from isa_core.store.records import Answer
from isa_core.store.state import SessionState

Frames = Mapping[FrameKey, Boxes]


def reviewed_with_hints(state: SessionState) -> dict[FrameKey, Boxes]:
    """The reviewed boxes, oldest first. Those with one track number are hinted to be one object.

    An id means something only within one person's part of one round, or one imported file.
    """
    asked_in = {key: (r.number, name) for r in state.rounds for key, name in r.frames.items()}
    reviewed = {key: review.weighted_boxes() for key, review in state.reviews.items()}
    scopes: dict[Hashable, dict[FrameKey, Boxes]] = defaultdict(dict)
    for key, (answer, *_) in state.reviews.items():
        if answer.file.role == "decision":  # its ids are the engine's own, of another time
            reviewed[key] = reviewed[key].but(track=NO_TRACK)
        else:
            imported = answer.file.role == "import"
            scopes[answer.file.sent_as if imported else asked_in[key]][key] = reviewed[key]
    numbers: dict[Hashable, int] = {}
    for scope, frames in scopes.items():
        proposals = None if isinstance(scope, str) else state.proposals
        reviewed |= _numbered(frames, intended_ids(frames, proposals), scope, numbers)
    return reviewed


def imported_with_hints(answers: Mapping[FrameKey, Answer]) -> dict[FrameKey, Boxes]:
    files: dict[str, dict[FrameKey, Boxes]] = defaultdict(dict)
    for key, answer in answers.items():
        files[answer.file.sent_as][key] = answer.boxes
    numbers: dict[Hashable, int] = {}
    parts = (_numbered(f, intended_ids(f, None), name, numbers) for name, f in files.items())
    return {key: boxes for part in parts for key, boxes in part.items()}


def intended_ids(frames: Frames, proposals: Frames | None) -> set[int]:
    """The ids that a person set or changed. With no `proposals` to check them against, all."""
    frames = {key: boxes for key, boxes in frames.items() if (boxes.track != NO_TRACK).any()}
    if all(_are_row_numbers(boxes.track) for boxes in frames.values()):
        return set()
    if proposals is None:
        return {number for boxes in frames.values() for number in boxes.track.tolist()}
    intended, kept, changed = set(), 0, 0
    for key, boxes in frames.items():
        proposed = proposals[key]
        rows, columns = follow(proposed, boxes)
        agree = proposed.track[rows] == boxes.track[columns]
        kept, changed = kept + agree.sum(), changed + (~agree).sum()
        # A false proposal that was dragged onto another object keeps an id that means nothing.
        new = boxes.track[~np.isin(boxes.track, proposed.track)]
        intended |= {*boxes.track[columns[~agree]].tolist(), *new.tolist()}
    return intended if kept and kept >= changed else set()


def _are_row_numbers(tracks: Array) -> bool:
    """Whether the ids are just the boxes' places in the file."""
    return bool((np.diff(tracks) == 1).all())


def _numbered(
    frames: Frames, intended: set[int], scope: Hashable, numbers: dict[Hashable, int]
) -> dict[FrameKey, Boxes]:
    """An id that a frame has twice, as after copying a box, is ignored there."""
    found = {}
    for key, boxes in frames.items():
        uses = Counter(ids := boxes.track.tolist())
        tracks = [
            numbers.setdefault((scope, own), len(numbers))
            if own != NO_TRACK and own in intended and uses[own] == 1
            else NO_TRACK
            for own in ids
        ]
        found[key] = boxes.but(track=np.array(tracks, np.int64))
    return found
