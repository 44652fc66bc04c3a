"""Undoing identity switches where two objects cross.

While they overlap, each box shows some of both, so appearance misleads just where it is needed.
The unoccluded frames before and after the crossing decide.
"""

from dataclasses import replace

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, neighbourhoods, occlusion_by_frame
from isa_core.tracking.link_costs import Context, fit_appearance, fit_motion
from isa_core.tracking.params import IdSwitchParams, TrackingParams
from isa_core.tracking.smoothing import interpolate, split_tracks
from isa_core.tracking.tracklets import Chains, Nodes


def fix_id_switches(nodes: Nodes, params: TrackingParams) -> Array:
    """(n,) the tracks of the `nodes`, with some of their later parts exchanged."""
    boxes, own = nodes.boxes, params.id_switches
    links = replace(
        params.links, appearance_frames=own.appearance_frames, max_appearance_cost=np.inf
    )
    lines = Boxes.concat(interpolate(track, params.smoothing) for track in split_tracks(boxes))
    stride = boxes.frame[-1] + 1
    on_line = np.searchsorted(
        lines.track * stride + lines.frame, boxes.track * stride + boxes.frame
    )
    is_clear = (occlusion_by_frame(lines) < own.max_occlusion)[on_line] & nodes.is_confident
    first, second = _crossings(lines, own)
    pure = Context(nodes, _chains(boxes.track, is_clear, boxes.frame, own.max_pause), links)
    labels = np.unique(lines.label[first]).tolist()
    looks = {label: fit_appearance(pure, pure.chains, label) for label in labels}
    whole = Context(nodes, _chains(boxes.track, nodes.is_confident, boxes.frame, stride), links)
    moves = {label: fit_motion(whole, whole.chains, label, links.abrupt) for label in labels}
    tracks, at = lines.track.copy(), lines.frame[first]
    for _ in range(own.passes if is_clear.any() else 0):
        context = Context(
            nodes, clear := _chains(tracks[on_line], is_clear, boxes.frame, stride), links
        )
        places = (tracks[on_line] * stride + boxes.frame)[clear.rows]
        ends = []
        for track in tracks[first], tracks[second]:
            after = np.searchsorted(places, track * stride + at)
            rows = clear.rows[np.clip([after - 1, after], 0, len(places) - 1)]
            found = (tracks[on_line[rows]] == track) & ((boxes.frame[rows] < at) == [[1], [0]])
            ends.append(np.where(found, rows, -1))
        gain = np.zeros(len(at)) - own.margin
        for one, other, sign in ((0, 0, 1), (1, 1, 1), (0, 1, -1), (1, 0, -1)):
            a, b = ends[one][0], ends[other][1]
            for label in labels:
                known = (np.min(ends, axis=(0, 1)) >= 0) & (boxes.label[a] == label)
                cost = own.motion_weight * moves[label].cost(context, a[known], b[known])
                gain[known] += sign * (cost + looks[label].cost(context, a[known], b[known]))
        if not _swap(tracks, lines.frame, first, second, gain):
            break
    return tracks[on_line]


def _swap(tracks: Array, frames: Array, first: Array, second: Array, gain: Array) -> bool:
    """In place, at the crossings that gain most, and once for each track. False if none gains."""
    done: set[int] = set()
    order = np.argsort(tracks, kind="stable")
    ordered, best = tracks[order], np.argsort(-gain, kind="stable")[: (gain > 0).sum()]
    for a, b, at in zip(
        tracks[first[best]], tracks[second[best]], frames[first[best]], strict=True
    ):
        if not done & {a, b}:
            done |= {a, b}
            for old, new in ((a, b), (b, a)):
                rows = order[slice(*np.searchsorted(ordered, [old, old + 1]))]
                tracks[rows[frames[rows] >= at]] = new
    return bool(done)


def _chains(tracks: Array, kept: Array, frames: Array, max_gap: int) -> Chains:
    """Of the `kept` nodes of each track, broken at any longer gap."""
    rows = np.flatnonzero(kept)
    rows = rows[np.argsort(tracks[rows], kind="stable")]
    breaks = (np.diff(tracks[rows], prepend=-1) != 0) | (np.diff(frames[rows], prepend=0) > max_gap)
    return Chains(rows, np.append(np.flatnonzero(breaks), len(rows)))


def _crossings(lines: Boxes, params: IdSwitchParams) -> tuple[Array, Array]:
    """The rows of two boxes of one class, each time that their tracks overlap most."""
    found = [np.zeros((3, 0))]
    for own in lines.rows_by_frame():
        for rows, near in neighbourhoods(lines.xyxy[own], lines.xyxy[own]):
            a, b = own[rows], own[near]
            overlap = iou(lines.xyxy[a], lines.xyxy[b]) * (lines.label[a, None] == lines.label[b])
            pairs = np.nonzero((overlap > params.crossing_iou) & (a[:, None] < b))
            found.append(np.stack([a[pairs[0]], b[pairs[1]], overlap[pairs]]))
    table = np.hstack(found)
    a, b = table[:2].astype(int)
    order = np.lexsort((lines.frame[a], lines.track[b], lines.track[a]))
    a, b, overlap = a[order], b[order], table[2, order]
    is_new = (np.diff(a, prepend=-2) != 1) | (np.diff(b, prepend=-2) != 1)
    closest = np.lexsort((-overlap, is_new.cumsum()))[is_new]
    return a[closest], b[closest]
