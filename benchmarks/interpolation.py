"""The baseline to beat: straight lines between key frames, as CVAT's users work."""

import math
from bisect import bisect_left
from functools import cache
from pathlib import Path

import numpy as np

from benchmarks.sets import TruthSet
from exchange.boxes import Boxes
from exchange.document import ImageLabels
from isa_core import Effort, Slips
from isa_core.api.simulate import Spent
from isa_core.matching import match, unmatched_rows
from isa_core.metrics import Counts, count_errors, match_to_truth
from isa_core.sampling import end_to_end

_PASSES = 3
_PERCENTS = (1, 2, 3, 5, 7, 10, 15, 20, 25, 33, 50)


@cache
def best_interpolation(folder: Path, tolerance: float, slips: Slips = Slips()) -> Effort:
    """With the share of key frames that turns out to need the least work."""
    footage, efforts = TruthSet.load(folder), list[Effort]()
    for percent in _PERCENTS:
        efforts.append(latest := interpolation_effort(footage, percent / 100, tolerance, slips))
        if latest.work - latest.total > min(effort.work for effort in efforts):
            break  # checking alone costs more from here on
    return min(efforts, key=lambda effort: effort.work)


def interpolation_effort(
    footage: TruthSet, share: float, tolerance: float, slips: Slips = Slips()
) -> Effort:
    frames, opened, edits, checked, left = 0, 0, 0, 0, Counts()
    for source, truth in footage.clips().items():
        labels, keys, made = interpolate_clip(truth, share, tolerance, slips, source)
        frames, opened, edits = frames + len(truth), opened + len(keys), edits + made
        checked += sum(max(1, len(truth[frame].objects)) for frame in keys)
        left += count_errors(labels, truth, tolerance)
    return Effort.of(_PASSES, frames, Spent(opened, edits, checked), left)


def interpolate_clip(
    truth: list[Boxes], share: float, tolerance: float, slips: Slips = Slips(), source: str = ""
) -> tuple[list[Boxes], list[int], int]:
    """Every frame's final labels, the frames opened and the edits made. Identities are known."""
    keys = end_to_end(max(2, math.floor(share * len(truth))), len(truth))
    passes = [[*keys[::4], *keys[-1:]], keys[::2], keys]
    reviewed: dict[int, Boxes] = {}
    edits = 0
    for frames in passes:
        proposals = {f: _between(reviewed, f) for f in frames if f not in reviewed}
        for frame, proposed in proposals.items():
            image = ImageLabels(f"{source} {frame}", proposed)
            seen = slips.seen(truth[frame], image)
            edits += match_to_truth(proposed, seen, tolerance).counts.errors
            kept, found = match(proposed, objects := seen.objects, tolerance)
            drawn = slips.drawn(objects[unmatched_rows(len(objects), found)], image)
            reviewed[frame] = Boxes.concat([proposed[kept].but(track=objects.track[found]), drawn])
    labels = [reviewed[f] if f in reviewed else _between(reviewed, f) for f in range(len(truth))]
    return labels, list(reviewed), edits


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
