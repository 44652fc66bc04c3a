"""A hue for each track, the same in an exported video and in the app."""

import colorsys

_GOLDEN_TURN = 0.618
"""Keeps the hues of neighbouring numbers far apart."""


def numbered_colour(number: int, saturation: float) -> tuple[int, int, int]:
    """8-bit RGB."""
    parts = colorsys.hsv_to_rgb(number * _GOLDEN_TURN % 1, saturation, 1)
    red, green, blue = (round(255 * part) for part in parts)
    return red, green, blue
