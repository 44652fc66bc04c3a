"""Optical flow and cuts."""

import cv2
import numpy as np
import pytest

from isa_core import Session
from isa_core.media.motion import MotionParams, find_cuts, measure_motion
from isa_core.media.video import write_video
from tests.support.helpers import drop, request_of


def world(seed):
    noise = np.random.default_rng(seed).integers(0, 255, (24, 40, 3), np.uint8)
    return cv2.resize(noise, (400, 240), interpolation=cv2.INTER_CUBIC)


def pan(seed, frames):
    return [np.ascontiguousarray(world(seed)[20:116, 2 * f : 2 * f + 128]) for f in range(frames)]


def cuts_of(images):
    pairs = zip([None, *images], images, strict=False)
    return find_cuts(np.array([measure_motion(*pair)[1] for pair in pairs]))


def test_flow_is_the_displacement_of_each_pixel():
    flow, change = measure_motion(*pan(0, 2))
    assert np.median(flow, axis=(0, 1)) == pytest.approx([-2, 0], abs=0.1) and change < 1


@pytest.mark.parametrize("shape", [(8, 8), (16, 8), (8, 336), (336, 16), (40, 336)])
def test_flow_takes_an_image_of_any_shape(shape):
    image = cv2.resize(world(0), shape[::-1])
    flow, change = measure_motion(image, image)
    assert flow.shape == (*shape, 2) and abs(flow).max() < 0.1 and change < 0.5


def test_a_cut_is_found_but_not_a_flash_a_pan_or_repeated_frames():
    assert cuts_of(pan(0, 12) + pan(1, 12)) == [12]
    flash = pan(0, 20)
    flash[9] = np.full_like(flash[9], 255)
    stutter = [image for seed in range(6) for image in pan(seed, 1) * 5]
    assert [cuts_of(clip) for clip in (flash, stutter, pan(0, 20), pan(0, 2), pan(0, 1))] == [
        []
    ] * 5


def test_cut_detection_uses_the_parameters_that_it_is_given():
    changes = np.array([0, 1, 1, 4, 1, 1.0])
    assert find_cuts(changes) == [3] and not find_cuts(changes, MotionParams(cut_ratio=5))


def test_nothing_is_carried_across_a_cut(tmp_path, quick):
    write_video(tmp_path / "two.mp4", pan(0, 1) * 12 + pan(1, 1) * 12, 25)
    session = Session.create(tmp_path / "s", tmp_path / "two.mp4", ["fish"], budget=12, **quick)
    session.step()
    frames = [image["frame_index"] for image in request_of(session)["images"]]
    assert frames == [0, 23]
    drop(session, {frame: [[40, 30, 30, 30]] for frame in frames})
    session.step()
    shots = [session.labels().pictures[start : start + 12] for start in (0, 12)]
    first, second = ({int(t) for p in shot for t in p.boxes.track} for shot in shots)
    assert first and second and not first & second
