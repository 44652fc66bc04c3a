"""Tracking through one shot, with the camera's motion compensated."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera_motion import camera_offsets
from isa_core.tracking.propagation import propagate


def label_shot(
    scans: Sequence[FrameFeatures],
    frames: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
) -> Boxes:
    sure = [seen.boxes[threshold(seen.boxes, settings.score_threshold)] for seen in frames]
    offsets = camera_offsets([scan.shift for scan in scans[1:]], sure)
    drifts = np.diff(offsets[:, :2], axis=0, prepend=0)
    if offsets.any():
        moves = list(zip(scans, frames, offsets, drifts, strict=True))
        scans = [replace(scan, offset=offset, drift=drift) for scan, _, offset, drift in moves]
        frames = [
            Detections(seen.boxes.moved(offset), seen.embeddings, seen.flow + drift)
            for _, seen, offset, drift in moves
        ]
    if reviewed:
        anchors = {index: boxes.moved(offsets[index]) for index, boxes in reviewed.items()}
        boxes = propagate(frames, anchors, scans.__getitem__, settings)
    else:
        boxes = labeling_assistant(frames, scans.__getitem__, settings)
    return boxes.moved(-offsets[boxes.frame]).clipped(*scans[0].size)
