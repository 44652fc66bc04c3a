"""Step 4 of the Labeling Assistant: growing tubelets from their borders with a tracker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import iou, paired_iou, share_inside
from isa_core.tracking.siamese import SiameseTracker, Tracker

_MIN_LIKENESS = 0.7
_MIN_LIKENESS_IF_DETECTED = 0.5
_MAX_FRAMES = 10
_SAME_OBJECT = 0.5
_MIN_VISIBLE = 0.7
_MIN_SCORE = 0.5


@dataclass
class _Run:
    tracker: Tracker
    box: Boxes
    frames_left: int


def extend(
    tubelets: Boxes,
    candidates: Sequence[Boxes],
    scan_of: Callable[[int], FrameFeatures],
    min_iou: float,
    is_key: Array | None = None,
) -> Boxes:
    """Adds boxes after and before every unbroken stretch of each tubelet.

    A stretch grows by at most half its length each way, since a short one is more often false.
    With `is_key`, which marks reviewed frames, only their boxes are tracked, and they gain none.
    One sweep each way serves all the tubelets.
    """
    given = tubelets.by_frame(len(candidates))
    frames, order = list(given), range(len(given))
    for sweep in (order, order[::-1]):
        runs: list[_Run] = []
        unbroken: dict[int, int] = {}
        for previous, index in pairwise(sweep):
            border = given[previous]
            unbroken = {track: unbroken.get(track, 0) + 1 for track in border.track}
            if is_key is not None and is_key[index]:
                runs = []
                continue
            if is_key is None or is_key[previous]:
                for row in np.flatnonzero(~np.isin(border.track, frames[index].track)):
                    earned = unbroken[border.track[row]] // 2 if is_key is None else _MAX_FRAMES
                    tracker = SiameseTracker(scan_of(previous), border.xyxy[row])
                    runs.append(_Run(tracker, border[[int(row)]], min(earned, _MAX_FRAMES)))
            going = []
            for run in runs:
                if _advance(run, scan_of(index), frames[index], candidates[index], min_iou):
                    frames[index] = Boxes.concat([frames[index], run.box.but(frame=index)])
                    going.append(run)
            runs = going
    return Boxes.concat(frames)


def _advance(
    run: _Run, scan: FrameFeatures, taken: Boxes, candidates: Boxes, min_iou: float
) -> bool:
    """Moves the run into the next frame, or says that it stops."""
    if not run.frames_left or run.box.track[0] in taken.track:
        return False
    last = run.box.xyxy[0]
    xyxy, likeness = run.tracker.follow(scan, last)
    needed = _MIN_LIKENESS
    detected = _detection_at(xyxy, candidates[candidates.label == run.box.label[0]])
    if detected is not None:
        xyxy, needed = detected, _MIN_LIKENESS_IF_DETECTED
    if (
        paired_iou(xyxy, last) < min_iou
        or likeness < needed
        or share_inside(xyxy[None], scan.view[None]).item() < _MIN_VISIBLE
        or (iou(xyxy[None], taken.xyxy) > _SAME_OBJECT).any()
    ):
        return False
    run.box = run.box.but(xyxy=xyxy, score=min(likeness, run.box.score[0]))
    run.frames_left -= 1
    return True


def _detection_at(xyxy: Array, candidates: Boxes) -> Array | None:
    """A box that the threshold dropped, and that the tracker now vouches for."""
    overlap = paired_iou(xyxy, candidates.xyxy) * (candidates.score >= _MIN_SCORE)
    return candidates.xyxy[overlap.argmax()] if (overlap > _SAME_OBJECT).any() else None
