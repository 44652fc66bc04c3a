"""The entry point of tracking: the labels of one shot, with the camera's motion compensated."""

from collections.abc import Mapping, Sequence

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import stabilise
from isa_core.tracking.params import DEFAULTS, TrackingParams
from isa_core.tracking.propagation import propagate


def label_shot(
    features: Sequence[FrameFeatures],
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
) -> Boxes:
    """Boxes with `frame` and `track` set. Frames count from the start of the shot."""
    confident = [d.boxes[threshold(d.boxes, settings.score_threshold, params)] for d in detections]
    frames = stabilise(features, confident, params.camera_motion)
    detections = [frame.adopt(found) for frame, found in zip(frames, detections, strict=True)]
    if reviewed:
        reviewed = {at: b.but(xyxy=frames[at].to_scene(b.xyxy)) for at, b in reviewed.items()}
        boxes = propagate(detections, reviewed, frames, settings, params)
    else:
        boxes = labeling_assistant(detections, frames, settings, params)
    xyxy = boxes.xyxy.copy()
    for rows in boxes.rows_by_frame():
        xyxy[rows] = frames[boxes.frame[rows[0]]].to_source(xyxy[rows])
    return boxes.but(xyxy=xyxy).clipped(*features[0].size)
