"""Labels for every frame of a shot, given the frames that people have reviewed."""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import Detections, embed_boxes
from isa_core.tracking.assistant import labeling_assistant
from isa_core.tracking.association import Hints
from isa_core.tracking.extension import extend
from isa_core.tracking.id_switches import fix_id_switches
from isa_core.tracking.intervals import KeyFrame, explain, unexplained
from isa_core.tracking.smoothing import smooth, split_tracks
from isa_core.tracking.track_ends import end_halfway, join_overlooked, near_a_key


def propagate(
    frames: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    scan_of: Callable[[int], FrameFeatures],
    settings: AssistantSettings,
) -> Boxes:
    """Boxes with `frame` and `track` set. A reviewed frame keeps its own objects, and gains none.

    A reviewed box's score says how far its corners can be trusted. Its track, if it has one, is
    a hint: see `Hints`.
    """
    anchors, found = _follow_objects(frames, reviewed, scan_of, settings.score_threshold)
    is_key = np.isin(np.arange(len(frames)), list(reviewed))
    hints = Boxes.concat(reviewed[frame].objects for frame in sorted(reviewed)).track
    both = fix_id_switches(
        Boxes.concat([anchors, found]), scan_of, set(anchors.track[hints != NO_TRACK])
    )
    both = end_halfway(join_overlooked(both, is_key, scan_of), is_key)
    anchors = both[is_key[both.frame]]
    followed = smooth(both, is_key, scan_of)
    followed = Boxes.concat([anchors.but(score=1), followed[~is_key[followed.frame]]])
    # A correction that no detection carries to the next frame is left to the Siamese tracker.
    candidates = [seen.boxes for seen in frames]
    followed = extend(followed, candidates, scan_of, settings.tracker_iou, is_key)
    # What is left came and went between two reviewed frames. Had it been in one of them, or
    # next to one, and been real, the person would have boxed it.
    rest = labeling_assistant(unexplained(frames, followed), scan_of, settings)
    near_key = near_a_key(is_key)
    unseen = Boxes.concat(track for track in split_tracks(rest) if not near_key[track.frame].any())
    return Boxes.concat([followed, unseen.but(track=unseen.track + len(anchors))])


def _follow_objects(
    frames: Sequence[Detections],
    reviewed: Mapping[int, Boxes],
    scan_of: Callable[[int], FrameFeatures],
    sure: float,
) -> tuple[Boxes, Boxes]:
    """The reviewed boxes with identities, and the detections that belong to each."""
    nothing = frames[0][np.zeros(0, int)]
    key = KeyFrame(nothing, np.zeros((0, 2)))
    anchors, found, numbered = [], [], 0
    hints = Hints(reviewed)
    for start, stop in pairwise([-1, *sorted(reviewed), len(frames)]):
        last = nothing
        if stop in reviewed:
            objects = reviewed[stop].objects
            objects = objects.but(frame=stop, track=numbered + np.arange(len(objects)))
            last, numbered = embed_boxes(scan_of(stop), objects), numbered + len(objects)
        goals = hints.goals(key.objects.boxes, start, stop, len(last))
        key, boxes = explain(key, frames[start + 1 : stop], last, goals, sure)
        anchors.append(key.objects.boxes)
        found.append(boxes.but(frame=boxes.frame + start + 1))
    return Boxes.concat(anchors), Boxes.concat(found)
