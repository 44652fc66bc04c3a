"""Which frames are skipped, and the boxes that they get."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from isa_core import Progress
from isa_core.engine.skipping import FrameSkipper
from isa_core.media.clip import FrameKey
from isa_core.metrics import count_errors
from isa_core.progress import Counter
from isa_core.settings import AssistantSettings
from isa_core.tracking.params import DEFAULTS
from isa_core.tracking.shot import label_shot
from isa_core.tracking.skipping import fill_skipped
from tests.support.scenes import Scene, box_at, walk

FRAMES = range(33)
REGULAR = set(FRAMES[::4])


class Source:
    def __init__(self, scene):
        self.frames = [
            replace(frame.features, key=FrameKey(0, at))
            for at, frame in enumerate(scene.stabilised)
        ]

    def regular(self, clip, frames):
        return frames[::4]

    def read(self, clip, positions):
        return (self.frames[at] for at in sorted(positions))


def scanned(scene, keys=(), source=None):
    """The frames that are not skipped, and the labels of all."""
    every, source = scene.detections(), source or Source(scene)
    skipper = FrameSkipper(source, None, 0.85, DEFAULTS.skipping, Counter(Progress(), "", 1))
    found = skipper.detect(FRAMES, keys, lambda own: [every[f.key.position] for f in own], {})
    reviewed = {at: scene.truth(at).but(track=-1) for at in keys}
    frames, settings = [source.frames[at] for at in found], AssistantSettings()
    labels = label_shot(frames, [*found.values()], reviewed, settings, times=[*found])
    return set(found), labels


def errors(labels, scene, tolerance=0.8):
    return count_errors(labels.by_frame(33), list(map(scene.truth, FRAMES)), tolerance).errors


@pytest.mark.parametrize("keys", [(), (0, 13, 32)])
def test_steady_motion_needs_only_the_regular_frames_and_the_key_frames(keys):
    scene = Scene(33, walk(range(-1, 33), 40, 4, 50), walk(range(-1, 33), 340, -6, 140))
    frames, labels = scanned(scene, keys)
    assert frames == REGULAR | set(keys)
    assert errors(labels, scene) == 0 and len(set(labels.track)) == 2


def test_an_object_that_darts_is_found_on_the_frame_where_it_does():
    scene = Scene(33, walk(FRAMES[:14], 60, 0) | walk(FRAMES[14:], 100, 0), walk(FRAMES, 300, 0))
    assert scanned(scene, (0, 32))[0] == REGULAR | {13, 14, 15}


def test_an_object_that_bounces_back_between_two_regular_frames_is_followed():
    scene = Scene(33, walk(range(-1, 14), 20, 8) | walk(FRAMES[14:], 140, -8))
    assert 14 in scanned(scene, (0, 32))[0]


@pytest.mark.parametrize("keys", [(), (0, 32)])
def test_an_object_comes_and_goes_on_its_own_frames(keys):
    scene = Scene(33, walk(FRAMES, 40, 1), walk(FRAMES[7:22], 250, 2))
    frames, labels = scanned(scene, keys)
    assert frames == REGULAR | {6, 7, 21, 22} and errors(labels, scene) == 0


def test_a_change_of_scene_is_found_with_nothing_detected():
    source = Source(scene := Scene(33))
    for at in FRAMES[11:]:
        maps = source.frames[at].maps
        source.frames[at] = replace(source.frames[at], maps=[grid + 1 for grid in maps])
    assert scanned(scene, source=source)[0] == REGULAR | {10, 11}


def test_a_track_that_ends_in_a_gap_goes_on_for_half_of_it():
    boxes = Boxes.of([box_at(50, 50), box_at(58, 50)], track=7, frame=[1, 2])
    filled = fill_skipped(boxes, np.array([0, 6, 10, 18]))
    assert filled.frame.tolist() == list(range(4, 14))
    assert np.allclose(filled.xyxy, [box_at(x, 50) for x in range(46, 66, 2)])


@given(st.lists(st.tuples(st.integers(1, 9), st.sets(st.integers(0, 2))), min_size=1, max_size=9))
def test_filling_keeps_every_box_and_gives_a_track_one_on_a_frame(frames):
    times = np.cumsum([gap for gap, _ in frames]) - frames[0][0]
    boxes = Boxes.concat(
        Boxes.of(box_at(9 * at, track), track=track, frame=at)
        for at, (_, tracks) in enumerate(frames)
        for track in tracks
    )
    filled = fill_skipped(boxes, times)
    places = list(zip(filled.track, filled.frame, strict=True))
    assert len(set(places)) == len(places) and set(filled.frame) <= set(range(times[-1] + 1))
    kept = filled[np.isin(filled.frame, times)]
    assert sorted(kept.xyxy.tolist()) == sorted(boxes.xyxy.tolist())


def test_no_frame_is_skipped_among_frames_that_are_mostly_needed():
    rests = range(12, 17)
    zigzag = {at: (100 + 30 * (at * at % 7) * (at not in rests), 96) for at in FRAMES}
    assert scanned(Scene(33, zigzag), (0, 32))[0] == set(FRAMES)
