"""A video with the boxes drawn on it."""

from fractions import Fraction
from pathlib import Path

import cv2
import numpy as np

from exchange.boxes import Array
from exchange.document import Document, ImageLabels
from exchange.formats.shapes import shapes_of
from isa_core.api.colours import numbered_colour
from isa_core.api.export.mp4 import pixel_aspect, write_mp4
from isa_core.media.clip import Clip
from isa_core.progress import Progress

_SLIDES_A_SECOND = Fraction(2)
_PLAIN_HEIGHT = 540
"""Lines and text grow in images that are taller."""
_GREY, _WHITE, _BLACK = (160.0,) * 3, (255.0,) * 3, (0.0,) * 3


def write_overlay(target: Path, clip: Clip, labels: Document, progress: Progress) -> None:
    """Each track has its own colour. If few frames follow each other, they are shown slowly."""
    pictures = {image.frame_index or 0: image for image in labels.pictures}
    frames = progress.track(clip.read(pictures), f"Drawing {clip.source}", len(pictures))
    drawn = (_draw(pixels, pictures[index], labels.classes) for index, pixels in frames)
    fluent = 2 * sum(index + 1 in pictures for index in pictures) >= len(pictures) - 1
    write_mp4(target, drawn, clip.frame_rate() if fluent else _SLIDES_A_SECOND, pixel_aspect(clip))


def _draw(pixels: Array, image: ImageLabels, classes: list[str]) -> Array:
    zoom = max(1.0, len(pixels) / _PLAIN_HEIGHT)
    for shape in shapes_of(image, classes):
        x1, y1, x2, y2 = map(round, shape.corners)
        colour = _GREY if shape.ignore else numbered_colour(shape.track, 0.6)
        cv2.rectangle(pixels, (x1, y1), (x2, y2), colour, round(2 * zoom))
        name = "ignored" if shape.ignore else f"{shape.label} {shape.track}"
        _write(pixels, name, (x1, y1), zoom, _BLACK, colour)
    who = "reviewed" if image.origin == "human" else "model"
    _write(pixels, f"frame {image.frame_index}: {who}", (0, 0), zoom, _WHITE, _BLACK)
    height, width = pixels.shape[:2]
    return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")  # for H.264


def _write(
    pixels: Array,
    text: str,
    corner: tuple[int, int],
    zoom: float,
    ink: tuple[float, ...],
    paper: tuple[float, ...],
) -> None:
    """Above `corner`, or below it at the top of the image."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * zoom
    (width, height), descent = cv2.getTextSize(text, font, scale, 1)
    x, top = corner[0], max(0, corner[1] - height - descent - 2)
    cv2.rectangle(pixels, (x, top), (x + width + 2, top + height + descent + 2), paper, cv2.FILLED)
    cv2.putText(pixels, text, (x + 1, top + height + 1), font, scale, ink, 1, cv2.LINE_AA)
