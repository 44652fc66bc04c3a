from dataclasses import replace

import cv2
import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.media.motion import image_shift
from isa_core.settings import AssistantSettings
from isa_core.tracking.params import DEFAULTS
from isa_core.tracking.shot import camera_offsets, label_shot
from tests.support.scenes import Scene, box_at


def view(x, y, width, seed=0):
    world = np.random.default_rng(seed).integers(0, 255, (300, 400, 3), np.uint8)
    return cv2.GaussianBlur(world, (3, 3), 0)[y : y + 96, x : x + width]


@pytest.mark.parametrize("width", [160, 224])
def test_the_shift_of_the_view_is_measured(width):
    assert image_shift(view(50, 50, width), view(55, 47, width)) == pytest.approx([-5, 3], abs=0.25)


def test_a_cut_is_no_movement():
    assert not image_shift(view(50, 50, 160), view(50, 50, 160, seed=1)).any()


def test_shake_is_compensated_but_not_a_camera_that_follows_its_subject():
    shifts = list(np.random.default_rng(0).normal(0, 10, (9, 2)))
    path = np.cumsum([[100, 100], *shifts], axis=0)
    shaken = [Boxes.of(box_at(*point)) for point in path]
    for boxes, offset in zip(
        shaken, camera_offsets(shifts, shaken, DEFAULTS.camera_motion), strict=True
    ):
        assert boxes.moved(offset).xyxy[0] == pytest.approx(box_at(100, 100))
    assert not camera_offsets(
        shifts, [Boxes.of(box_at(100, 100))] * 10, DEFAULTS.camera_motion
    ).any()


def test_an_undetected_object_moves_with_the_camera():
    shifts = np.random.default_rng(0).normal(0, 8, (9, 2))
    path = shifts.cumsum(axis=0)
    scene = Scene(9, *(dict(enumerate(path + start)) for start in ([100, 96], [280, 96])))
    features = [
        replace(scene.stabilised[frame].features, shift=shift, flow=np.tile(shift, (2, 2, 1)))
        for frame, shift in enumerate(shifts)
    ]
    detections = scene.detections(lambda frame, truth: truth[:1])
    reviewed = {frame: scene.truth(frame).but(track=-1) for frame in (0, 8)}
    labels = label_shot(features, detections, reviewed, AssistantSettings())
    for frame, boxes in enumerate(labels.by_frame(9)):
        assert boxes.xyxy == pytest.approx(scene.truth(frame).xyxy, abs=1)
