"""Propagating the boxes of reviewed frames (key frames) to every frame of a shot."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import largest_iou
from isa_core.identities import HINT_GROUPS, bind
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections, Shot, times_of
from isa_core.tracking.association import associate
from isa_core.tracking.gaps import plausible
from isa_core.tracking.id_switches import fix_id_switches
from isa_core.tracking.link_costs import MotionModel
from isa_core.tracking.params import DEFAULTS, PropagationParams, TrackingParams
from isa_core.tracking.siamese import extend
from isa_core.tracking.skipping import is_stable
from isa_core.tracking.smoothing import smooth
from isa_core.tracking.tracklets import Nodes


def propagate(
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    frames: Shot,
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
) -> Boxes:
    """Boxes with `frame` and `track` set. A reviewed frame keeps its own objects, and gains none.

    A reviewed box's `weight` says how exact it is, and its `track` is a hint (see `HINT_GROUPS`).
    Its `score` is not read.
    """
    own, is_key = params.propagation, np.isin(np.arange(len(frames)), list(reviewed))
    least = own.min_score * settings.score_threshold
    given = [found[found.boxes.score >= least] for found in detections]
    for at, boxes in reviewed.items():
        given[at] = frames[at].embed(boxes.objects.but(score=1), params.appearance)
    nodes = Nodes.of(given, settings.score_threshold)
    if not len(nodes.boxes):
        return nodes.boxes
    bounds = np.array([frame.bounds for frame in frames])
    chains, motion = associate(nodes, is_key, bounds, settings.score_threshold, params)
    numbers = np.full(len(nodes.boxes), NO_TRACK)
    numbers[chains.rows] = chains.numbers
    nodes, numbers = nodes[numbers != NO_TRACK], numbers[numbers != NO_TRACK]
    if not len(nodes.boxes):
        return nodes.boxes
    hints = np.where(is_key[nodes.boxes.frame], nodes.boxes.track, NO_TRACK)
    numbers = fix_id_switches(replace(nodes, boxes=nodes.boxes.but(track=numbers)), params)
    tracks = _as_hinted(nodes.boxes.but(track=numbers), hints)
    erratic, times = _erratic_share(motion, own), times_of(frames)
    parts = (
        _trimmed(tracks[r], is_key, times, erratic, settings, own) for r in tracks.rows_by_track()
    )
    tracks = _without_duplicates(Boxes.concat(parts), is_key, own)
    smoothed = _unless_erratic(smooth(tracks, is_key, frames, params), tracks, erratic)
    kept = ~is_key[smoothed.frame] & plausible(
        smoothed, tracks, detections, is_key, motion, erratic, params.gaps
    )
    tracks = Boxes.concat([tracks[is_key[tracks.frame]], smoothed[kept]])
    # A reviewed box that no detection carries to the next frame is left to the Siamese tracker.
    return extend(tracks, detections, frames, settings.tracker_iou, params.siamese, is_key)


def _as_hinted(boxes: Boxes, hints: Array) -> Boxes:
    unused = count(boxes.track.max() + 1)
    for statement in np.unique(hints[hints != NO_TRACK] // HINT_GROUPS):
        for label in np.unique(boxes.label[stated := hints // HINT_GROUPS == statement]):
            rows = np.flatnonzero(stated & (boxes.label == label))
            boxes = boxes.but(track=bind(boxes, rows, hints[rows], unused))
    return boxes


def _trimmed(
    track: Boxes,
    is_key: Array,
    times: Array,
    erratic: Array,
    settings: AssistantSettings,
    params: PropagationParams,
) -> Boxes:
    """Without faint detections at its ends. Empty if the key frames contradict it."""
    frames = track.frame
    if not is_key[frames].any():
        # It came and went between two key frames. If it was in or next to one, it is a false
        # positive, or the person would have boxed it.
        margin, least = params.new_track_margin, settings.min_tubelet_frames
        if erratic[track.label[0]] > 0.5:  # an object that darts can come and go that quickly
            margin, least = 0, min(least, params.erratic_track_frames)
        near_key = is_key[max(0, frames[0] - margin) : frames[-1] + margin + 1].any()
        confident = frames[track.score >= settings.score_threshold]
        if near_key or not is_stable(confident, frames, times, least, params.min_density):
            return track[:0]
    sure = frames[track.score >= params.end_score * settings.score_threshold]
    return track[(frames >= sure[0]) & (frames <= sure[-1])]


def _erratic_share(motion: Mapping[int, MotionModel], params: PropagationParams) -> Array:
    """(classes,) from 0 to 1, which is for one that often moves abruptly. Neighbouring frames say
    little of its boxes."""
    erratic = np.zeros(max(motion) + 1)
    for label, model in motion.items():
        abrupt = model.at(np.array(params.erratic_frames)).abrupt
        erratic[label] = np.interp(abrupt, params.erratic_range, [0, 1])
    return erratic


def _unless_erratic(smoothed: Boxes, tracks: Boxes, erratic: Array) -> Boxes:
    """Those boxes go back to where they were detected. Both are in the order of tracks, then
    frames."""
    stride = smoothed.frame.max(initial=0) + 1
    rows = np.searchsorted(*(boxes.track * stride + boxes.frame for boxes in (smoothed, tracks)))
    xyxy = smoothed.xyxy.copy()
    xyxy[rows] += erratic[tracks.label, None] * (tracks.xyxy - xyxy[rows])
    return smoothed.but(xyxy=xyxy)


def _without_duplicates(tracks: Boxes, is_key: Array, params: PropagationParams) -> Boxes:
    """Drops each track without a reviewed box that mostly lies on one with such a box."""
    confirmed = np.isin(tracks.track, tracks.track[is_key[tracks.frame]])
    new, on_another = np.flatnonzero(~confirmed), np.zeros(len(tracks))
    others = tracks[confirmed].by_frame(len(is_key))
    for rows in (new[own] for own in tracks[new].rows_by_frame()):
        overlap = largest_iou(tracks.xyxy[rows], others[tracks.frame[rows[0]]].xyxy)
        on_another[rows] = overlap > params.covered_iou
    return tracks[
        (2 * np.bincount(tracks.track, on_another) < np.bincount(tracks.track))[tracks.track]
    ]
