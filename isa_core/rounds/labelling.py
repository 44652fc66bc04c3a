"""One shot's labels, from its cached scans."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import lru_cache

import numpy as np

from exchange.boxes import Boxes
from isa_core.adaptation.scoring import Scorer
from isa_core.detection.cache import Scan
from isa_core.propagation.clip import propagate
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Sightings, sight
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import picture_shift, steadying


def label_pictures(scans: Iterable[Scan], scorer: Scorer) -> Boxes:
    """Unrelated pictures are only thresholded."""
    sure = (boxes[threshold(boxes, scorer.sure)] for boxes in map(scorer.candidates, scans))
    return Boxes.concat(boxes.but(frame=index) for index, boxes in enumerate(sure))


def label_shot(
    scans: Iterable[Scan],
    scan_at: Callable[[int], Scan],
    scorer: Scorer,
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
) -> Boxes:
    """`scans` streams every frame once. The trackers ask `scan_at` for them again."""
    frames, shifts, before = [], [], None
    for scan in scans:
        frames.append(sight(scan, scorer.candidates(scan)))
        if before:
            shifts.append(picture_shift(before, scan))
        before = scan
    offsets = steadying(shifts, [f.boxes[threshold(f.boxes, scorer.sure)] for f in frames])
    drifts = np.diff(offsets[:, :2], axis=0, prepend=0)
    frames = [
        Sightings(seen.boxes.moved(offset), seen.looks, seen.flow + drift)
        for seen, offset, drift in zip(frames, offsets, drifts, strict=True)
    ]

    @lru_cache(maxsize=2)
    def steadied(index: int) -> Scan:
        return replace(scan_at(index), offset=offsets[index], drift=drifts[index])

    if reviewed:
        anchors = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}
        boxes = propagate(frames, anchors, steadied, settings)
    else:
        boxes = labeling_assistant(frames, steadied, settings)
    return boxes.moved(-offsets[boxes.frame]).clipped(*scan.size)
