"""Step 4 of the Labeling Assistant: growing tubelets from their borders with a tracker."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import Scan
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
    length: int = 0


def extend(
    tubelets: Boxes,
    candidates: Sequence[Boxes],
    scan_of: Callable[[int], Scan],
    min_iou: float,
    is_key: Array | None = None,
) -> Boxes:
    """Adds boxes after and before every unbroken stretch of each tubelet.

    With `is_key`, which marks reviewed frames, only their boxes are tracked, and they gain none.
    One sweep each way serves all the tubelets, so each frame's features are read twice at most.
    """
    frames = tubelets.by_frame(len(candidates))
    order = range(len(frames))
    borders = list(frames)
    for sweep in (order, order[::-1]):
        runs: list[_Run] = []
        for previous, index in pairwise(sweep):
            if is_key is not None and is_key[index]:
                runs = []
                continue
            ending = borders[previous][~np.isin(borders[previous].track, frames[index].track)]
            if len(ending) and (is_key is None or is_key[previous]):
                scan = scan_of(previous)
                runs += [
                    _Run(SiameseTracker(scan, ending.xyxy[row]), ending[[row]])
                    for row in range(len(ending))
                ]
            if runs:
                scan, going = scan_of(index), []
                for run in runs:
                    if _advance(run, scan, frames[index], candidates[index], min_iou):
                        frames[index] = Boxes.concat([frames[index], run.box.but(frame=index)])
                        going.append(run)
                runs = going
    return Boxes.concat(frames)


def _advance(run: _Run, scan: Scan, taken: Boxes, candidates: Boxes, min_iou: float) -> bool:
    """Moves the run into the next frame, or says that it stops."""
    if run.length >= _MAX_FRAMES or run.box.track[0] in taken.track:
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
        or share_inside(xyxy[None], np.array([[0, 0, *scan.size]])).item() < _MIN_VISIBLE
        or (iou(xyxy[None], taken.xyxy) > _SAME_OBJECT).any()
    ):
        return False
    run.box = run.box.but(xyxy=xyxy, score=min(likeness, run.box.score[0]))
    run.length += 1
    return True


def _detection_at(xyxy: Array, candidates: Boxes) -> Array | None:
    """A box that the threshold dropped, and that the tracker now vouches for."""
    overlap = paired_iou(xyxy, candidates.xyxy) * (candidates.score >= _MIN_SCORE)
    return candidates.xyxy[overlap.argmax()] if (overlap > _SAME_OBJECT).any() else None
