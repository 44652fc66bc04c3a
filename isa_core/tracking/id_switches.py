"""Undoing identity switches where two objects cross.

While they overlap, each box shows some of both, so appearance misleads just where it is needed.
The unoccluded frames before and after the crossing decide.
"""

from collections import defaultdict
from collections.abc import Iterator, Set

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import box_size, iou, neighbourhoods, occlusion, to_state
from isa_core.tracking.appearance import COLOUR_DIMS, Shot
from isa_core.tracking.params import DEFAULTS, IdSwitchParams, TrackingParams
from isa_core.tracking.smoothing import interpolate, split_tracks


def fix_id_switches(
    boxes: Boxes, frames: Shot, fixed: Set[int], params: TrackingParams = DEFAULTS
) -> Boxes:
    """The same boxes, with some tracks' tails exchanged. `fixed` tracks stay as they are."""
    if not len(boxes):
        return boxes
    boxes, own = boxes[np.argsort(boxes.frame, kind="stable")], params.id_switches
    lines = Boxes.concat(interpolate(track, params.smoothing) for track in split_tracks(boxes))
    filled, parts = lines.by_frame(len(frames)), []
    for rows in boxes.rows_by_frame():
        found, index = boxes[rows], boxes.frame[rows[0]]
        shares = occlusion(filled[index].xyxy)[filled[index].track.searchsorted(found.track)]
        parts.append((frames[index].embed(found, params.appearance).embeddings, shares))
    embeddings, covered = map(np.concatenate, zip(*parts, strict=True))

    # `tails` maps each given track to the track that its remaining frames now belong to.
    members = {int(boxes.track[rows[0]]): rows for rows in boxes.rows_by_track()}
    tails = {track: track for track in members}
    for closest, first, last, *pair in sorted(_crossings(filled, own)):
        if fixed & set(pair):
            continue
        a, b = (tails[track] for track in pair)
        sides = []
        for rows in members[a], members[b]:
            sides += [rows[boxes.frame[rows] < first][::-1], rows[boxes.frame[rows] > last]]
        if _continuity(boxes, embeddings, covered, sides, own) < -own.swap_margin:
            at_a, at_b = (np.searchsorted(boxes.frame[members[t]], closest) for t in (a, b))
            members[a], members[b] = (
                np.concatenate([members[a][:at_a], members[b][at_b:]]),
                np.concatenate([members[b][:at_b], members[a][at_a:]]),
            )
            tails[pair[0]], tails[pair[1]] = b, a
    return Boxes.concat(boxes[rows].but(track=track) for track, rows in members.items())


def _crossings(frames: list[Boxes], params: IdSwitchParams) -> Iterator[tuple[int, ...]]:
    """The frame of the largest overlap, the first and the last frame, and the two tracks."""
    overlaps: dict[tuple[int, int], dict[int, float]] = defaultdict(dict)
    for frame, boxes in enumerate(frames):
        for rows, near in neighbourhoods(boxes.xyxy, boxes.xyxy):
            same_class = (boxes.label[rows, None] == boxes.label[near]) & (rows[:, None] < near)
            overlap = iou(boxes.xyxy[rows], boxes.xyxy[near]) * same_class
            for a, b in zip(*np.nonzero(overlap > params.crossing_iou), strict=True):
                pair = int(boxes.track[rows[a]]), int(boxes.track[near[b]])
                overlaps[pair][frame] = overlap[a, b]
    for pair, by_frame in overlaps.items():
        met = np.array(list(by_frame))
        for run in np.split(met, np.flatnonzero(np.diff(met) > params.max_pause) + 1):
            yield max(run.tolist(), key=by_frame.__getitem__), run[0], run[-1], *pair


def _continuity(
    boxes: Boxes, embeddings: Array, covered: Array, sides: list[Array], params: IdSwitchParams
) -> float:
    """Positive if two tracks differ after a crossing as they did before it, negative if swapped.

    `sides` are the rows of one before and after it, then the other's, each nearest first. For each
    cue it is the cosine between the two differences, which fades to 0 where they are small.
    """
    visible = [rows[covered[rows] < params.max_occlusion] for rows in sides]
    if min(map(len, visible)) < 2:
        return 0.0
    samples = (embeddings[rows[: params.appearance_boxes]] for rows in visible)
    means = np.stack([sample.mean(axis=0, dtype=np.float32) for sample in samples])
    velocities = np.stack([_velocity(boxes[rows[: params.velocity_boxes]]) for rows in sides])
    cues, total = (means[:, :-COLOUR_DIMS], means[:, -COLOUR_DIMS:], velocities), 0.0
    for cue, weight, noise in zip(cues, params.cue_weights, params.cue_noise, strict=True):
        a, b = cue[:2] - cue[2:]
        total += weight * float(a @ b / np.sqrt((a @ a + noise) * (b @ b + noise)))
    return total


def _velocity(boxes: Boxes) -> Array:
    """In box sizes per frame."""
    first, last = to_state(boxes.xyxy[[0, -1]])
    return (last[:2] - first[:2]) / box_size(first) / (boxes.frame[-1] - boxes.frame[0])
