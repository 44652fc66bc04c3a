"""A Siamese tracker on the cached features, and the extension of tracks with it."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from exchange.boxes import Array, Boxes
from isa_core.geometry import paired_iou, share_inside, to_cxcywh, to_xyxy
from isa_core.tracking import Tracker, TrackerSteps
from isa_core.tracking.appearance import Detections, Shot, StabilisedFrame
from isa_core.tracking.params import SiameseParams


class SiameseTracker(Tracker[StabilisedFrame]):
    """The detector's backbone is both branches. Confidence is normalised cross-correlation."""

    def __init__(self, params: SiameseParams) -> None:
        self._side, self._margin = params.template_side, params.search_margin
        shifts = np.arange(-self._margin, self._margin + 1)
        self._penalty = params.distance_penalty * np.hypot(shifts, shifts[:, None]) / self._margin

    def follow(self, frames: Iterable[StabilisedFrame], xyxy: Array) -> TrackerSteps:
        first = next(frames := iter(frames))
        crops = (_crop(first, box, self._side) for box in xyxy)
        templates = [crop / max(float(np.linalg.norm(crop)), 1e-6) for crop in crops]
        corrected = yield xyxy, np.ones(len(xyxy))
        for frame in frames:
            starts = zip(templates, xyxy if corrected is None else corrected, strict=True)
            found = np.reshape([self._search(frame, *start) for start in starts], (-1, 5))
            xyxy = found[:, :4]
            corrected = yield xyxy, found[:, 4]

    def _search(self, frame: StabilisedFrame, template: Array, near: Array) -> Array:
        """(5,) the corners of the best match around the box `near`, and its correlation."""
        box, side = to_cxcywh(near), self._side + 2 * self._margin
        zoom, window = side / self._side, template.shape[:2]
        region = _crop(frame, to_xyxy(box * [1, 1, zoom, zoom]), side)
        products = np.einsum("yxcij,ijc->yx", sliding_window_view(region, window, (0, 1)), template)
        energy = sliding_window_view((region**2).sum(axis=2), window).sum(axis=(2, 3))
        response = products / np.sqrt(energy).clip(1e-6)
        y, x = divmod(int(np.argmax(response - self._penalty)), len(response))
        peak = np.array([_refine_peak(response[y], x), _refine_peak(response[:, x], y)])
        shift = (peak - self._margin) * box[2:] / self._side
        return np.append(near + np.tile(shift, 2), response[y, x])


def _crop(frame: StabilisedFrame, xyxy: Array, side: int) -> Array:
    maps = zip(frame.features.maps[:2], frame.features.scales, strict=False)
    return np.dstack([frame.roi_align(m, xyxy[None], side, side)[0] * scale for m, scale in maps])


def _refine_peak(values: Array, peak: int) -> float:
    """The vertex of the parabola through a peak and its two neighbours."""
    if not 0 < peak < len(values) - 1:
        return peak
    before, top, after = values[peak - 1 : peak + 2]
    bend = before - 2 * top + after
    return peak + float(np.clip((before - after) / (2 * bend), -0.5, 0.5)) if bend < 0 else peak


def extend(
    tracks: Boxes,
    detections: Sequence[Detections],
    frames: Shot,
    min_iou: float,
    params: SiameseParams,
    is_key: Array | None = None,
) -> Boxes:
    """Adds boxes after and before each unbroken segment of each track, in one sweep each way.

    A segment grows by at most half its length each way, since a short one is more often false.
    With `is_key`, which marks reviewed frames, only their boxes are tracked, and they gain none.
    """
    tracker: Tracker[StabilisedFrame] = SiameseTracker(params)
    given = tracks.by_frame(len(frames))
    boxes, order = list(given), range(len(frames))

    def grow(box: Boxes, window: range) -> Iterator[bool]:
        """Adds one box per step, until the object is lost or has a box already."""
        steps = tracker.follow((frames[index] for index in window), box.xyxy)
        next(steps)
        for index in window[1:]:
            if box.track[0] in boxes[index].track or (is_key is not None and is_key[index]):
                return
            (xyxy,), (similarity,) = steps.send(box.xyxy)
            # A detection that the threshold dropped is more exact than the tracker's box.
            found, needed = detections[index].boxes, params.min_similarity
            usable = (found.label == box.label) & (found.score >= params.min_detection_score)
            overlap = paired_iou(xyxy, found.xyxy) * usable
            if (overlap > params.same_object_iou).any():
                xyxy, needed = found.xyxy[overlap.argmax()], params.min_similarity_detected
            if (
                paired_iou(xyxy, box.xyxy[0]) < min_iou
                or similarity < needed
                or share_inside(xyxy[None], frames[index].bounds[None]).item() < params.min_visible
                or (paired_iou(xyxy, boxes[index].xyxy) > params.same_object_iou).any()
            ):
                return
            box = box.but(xyxy=xyxy, score=min(similarity, box.score[0]), frame=index)
            boxes[index] = Boxes.concat([boxes[index], box])
            yield True

    for sweep in (order, order[::-1]):
        active: list[Iterator[bool]] = []
        lengths: dict[int, int] = {}
        for step, (previous, index) in enumerate(pairwise(sweep)):
            border, ahead = given[previous], sweep[step : step + 1 + params.max_frames]
            lengths = {track: lengths.get(track, 0) + 1 for track in border.track}
            if is_key is None or (is_key[previous] and not is_key[index]):
                for row in np.flatnonzero(~np.isin(border.track, boxes[index].track)):
                    stop = 1 + lengths[border.track[row]] // 2 if is_key is None else None
                    active.append(grow(border[[int(row)]], ahead[:stop]))
            active = [growing for growing in active if next(growing, False)]
    return Boxes.concat(boxes)
