"""A frame and its boxes as lines of half blocks: a cell shows two pixels, one above the other."""

from functools import cache, lru_cache
from itertools import groupby
from typing import Literal

import numpy as np
from PIL import Image, ImageDraw
from rich.color import Color
from rich.segment import Segment
from rich.style import Style
from textual.strip import Strip

from isa_core import Boxes
from isa_core.api import NO_TRACK, Array, numbered_colour

Rgb = tuple[int, int, int]
Colours = Literal["all", "few", "none"]
"""What the terminal can show: true colour, 256 colours, or grey."""
Region = tuple[float, float, float, float]

_COLOUR_MASK = 0xF8
"""Rounding lets neighbouring cells share a style, so fewer escape codes are sent."""
_BRIGHTNESS = {"all": 0.8, "none": 0.55}
"""The frame's brightness, so that the boxes stand out."""
_ZOOM_MARGIN = 1.6
_SMALLEST_VIEW = 48
_WHITE, _PALE, _GREY, _BLACK = (255, 255, 255), (190, 190, 190), (150, 150, 150), (0, 0, 0)


def colour_of(track: int, label: int = 0) -> Rgb:
    """By class where there are no tracks."""
    return numbered_colour(label if track == NO_TRACK else track, 0.8)


def zoomed(box: Array, frame: tuple[int, int], viewport: tuple[int, int]) -> Region:
    """The part of the frame around a box, in the shape of the `viewport` in pixels."""
    scale = (np.maximum((box[2:] - box[:2]) * _ZOOM_MARGIN, _SMALLEST_VIEW) / viewport).max()
    size = np.minimum(scale * np.array(viewport), frame)
    corner = ((box[:2] + box[2:] - size) / 2).clip(0, frame - size)
    return (*corner, *(corner + size))


def fitted(region: Region, viewport: tuple[int, int]) -> tuple[int, int]:
    """The largest size in pixels at which the region fits, with an even height."""
    width, height = region[2] - region[0], region[3] - region[1]
    scale = min(viewport[0] / width, viewport[1] / height)
    return max(1, round(width * scale)), max(2, round(height * scale / 2) * 2)


def render_frame(
    pixels: Array,
    frame: tuple[int, int],
    region: Region,
    size: tuple[int, int],
    boxes: Boxes,
    selected: int | None,
    colours: Colours,
) -> list[Strip]:
    """`pixels` is the whole frame at any scale. `region` and `boxes` are in the frame's pixels."""
    to_pixels = np.tile(np.divide(pixels.shape[1::-1], frame), 2)
    crop = (np.array(region) * to_pixels).clip(0, np.tile(pixels.shape[1::-1], 2))
    image = Image.fromarray(pixels).resize(size, Image.Resampling.HAMMING, tuple(crop))
    if colours == "few":  # Rich rounds each channel by itself, which turns a dark brown into red
        image = image.quantize(palette=_palette(), dither=Image.Dither.NONE).convert("RGB")
    else:
        image = Image.fromarray(
            (np.asarray(image) * _BRIGHTNESS[colours]).astype(np.uint8) & _COLOUR_MASK
        )
    scale = np.tile(np.divide(size, np.subtract(region[2:], region[:2])), 2)
    corners = ((boxes.xyxy - np.tile(region[:2], 2)) * scale).round().astype(int).tolist()
    draw, digits = ImageDraw.Draw(image), {}
    for row in sorted(range(len(boxes)), key=lambda row: row == selected):
        x1, y1, x2, y2 = corners[row]
        track, label = int(boxes.track[row]), int(boxes.label[row])
        own = _PALE if colours == "none" else colour_of(track, label)
        colour = _WHITE if row == selected else _GREY if boxes.ignore[row] else own
        # Around the object, but within the image where the box ends at its edge.
        x1, y1 = x1 - (x1 != 0), y1 - (y1 != 0)
        x2, y2 = max(x1, x2 - (x2 == size[0])), max(y1, y2 - (y2 == size[1]))
        draw.rectangle((x1, y1, x2, y2), outline=colour)
        if track != NO_TRACK and y2 > 0:
            for offset, digit in enumerate(str(track)):
                digits[max(0, (y1 - 1) // 2), x1 + offset] = digit, _BLACK, colour
    values = np.asarray(image).tolist()
    strips = []
    for line in range(size[1] // 2):
        cells = (
            digits.get((line, column)) or ("▀", tuple(upper), tuple(lower))
            for column, (upper, lower) in enumerate(
                zip(*values[2 * line : 2 * line + 2], strict=True)
            )
        )
        runs = ((cell, len(list(run))) for cell, run in groupby(cells))
        segments = [Segment(mark * count, _style(*pair)) for (mark, *pair), count in runs]
        strips.append(Strip(segments, size[0]))
    return strips


@cache
def _palette() -> Image.Image:
    """A terminal's 256 colours, but for the first 16, which its user may have changed."""
    holder = Image.new("P", (1, 1))
    holder.putpalette([part for n in range(16, 256) for part in Color.from_ansi(n).get_truecolor()])
    return holder


@lru_cache(maxsize=2**12)
def _style(foreground: Rgb, background: Rgb) -> Style:
    return Style.from_color(_colour(foreground), _colour(background))


@lru_cache(maxsize=2**12)
def _colour(rgb: Rgb) -> Color:
    return Color.from_rgb(*rgb)
