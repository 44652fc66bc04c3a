"""The entry point of tracking: the labels of one shot, with the camera's motion compensated."""

from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections
from isa_core.tracking.assistant import labeling_assistant, threshold
from isa_core.tracking.camera import stabilise
from isa_core.tracking.params import DEFAULTS, TrackingParams
from isa_core.tracking.propagation import propagate
from isa_core.tracking.skipping import fill_skipped


def label_shot(
    features: Sequence[FrameFeatures],
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
    times: Sequence[int] = (),
) -> Boxes:
    """Boxes with `frame` and `track` set. Frames count from the start of the shot.

    Where frames are skipped, `times` has the others, which include the `reviewed` ones. Tracking
    takes those as consecutive.
    """
    times = times or range(len(features))
    params = params.at_stride((times[-1] + 1) / len(times))
    confident = [d.boxes[threshold(d.boxes, settings.score_threshold, params)] for d in detections]
    frames = stabilise(features, confident, params.camera_motion, np.diff(times).tolist())
    detections = [frame.adopt(found) for frame, found in zip(frames, detections, strict=True)]
    reviewed = {times.index(at): boxes for at, boxes in reviewed.items()}
    reviewed = {at: b.but(xyxy=frames[at].to_scene(b.xyxy)) for at, b in reviewed.items()}
    boxes = Boxes.of()
    for own, keys in _by_key_frames(detections, reviewed):
        if keys:
            found = propagate(own, keys, frames, settings, params)
        else:
            found = labeling_assistant(own, frames, settings, params)
        boxes = Boxes.concat(
            [boxes, found.but(track=found.track + boxes.track.max(initial=-1) + 1)]
        )
    xyxy = boxes.xyxy.copy()
    for rows in boxes.rows_by_frame():
        xyxy[rows] = frames[boxes.frame[rows[0]]].to_source(xyxy[rows])
    return fill_skipped(boxes.but(xyxy=xyxy), np.array(times)).clipped(*features[0].size)


def _by_key_frames(
    detections: list[Detections], reviewed: dict[int, Boxes]
) -> Iterator[tuple[list[Detections], dict[int, Boxes]]]:
    """A frame is no key frame for a class that nobody looked for, so that is tracked apart."""
    apart = {label for boxes in reviewed.values() for label in boxes.unreviewed_classes.tolist()}
    if not apart:
        yield detections, reviewed
        return
    yield (
        [found[~np.isin(found.boxes.label, list(apart))] for found in detections],
        {at: boxes[~np.isin(boxes.label, list(apart))] for at, boxes in reviewed.items()},
    )
    for label in sorted(apart):
        keys = {
            at: b[b.label == label]
            for at, b in reviewed.items()
            if label not in b.unreviewed_classes
        }
        yield [found[found.boxes.label == label] for found in detections], keys
