"""For a tracker that works on pixels: short runs from each reviewed frame, in both directions."""

from collections.abc import Mapping, Sequence
from itertools import count, pairwise

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.matching import match

LONGEST = 12
"""Frames past the reviewed one."""
_SAME_OBJECT = 0.5
_MOST_ADJUSTED = 0.5
"""Of a side. A mask that is further from its box is not of that object."""


def plan_windows(keys: Sequence[int], length: int) -> list[range]:
    """Each starts on one of the sorted `keys`. Two that head for each other share one frame."""
    windows = []
    for start, stop in pairwise([-1, *keys, length]):
        middle = (start + stop) // 2
        if stop - start < 2:
            continue
        if start >= 0:
            last = min(middle if stop < length else stop - 1, start + LONGEST)
            windows.append(range(start, last + 1))
        if stop < length:
            last = max(middle if start >= 0 else 0, stop - LONGEST)
            windows.append(range(stop, last - 1, -1))
    return [window for window in windows if len(window) > 1]


def as_drawn(objects: Boxes, window: range, masks: Array) -> Boxes:
    """From (frames, objects, 4) boxes around masks, the boxes that the annotator would draw: with
    the margins that they left in the first frame. `track` is the object's row."""
    sides = np.tile(masks[..., 2:] - masks[..., :2], 2)
    margins = (objects.xyxy - masks[0]) / sides[0]
    xyxy = masks + margins * sides
    fair = np.abs(objects.xyxy - masks[0]) <= _MOST_ADJUSTED * np.tile(
        objects.xyxy[:, 2:] - objects.xyxy[:, :2], 2
    )
    step, row = np.nonzero(np.isfinite(xyxy[1:]).all(axis=2) & fair.all(axis=1))
    frames = np.array(window[1:])[step]
    return Boxes.of(xyxy[1 + step, row], objects.label[row], track=row, frame=frames)


def join_windows(
    reviewed: Mapping[int, Boxes], runs: Mapping[range, Boxes]
) -> tuple[dict[int, Boxes], Boxes]:
    """The reviewed frames, with one track number for objects whose runs meet, and every box.

    Numbers that people gave are never changed.
    """
    tracks = {at: boxes.track.copy() for at, boxes in reviewed.items()}
    unused = count(1 + max(own.max(initial=0) for own in tracks.values()))
    forward = {window[-1]: window for window in runs if window.step > 0}
    kept = []
    for window, boxes in runs.items():
        other = forward.get(window[-1]) if window.step < 0 else None
        if other:
            a, ends = runs[other][runs[other].frame == window[-1]], boxes.frame == window[-1]
            rows, columns = match(a, boxes[ends], _SAME_OBJECT)
            first, last = (np.flatnonzero(~reviewed[w[0]].ignore) for w in (other, window))
            before, after = tracks[other[0]], tracks[window[0]]
            for row, column in zip(
                first[a.track[rows]], last[boxes.track[ends][columns]], strict=True
            ):
                if after[column] == NO_TRACK and before[row] not in after[after != NO_TRACK]:
                    before[row] = next(unused) if before[row] == NO_TRACK else before[row]
                    after[column] = before[row]
            boxes = boxes[~(ends & np.isin(boxes.track, boxes.track[ends][columns]))]
        kept.append(boxes)
    return {at: boxes.but(track=tracks[at]) for at, boxes in reviewed.items()}, Boxes.concat(kept)
