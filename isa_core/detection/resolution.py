"""The size at which the detector sees a frame, and what that costs."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product

import numpy as np

from exchange.boxes import Array
from isa_core.detection.cache import COLOUR_STRIDE
from isa_core.detection.detector import CHANNELS, STRIDES, Size
from isa_core.media.clip import Clip

USUAL_BOXES = 300
"""That are kept of one frame, for each tile, however unlikely. Only a crowd has more."""

_CELL = STRIDES[-1]
_LEAST_SIDE = 512
"""Smaller images are enlarged: no detector was trained on thumbnails."""
_OVERLAP = 1 / 8
"""Of a tile's longer side, at the least."""
_BYTES_PER_PIXEL = (3 + 2 * 2) / COLOUR_STRIDE**2 + sum(
    channels / stride**2 for channels, stride in zip(CHANNELS, STRIDES, strict=True)
)
_FILE_BYTES = 8192
"""For a header and the last block."""


@dataclass(frozen=True)
class Resolution:
    """All sizes are in multiples of the largest stride."""

    max_side: int
    tiles: int = 1
    """The most along the longer side."""
    fixed_size: Size | None = None
    """The detector's."""

    def whole(self, frame: Size) -> Size:
        """For a frame that is seen in one piece: about its own size, up to `max_side`."""
        if self.fixed_size:
            return _in_cells(self.fixed_size, 1)
        return _in_cells(frame, min(max(*frame, _LEAST_SIDE), self.max_side) / max(frame))

    def working(self, frame: Size) -> Size:
        """Of the image that features are kept of. Tiles never enlarge a frame."""
        side = min(self._tile)
        longest = min(max(frame), side + (self.tiles - 1) * (side - self._overlap))
        return _in_cells(frame, longest / max(frame)) if longest > side else self.whole(frame)

    def windows(self, frame: Size) -> list[list[slice]]:
        """Across and down, the tiles' parts of the working image. They have one size."""
        if self.working(frame) == self.whole(frame):
            return [[slice(0, side)] for side in self.whole(frame)]
        windows = []
        for length, most in zip(self.working(frame), self._tile, strict=True):
            count = max(1, math.ceil((length - self._overlap) / (most - self._overlap)))
            side = _CELL * math.ceil((length + (count - 1) * self._overlap) / count / _CELL)
            starts = _CELL * (np.linspace(0, length - side, count) // _CELL).astype(int)
            windows.append([slice(start, start + side) for start in starts.tolist()])
        return windows

    def pixels(self, frame: Size) -> int:
        """That pass through the detector for one frame."""
        tiles = list(product(*self.windows(frame)))
        pieces = sum((x.stop - x.start) * (y.stop - y.start) for x, y in tiles)
        return math.prod(self.whole(frame)) + (len(tiles) > 1) * pieces

    def file_bytes(self, clip: Clip, labels: int) -> Array:
        """(frames,) the most that each ingests the cache, for a detector of so many `labels`.
        A crowd's boxes take more."""
        runs = [(frame[:2], len(list(alike))) for frame, alike in groupby(clip.frames)]
        sizes = [_file_bytes(self, size, labels) for size, _ in runs]
        return np.repeat(sizes, [count for _, count in runs])

    @property
    def _tile(self) -> Size:
        return _in_cells(self.fixed_size or (self.max_side, self.max_side), 1)

    @property
    def _overlap(self) -> int:
        return _CELL * math.ceil(_OVERLAP * min(self._tile) / _CELL)


@lru_cache(maxsize=4096)
def _file_bytes(resolution: Resolution, frame: Size, labels: int) -> int:
    boxes = USUAL_BOXES * math.prod(map(len, resolution.windows(frame))) * (4 * 4 + 2 * labels)
    return round(math.prod(resolution.working(frame)) * _BYTES_PER_PIXEL) + boxes + _FILE_BYTES


def _in_cells(size: Size, scale: float) -> Size:
    width, height = (max(2, round(side * scale / _CELL)) * _CELL for side in size)
    return width, height
