"""Propagating the boxes of reviewed frames (key frames) to every frame of a shot."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.geometry import at_edge, largest_iou, to_cxcywh
from isa_core.matching import match, unmatched_rows
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections, Shot
from isa_core.tracking.assistant import labeling_assistant
from isa_core.tracking.association import TrackHints, associate
from isa_core.tracking.beam_search import KeyFrameInterval, best_paths, path_boxes, typical_speed
from isa_core.tracking.id_switches import fix_id_switches
from isa_core.tracking.params import DEFAULTS, PropagationParams, TrackingParams
from isa_core.tracking.siamese import extend
from isa_core.tracking.smoothing import smooth, split_tracks


def propagate(
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    frames: Shot,
    settings: AssistantSettings,
    params: TrackingParams = DEFAULTS,
) -> Boxes:
    """Boxes with `frame` and `track` set. A reviewed frame keeps its own objects, and gains none.

    A reviewed box's `weight` says how exact it is, and its `track` is a hint (see `TrackHints`).
    Its `score` is not read.
    """
    # An accepted box is less certain than a drawn one. As its confidence, that keeps it out of
    # the estimate of speed, and lowers the scores of the boxes that are interpolated from it.
    reviewed = {at: boxes.objects.but(score=boxes.objects.weight) for at, boxes in reviewed.items()}
    anchors, found = _track_objects(detections, reviewed, frames, settings.score_threshold, params)
    tracks = Boxes.concat([anchors, found])
    is_key = np.isin(np.arange(len(frames)), list(reviewed))
    if params.id_switches.enabled:
        hints = Boxes.concat(reviewed[frame] for frame in sorted(reviewed)).track
        tracks = fix_id_switches(tracks, frames, set(anchors.track[hints != NO_TRACK]), params)
    tracks = _join_overlooked(tracks, is_key, frames, params.propagation)
    if params.propagation.end_halfway:
        tracks = _end_halfway(tracks, is_key)
    smoothed = smooth(tracks, is_key, frames, params)
    anchors = tracks[is_key[tracks.frame]].but(score=1)
    tracks = Boxes.concat([anchors, smoothed[~is_key[smoothed.frame]]])
    # A reviewed box that no detection carries to the next frame is left to the Siamese tracker.
    tracks = extend(tracks, detections, frames, settings.tracker_iou, params.siamese, is_key)
    # The remaining objects came and went between two key frames. One that was in or next to a
    # key frame is a false positive, or the person would have boxed it.
    rest = labeling_assistant(_unclaimed(detections, tracks, params), frames, settings, params)
    margin = params.propagation.new_track_margin
    near_key = np.convolve(is_key, np.ones(2 * margin + 1))[margin:] > 0
    new = Boxes.concat(track for track in split_tracks(rest) if not near_key[track.frame].any())
    return Boxes.concat([tracks, new.but(track=new.track + len(anchors))])


def _track_objects(
    detections: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    frames: Shot,
    min_score: float,
    params: TrackingParams,
) -> tuple[Boxes, Boxes]:
    """The reviewed boxes with track ids (the anchors), and the detections of those tracks."""
    first = empty = detections[0][np.zeros(0, int)]  # stands for a key frame at the shot's ends
    velocity, hints = np.zeros((0, 2)), TrackHints(reviewed)
    anchors, found, next_id = [], [], 0
    for start, stop in pairwise([-1, *sorted(reviewed), len(frames)]):
        last, between = empty, detections[start + 1 : stop]
        if stop in reviewed:
            objects = reviewed[stop].but(frame=stop, track=next_id + np.arange(len(reviewed[stop])))
            last, next_id = frames[stop].embed(objects, params.appearance), next_id + len(objects)
        speed = typical_speed([first, *between, last], min_score, params.beam_search)
        interval = KeyFrameInterval(between, speed)
        expected = params.association.momentum * velocity * (stop - start)
        prior = hints.prior(first.boxes, start, stop, expected, len(last))
        rows, columns, paths = associate(first, interval, last, prior, params)
        boxes = claimed = path_boxes(paths, interval, first.boxes.track[rows])

        # An object that is in only one of the key frames follows its detections while they last.
        for key, paired, direction in ((first, rows, 1), (last, columns, -1)):
            between, alone = (
                _unclaimed(between, claimed, params),
                key[unmatched_rows(len(key), paired)],
            )
            free = KeyFrameInterval(between[::direction], speed, direction)
            paths = best_paths(alone, free, params=params.beam_search)
            claimed = path_boxes(paths, free, alone.boxes.track)
            boxes = Boxes.concat([boxes, claimed])
        found.append(boxes.but(frame=boxes.frame + start + 1))

        # Associated objects take their id, part of their appearance and their velocity along.
        ids, embeddings = last.boxes.track.copy(), last.embeddings.copy()
        ids[columns], memory = first.boxes.track[rows], params.propagation.embedding_memory
        embeddings[columns] += memory * (first.embeddings[rows] - embeddings[columns])
        shifts = to_cxcywh(last.boxes.xyxy[columns]) - to_cxcywh(first.boxes.xyxy[rows])
        velocity = np.zeros((len(last), 2))
        velocity[columns] = shifts[:, :2] / (stop - start)
        first = Detections(last.boxes.but(track=ids), embeddings, last.flow)
        anchors.append(first.boxes)
    return Boxes.concat(anchors), Boxes.concat(found)


def _unclaimed(
    detections: Sequence[Detections], known: Boxes, params: TrackingParams
) -> list[Detections]:
    """The detections that no box of `known` accounts for."""
    return [
        found[largest_iou(found.boxes.xyxy, boxes.xyxy) <= params.propagation.covered_iou]
        for found, boxes in zip(detections, known.by_frame(len(detections)), strict=True)
    ]


def _join_overlooked(boxes: Boxes, is_key: Array, frames: Shot, params: PropagationParams) -> Boxes:
    """Joins tracks that are detected up to a key frame from both sides, but are not in it: the
    person overlooked the object. The key frame stays as it is.

    Not at the image's edge, where one object may leave as another comes in.
    """
    keys, reach = np.flatnonzero(is_key), params.overlooked_frames
    ends: dict[int, list[int]] = defaultdict(list)
    starts: dict[int, list[int]] = defaultdict(list)
    for rows in boxes.rows_by_track():
        first, last = boxes.frame[rows[[0, -1]]]
        before, after = np.searchsorted(keys, [first, last + 1])
        if before and not is_key[first] and first - keys[before - 1] <= reach:
            starts[before - 1].append(rows[0])
        if after < len(keys) and not is_key[last] and keys[after] - last <= reach:
            ends[after].append(rows[-1])
    ids = np.arange(boxes.track.max(initial=0) + 1)
    for key in sorted(ends.keys() & starts.keys()):
        ending, starting = boxes[ends[key]], boxes[starts[key]]
        ending = ending[at_edge(ending.xyxy, frames[ending.frame[0]].bounds).sum(axis=1) == 0]
        rows, columns = match(ending, starting, params.overlooked_iou)
        ids[starting.track[columns]] = ids[ending.track[rows]]
    return boxes.but(track=ids[boxes.track])


def _end_halfway(boxes: Boxes, is_key: Array) -> Boxes:
    """Cuts a track that is detected up to a key frame that lacks it. The detections cannot tell
    where the annotator would end it, and halfway from its nearest reviewed box errs least."""
    kept, padded = np.ones(len(boxes), bool), np.pad(is_key, 1)
    for rows in boxes.rows_by_track():
        frames = boxes.frame[rows]
        known = frames[is_key[frames]]
        if not len(known):  # `fix_id_switches` gave them to another track
            continue
        if padded[frames[0]]:
            kept[rows] &= 2 * frames >= frames[0] - 1 + known[0]
        if padded[frames[-1] + 2]:
            kept[rows] &= 2 * frames <= frames[-1] + 1 + known[-1]
    return boxes[kept]
