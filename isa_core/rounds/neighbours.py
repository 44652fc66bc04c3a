"""More to train on: the propagated boxes beside the frames that people have confirmed."""

from collections.abc import Mapping, Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import Clip, FrameKey, shots
from isa_core.rounds.edits import same
from isa_core.selection.doubts import assess

_REACH = 3
"""Frames."""
_TRUST = 0.3
_TOO_RISKY = 0.15


def neighbours(
    clip: Clip, cuts: Sequence[int], labels: Boxes, reviews: Mapping[FrameKey, Boxes]
) -> dict[FrameKey, Boxes]:
    """Lessons from the last `labels`. Risky boxes become ignore regions.

    Labels that differ from a review were made without it, so those beside it are left out.
    """
    if not clip.tracked:
        return {}
    frames = labels.by_frame(len(clip))
    reviewed, confirmed, near = np.zeros((3, len(clip)), bool)
    for at in range(len(clip)):
        if (review := reviews.get(FrameKey(clip.number, at))) is not None:
            reviewed[at] = True
            confirmed[at] = same(frames[at], review)  # never with an ignore region
    for shot in shots(len(clip), cuts):
        for at in np.flatnonzero(confirmed[shot]).tolist():
            near[shot[max(0, at - _REACH) : at + _REACH + 1]] = True
    if not near.any():
        return {}
    risky = assess(clip, labels, confirmed).risk > _TOO_RISKY
    lessons = labels.but(score=_TRUST, ignore=risky).by_frame(len(clip))
    return {FrameKey(clip.number, int(at)): lessons[at] for at in np.flatnonzero(near & ~reviewed)}
