"""More to train on: the propagated boxes beside the frames that people have confirmed."""

from collections.abc import Mapping, Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import Clip, FrameKey, shots
from isa_core.selection.uncertainty import assess
from isa_core.store.edits import same

_REACH = 3
"""Frames."""
_WEIGHT = 0.3
_TOO_RISKY = 0.15


def neighbours(
    clip: Clip, cuts: Sequence[int], labels: Boxes, reviews: Mapping[int, Boxes]
) -> dict[FrameKey, Boxes]:
    """Lessons from the last `labels`. Risky boxes become ignore regions.

    Labels that differ from a review were made without it, so those beside it are left out.
    """
    reviewed = labels.on_frames(list(reviews)) if clip.tracked else {}
    confirmed, near = np.zeros((2, len(clip)), bool)
    for at, boxes in reviewed.items():
        confirmed[at] = same(boxes, reviews[at])  # never with an ignore region
    for shot in shots(len(clip), cuts):
        for at in np.flatnonzero(confirmed[shot.start : shot.stop]).tolist():
            near[shot[max(0, at - _REACH) : at + _REACH + 1]] = True
    near[list(reviews)] = False
    if not near.any():
        return {}
    risky = assess(clip, labels, confirmed).risk > _TOO_RISKY
    training_set = labels.but(weight=_WEIGHT, ignore=risky).on_frames(np.flatnonzero(near).tolist())
    return {FrameKey(clip.number, at): boxes for at, boxes in training_set.items()}
