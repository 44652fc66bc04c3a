"""Which of the boxes that are interpolated across gaps are more likely right than wrong."""

from collections.abc import Mapping, Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import (
    box_size,
    iou,
    neighbourhoods,
    occlusion_by_frame,
    to_state,
)
from isa_core.tracking.appearance import Detections
from isa_core.tracking.link_costs import MotionModel
from isa_core.tracking.params import GapParams


def plausible(
    filled: Boxes,
    tracks: Boxes,
    detections: Sequence[Detections],
    is_key: Array,
    motion: Mapping[int, MotionModel],
    erratic: Array,
    params: GapParams,
) -> Array:
    """(n,) for the `tracks` with their gaps `filled`, which is true outside the gaps.

    A box's expected error grows with its gap, and with how fast and erratically the object moves.
    It may be larger where a faint detection agrees, where the object is hidden, or where the
    detector misses such objects anyway. Otherwise the image says that nothing is there, and the
    more `erratic` its class, the more that counts.
    """
    tracks = tracks[np.lexsort((tracks.frame, tracks.track))]
    places, known = (boxes.track * len(is_key) + boxes.frame for boxes in (filled, tracks))
    rows = np.flatnonzero(~np.isin(places, known))
    boxes, later = filled[rows], np.searchsorted(known, places[rows])
    start, stop = tracks[later - 1], tracks[later]
    reach = 1 / (1 / (boxes.frame - start.frame) + 1 / (stop.frame - boxes.frame))
    ends = to_state(start.xyxy), to_state(stop.xyxy)
    moved = np.hypot(*((ends[1] - ends[0])[:, :2] / box_size(ends[1])).T)
    error = params.speed_error * moved * reach / (stop.frame - start.frame)
    for label, model in motion.items():
        near = model.at(reach[own := boxes.label == label].clip(1))
        jitter = model.shift_std[0]  # which is the detector's, and no motion
        error[own] += near.shift_std - jitter + params.abrupt_error * near.abrupt

    reviewed = tracks[is_key[tracks.frame]]
    unseen = _support(reviewed, detections) < params.min_support
    blind = np.bincount(reviewed.track, unseen, filled.track.max(initial=0) + 1)
    blind = blind / np.bincount(reviewed.track, minlength=len(blind)).clip(1)
    covered = occlusion_by_frame(filled)
    hidden = covered[rows] * _boxes_hidden_objects(covered, is_key[filled.frame], params)
    allowed = params.max_error * (1 - erratic[boxes.label])
    allowed += params.support_error * _support(boxes, detections)
    allowed = allowed + params.hidden_error * hidden + params.blind_error * blind[boxes.track]
    keys = np.cumsum(is_key)
    spans_key = keys[stop.frame - 1] > keys[start.frame]
    kept = np.ones(len(filled), bool)
    kept[rows] = (error <= allowed) & ~(spans_key & (stop.frame - start.frame > params.overlooked))
    return kept


def _support(boxes: Boxes, detections: Sequence[Detections]) -> Array:
    """(n,) the highest score of a detection that matches each box."""
    best = np.zeros(len(boxes))
    for own in boxes.rows_by_frame():
        found = detections[boxes.frame[own[0]]].boxes
        for rows, near in neighbourhoods(boxes.xyxy[own], found.xyxy):
            matches = iou(boxes.xyxy[own[rows]], found.xyxy[near]) > 0.5
            matches &= boxes.label[own[rows], None] == found.label[near]
            best[own[rows]] = (matches * found.score[near]).max(axis=1, initial=0)
    return best


def _boxes_hidden_objects(covered: Array, is_reviewed: Array, params: GapParams) -> float:
    """From 0 to 1: the hidden objects on the reviewed frames, over as many as the tracks have."""
    hidden = covered > params.hidden_share
    expected = is_reviewed.sum() * hidden[~is_reviewed].sum() / max(1, (~is_reviewed).sum())
    return min(1, (hidden[is_reviewed].sum() + 2) / (expected + 2))
