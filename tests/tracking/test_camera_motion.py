from dataclasses import replace

import cv2
import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.media.motion import image_shift
from isa_core.settings import AssistantSettings
from isa_core.tracking.camera import stabilise
from isa_core.tracking.params import DEFAULTS
from isa_core.tracking.shot import label_shot
from tests.support.scenes import Scene, box_at


def view(x, y, width, seed=0):
    world = np.random.default_rng(seed).integers(0, 255, (300, 400, 3), np.uint8)
    return cv2.GaussianBlur(world, (3, 3), 0)[y : y + 96, x : x + width]


@pytest.mark.parametrize("width", [160, 224])
def test_the_shift_of_the_view_is_measured(width):
    assert image_shift(view(50, 50, width), view(55, 47, width)) == pytest.approx([-5, 3], abs=0.25)


def test_a_cut_is_no_movement():
    assert not image_shift(view(50, 50, 160), view(50, 50, 160, seed=1)).any()


def filmed(**columns):
    still = Scene(1).stabilised[0].features
    return [
        replace(still, **dict(zip(columns, own, strict=True)))
        for own in zip(*columns.values(), strict=True)
    ]


def test_shake_is_compensated_but_not_a_camera_that_follows_its_subject():
    shifts = np.random.default_rng(0).normal(0, 10, (10, 2)) * (np.arange(10) > 0)[:, None]
    shaken = [Boxes.of(box_at(*point)) for point in 100 + shifts.cumsum(axis=0)]
    frames = stabilise(filmed(shift=shifts), shaken, DEFAULTS.camera_motion)
    for boxes, frame in zip(shaken, frames, strict=True):
        assert frame.to_scene(boxes.xyxy[0]) == pytest.approx(box_at(100, 100))
    frames = stabilise(filmed(shift=shifts), shaken[:1] * 10, DEFAULTS.camera_motion)
    assert frames[-1].bounds.tolist() == [0, 0, 384, 192]


def test_a_zoom_is_compensated():
    centre, points = np.array([192, 96]), (np.indices((24, 48))[::-1].transpose(1, 2, 0) + 0.5) * 8
    features = filmed(flow=[(points - centre) * (1 - 1 / 1.03)] * 10)
    first = np.array([box_at(120, 80), box_at(260, 110)])
    zoomed = [Boxes.of((first - [*centre] * 2) * 1.03**n + [*centre] * 2) for n in range(10)]
    last = stabilise(features, zoomed, DEFAULTS.camera_motion)[-1]
    assert last.to_scene(zoomed[-1].xyxy) == pytest.approx(first, abs=0.5)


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
