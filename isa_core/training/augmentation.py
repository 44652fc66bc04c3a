"""Samples for fine-tuning, with random scaling, translation, flips and colour jitter."""

from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.tiling import quarters
from isa_core.geometry import share_inside
from isa_core.sampling import centred
from isa_core.training.params import DEFAULTS, AugmentationParams

GREY = (124, 116, 104)  # the ImageNet mean


class Sample(NamedTuple):
    image: Array
    objects: Boxes


def make_sample(image: Array, boxes: Boxes) -> Sample:
    """Detectors' losses know no ignore regions, so those are painted over, around any objects."""
    hidden = np.zeros(image.shape[:2], bool)
    for part, value in ((boxes[boxes.ignore], True), (boxes.objects, False)):
        for x1, y1, x2, y2 in part.xyxy.clip(0).round().astype(int):
            hidden[y1:y2, x1:x2] = value
    return Sample(np.where(hidden[..., None], np.array(GREY, np.uint8), image), boxes.objects)


def make_samples(
    image: Array, boxes: Boxes, capacity: int, params: AugmentationParams = DEFAULTS.augmentation
) -> list[Sample]:
    """For a detector that outputs `capacity` boxes, and whose loss would drop any more.

    A crowded image is also quartered as in inference. In the whole image, surplus objects are
    painted over.
    """
    whole = make_sample(image, boxes)
    if len(crops := _crops(whole, capacity, params)) == 1:
        return [whole]
    surplus = np.ones(len(whole.objects), bool)
    surplus[centred(min(capacity, len(surplus)), len(surplus))] = False
    return [make_sample(whole.image, whole.objects.but(ignore=surplus)), *crops]


def _crops(sample: Sample, capacity: int, params: AugmentationParams) -> list[Sample]:
    objects = _visible(sample.objects, np.array(sample.image.shape[1::-1]), params)
    if not (windows := quarters(sample.image, len(objects), capacity)):
        return [Sample(sample.image, objects)]
    parts = (
        Sample(sample.image[y, x], sample.objects.moved(-np.tile([x.start, y.start], 2)))
        for x, y in product(*windows)
    )
    return [crop for part in parts for crop in _crops(part, capacity, params)]


def augmented(
    sample: Sample,
    canvas: Array,
    rng: np.random.Generator,
    params: AugmentationParams = DEFAULTS.augmentation,
) -> Sample:
    """The result has the `canvas` size (width, height), so that samples can share a batch."""
    size = np.array(sample.image.shape[1::-1])
    scale = np.full(2, params.max_zoom ** rng.uniform(-1, 1))
    shift = (canvas - scale * size) * rng.random(2)
    if rng.random() < params.flip_probability:
        scale[0], shift[0] = -scale[0], canvas[0] - shift[0]
    # OpenCV counts from the centre of the first pixel, and boxes from its corner.
    matrix = np.column_stack([np.diag(scale), shift + (scale - 1) / 2])
    image = cv2.warpAffine(sample.image, matrix, tuple(canvas), borderValue=GREY)
    contrast, brightness = rng.uniform(-params.colour_jitter, params.colour_jitter, 2)
    tones = (np.arange(256) - 128) * (1 + contrast) + 128 * (1 + brightness)
    corners = np.sort(sample.objects.xyxy.reshape(-1, 2, 2) * scale + shift, axis=1)
    objects = _visible(sample.objects.but(xyxy=corners.reshape(-1, 4)), canvas, params)
    return Sample(cv2.LUT(image, tones.clip(0, 255).astype(np.uint8)), objects)


def _visible(objects: Boxes, size: Array, params: AugmentationParams) -> Boxes:
    inside = share_inside(objects.xyxy, np.array([[0, 0, *size]]))[:, 0]
    objects = objects[inside >= params.min_visible].clipped(*size)
    return objects[(objects.xyxy[:, 2:] - objects.xyxy[:, :2]).min(axis=1) >= params.min_side]
