"""The baseline to beat: straight lines between key frames, as CVAT's users work."""

import math
from bisect import bisect_left

import numpy as np

from benchmarks.sets import TruthSet
from exchange.boxes import Boxes
from isa_core import Effort
from isa_core.matching import match
from isa_core.metrics import Counts, count_errors, match_to_truth
from isa_core.sampling import end_to_end

_PASSES = 3


def interpolation_effort(footage: TruthSet, share: float, tolerance: float) -> Effort:
    frames, opened, edits, left = 0, 0, 0, Counts()
    for truth in footage.clips().values():
        labels, keys, made = interpolate_clip(truth, share, tolerance)
        frames, opened, edits = frames + len(truth), opened + keys, edits + made
        left += count_errors(labels, truth, tolerance)
    return Effort.of(_PASSES, frames, opened, edits, left)


def interpolate_clip(
    truth: list[Boxes], share: float, tolerance: float
) -> tuple[list[Boxes], int, int]:
    """Every frame's final labels, the frames opened and the edits made. Identities are known."""
    keys = end_to_end(math.floor(share * len(truth)), len(truth))
    passes = [[*keys[::4], *keys[-1:]], keys[::2], keys]
    reviewed: dict[int, Boxes] = {}
    edits = 0
    for frames in passes:
        proposals = {f: _between(reviewed, f) for f in frames if f not in reviewed}
        for frame, proposed in proposals.items():
            objects = truth[frame].objects
            verdict = match_to_truth(proposed, truth[frame], tolerance)
            edits += verdict.counts.errors
            kept, found = match(proposed, objects, tolerance)
            accepted = proposed[kept].but(track=objects.track[found])
            reviewed[frame] = Boxes.concat([accepted, verdict.missed])
    labels = [reviewed[f] if f in reviewed else _between(reviewed, f) for f in range(len(truth))]
    return labels, len(reviewed), edits


def _between(reviewed: dict[int, Boxes], frame: int) -> Boxes:
    keys = sorted(reviewed)
    after = bisect_left(keys, frame)
    if not 0 < after < len(keys):
        return Boxes.of()
    start, stop = keys[after - 1], keys[after]
    _, first, last = np.intersect1d(
        reviewed[start].track, reviewed[stop].track, return_indices=True
    )
    a, b = reviewed[start][first], reviewed[stop][last]
    return a.but(xyxy=a.xyxy + (b.xyxy - a.xyxy) * (frame - start) / (stop - start))
