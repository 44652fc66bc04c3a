"""A synthetic clip of fish and turtles that cross each other, with its ground truth."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from exchange.document import Document, ImageLabels
from exchange.formats import coco
from exchange.names import frame_token
from isa_core.geometry import share_inside
from isa_core.media.video import write_video

CLASSES = ["fish", "turtle"]
FPS = 15
WIDTH, HEIGHT = 512, 320

_SUBPIXEL_BITS = 4
_MIN_VISIBLE = 0.5

Colour = tuple[int, int, int]


class _Swimmer(NamedTuple):
    label: int
    colour: Colour
    size: tuple[int, int]
    start: tuple[int, int]
    """Its centre in the first frame. Some start outside and swim in."""
    end: tuple[int, int]
    sway: int
    """Amplitude of its vertical motion in pixels, which linear interpolation misses."""
    waves: float


_SWIMMERS = (
    _Swimmer(1, (70, 150, 70), (92, 60), (450, 235), (70, 200), 16, 1.5),
    _Swimmer(1, (150, 140, 60), (76, 50), (-110, 70), (400, 110), 14, 2.0),
    _Swimmer(0, (255, 140, 30), (68, 36), (50, 160), (470, 130), 42, 3.0),
    _Swimmer(0, (250, 225, 60), (58, 32), (470, 60), (-120, 150), 30, 4.0),
    _Swimmer(0, (235, 80, 120), (62, 34), (130, 265), (660, 215), 26, 3.5),
    _Swimmer(0, (230, 235, 245), (54, 30), (760, 190), (190, 55), 34, 2.5),
)


def make_aquarium(video: Path, truth: Path, frames: int) -> None:
    times = np.linspace(0, 1, frames)
    write_video(video, _draw(times), FPS)
    images = []
    for index, time in enumerate(times):
        corners = [_corners(swimmer, time) for swimmer in _SWIMMERS]
        boxes = Boxes.of(corners, [s.label for s in _SWIMMERS], track=np.arange(len(corners)) + 1)
        visible = share_inside(boxes.xyxy, np.array([[0, 0, WIDTH, HEIGHT]]))[:, 0] >= _MIN_VISIBLE
        name, shown = f"{frame_token(video.stem, index)}.jpg", boxes[visible].clipped(WIDTH, HEIGHT)
        images.append(ImageLabels(name, shown, WIDTH, HEIGHT, video.name, index))
    coco.write(truth, Document(CLASSES, images))


def _corners(swimmer: _Swimmer, time: float) -> Array:
    centre = np.add(swimmer.start, time * np.subtract(swimmer.end, swimmer.start))
    centre[1] += swimmer.sway * np.sin(2 * np.pi * swimmer.waves * time)
    half = np.divide(swimmer.size, 2)
    return np.concatenate([centre - half, centre + half]).round(2)


def _draw(times: Array) -> Iterator[Array]:
    rng = np.random.default_rng(0)
    water = _water(rng)
    bubbles = rng.random((14, 3)) * [WIDTH, HEIGHT, 4] + [0, 0, 2]
    for time in times:
        image = water.copy()
        for x, y, radius in bubbles:
            centre = int(x), int((y - time * 120 * radius) % HEIGHT)
            cv2.circle(image, centre, int(radius), (170, 215, 235), 1, cv2.LINE_AA)
        for swimmer in _SWIMMERS:
            _draw_swimmer(image, swimmer, time)
        yield image


def _water(rng: np.random.Generator) -> Array:
    depth = np.linspace(0, 1, HEIGHT)[:, None, None]
    ripples = cv2.resize(rng.normal(0, 6, (10, 16)), (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC)
    shades = (1 - depth) * [45, 135, 190] + depth * [12, 55, 105] + ripples[..., None]
    water = shades.clip(0, 255).astype(np.uint8)
    for x, tall in rng.integers([0, 40], [WIDTH, 130], (16, 2)):
        rise = np.arange(0, tall, 4)
        stem = np.stack([x + 6 * np.sin(rise / 11 + x), HEIGHT - rise], axis=1).astype(np.int32)
        cv2.polylines(water, [stem], False, (25, 105, 75), 4, cv2.LINE_AA)
    return water


def _draw_swimmer(image: Array, swimmer: _Swimmer, time: float) -> None:
    """Shapes are given in a box from -1 to 1 each way, with the head at +1."""
    corners = _corners(swimmer, time)
    heading = np.sign(swimmer.end[0] - swimmer.start[0])
    centre, half = (corners[:2] + corners[2:]) / 2, np.divide(swimmer.size, 2) * [heading, 1]
    dark = tuple(int(0.55 * channel) for channel in swimmer.colour)

    def shape(points: Array | list[tuple[float, float]], colour: tuple[int, ...]) -> None:
        pixels = ((centre + np.asarray(points) * half) * 2**_SUBPIXEL_BITS).astype(np.int32)
        cv2.fillPoly(image, [pixels], colour, cv2.LINE_AA, _SUBPIXEL_BITS)

    def oval(x: float, y: float, wide: float, high: float, colour: tuple[int, ...]) -> None:
        turn = np.linspace(0, 2 * np.pi, 32)
        shape(np.stack([x + wide * np.cos(turn), y + high * np.sin(turn)], axis=1), colour)

    beat = 0.2 * np.sin(60 * time + swimmer.sway)
    if swimmer.label == 0:
        shape([(-0.4, 0), (-1, -0.7 + beat), (-1, 0.7 + beat)], dark)
        oval(0.2, 0, 0.8, 1, swimmer.colour)
        oval(0.05, 0, 0.1, 0.95, dark)
        oval(0.65, -0.25, 0.09, 0.16, (10, 10, 10))
    else:
        for side in (-1, 1):
            shape([(0.1, 0), (0.55, 0), (0.15 + beat, side)], swimmer.colour)
            shape([(-0.7, 0), (-0.3, 0), (-1, 0.75 * side)], swimmer.colour)
        oval(0.75, 0, 0.25, 0.26, swimmer.colour)
        oval(-0.1, 0, 0.68, 0.68, dark)
        for x, y in ((-0.1, 0), (-0.48, 0), (0.28, 0), (-0.1, 0.42), (-0.1, -0.42)):
            oval(x, y, 0.14, 0.16, swimmer.colour)
