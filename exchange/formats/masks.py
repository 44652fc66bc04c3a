"""COCO's run-length masks, as far as their enclosing box."""

import numpy as np

from exchange.errors import BadFile
from exchange.formats.shapes import Corners
from exchange.formats.values import FIX, Count, Entry

_LONGEST_COUNT = 40
"""Bits."""


class Mask(Entry):
    """Runs go down the columns, and alternate between background and object."""

    size: tuple[Count, Count]
    """Height and width."""
    counts: list[Count] | str


def corners(mask: Mask) -> Corners:
    runs = _decompressed(mask.counts) if isinstance(mask.counts, str) else mask.counts
    height, width = mask.size
    if min(runs, default=0) < 0 or sum(runs) != height * width:
        raise BadFile(f"a mask's runs do not add up to its size, {width}x{height}.", FIX)
    edges = np.cumsum(runs, dtype=np.int64)[: len(runs) // 2 * 2].reshape(-1, 2)
    edges = edges[edges[:, 1] > edges[:, 0]]
    if not len(edges):
        return 0, 0, 0, 0
    columns, rows = np.divmod(edges - [0, 1], height)
    wraps = (columns[:, 0] != columns[:, 1]).any()
    top, bottom = (0, height) if wraps else (rows.min(), rows.max() + 1)
    return float(columns.min()), float(top), float(columns.max() + 1), float(bottom)


def _decompressed(text: str) -> list[int]:
    """A character has five bits of a signed number, and a sixth that says that more follow.
    From the fourth on, a number is the difference from the last run of its kind."""
    runs: list[int] = []
    value = bits = 0
    for code in (ord(char) - 48 for char in text):
        value, bits = value | (code & 31) << bits, bits + 5
        if code & 32 and bits < _LONGEST_COUNT:
            continue
        value -= (1 << bits) if code & 16 else 0
        runs.append(value + (runs[-2] if len(runs) > 2 else 0))
        value = bits = 0
    return runs
