"""More to train on: the propagated boxes beside the frames that people have confirmed."""

from collections.abc import Mapping, Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.engine.params import NeighbourParams
from isa_core.media.clip import Clip, FrameKey, shots
from isa_core.selection.uncertainty import assess
from isa_core.store.edits import same


def neighbours(
    clip: Clip,
    cuts: Sequence[int],
    labels: Boxes,
    reviews: Mapping[int, Boxes],
    params: NeighbourParams = NeighbourParams(),
) -> dict[FrameKey, Boxes]:
    """Training boxes from the last `labels`. Risky boxes become ignore regions.

    Labels that differ from a review were made without it, so those beside it are left out.
    """
    reviewed = labels.on_frames(list(reviews)) if clip.tracked else {}
    confirmed, near = np.zeros((2, len(clip)), bool)
    for at, boxes in reviewed.items():
        confirmed[at] = same(boxes, reviews[at])  # never with an ignore region
    for shot in shots(len(clip), cuts):
        for at in np.flatnonzero(confirmed[shot.start : shot.stop]).tolist():
            near[shot[max(0, at - params.reach) : at + params.reach + 1]] = True
    near[list(reviews)] = False
    if not near.any():
        return {}
    risky = assess(clip, labels, confirmed, len(reviews)).risk > params.max_risk
    training_set = labels.but(weight=params.weight, ignore=risky).on_frames(
        np.flatnonzero(near).tolist()
    )
    return {FrameKey(clip.number, at): boxes for at, boxes in training_set.items()}
