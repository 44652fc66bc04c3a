"""The detector's input size and tiles for a frame, and their cost in pixels and bytes."""

import math
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, product

import numpy as np

from exchange.boxes import Array
from isa_core.detection.cache import COLOUR_STRIDE
from isa_core.detection.detector import CHANNELS, STRIDES, Size
from isa_core.media.clip import Clip

_CELL = STRIDES[-1]
_BYTES_PER_PIXEL = (3 + 2 * 2) / COLOUR_STRIDE**2 + sum(
    channels / stride**2 for channels, stride in zip(CHANNELS, STRIDES, strict=True)
)
_FILE_BYTES = 8192  # a header, and the last disk block


@dataclass(frozen=True)
class TilingParams:
    """Tiling large frames, and quartering crowded ones."""

    min_side: int = 512  # pixels; smaller images are enlarged, as no detector knows thumbnails
    overlap: float = 1 / 8  # at least, as a fraction of a tile's side
    edge: float = 4  # pixels from a tile's edge, within which a box counts as truncated
    duplicate_iou: float = 0.5
    fragment_inside: float = 0.7  # fraction of a truncated box that lies in its object's box
    max_score_ratio: float = 2  # a box suppresses duplicates that score up to so many times more
    crowded: float = 0.5  # fraction of the detector's capacity from which an image is quartered
    quarter_margin: float = 1 / 16  # fraction of a side that each half reaches into the other
    min_halved_side: int = 128  # pixels
    min_score: float = 0.05
    top_boxes: int = 300  # kept per tile, however low they score above that
    crowd_score: float = 0.5  # needed beyond that count


TILING = TilingParams()


@dataclass(frozen=True)
class Resolution:
    """All sizes are in multiples of the largest stride."""

    max_side: int
    tiles: int = 1
    """The most along the longer side."""
    fixed_size: Size | None = None
    """The detector's input size, if it has one."""
    params: TilingParams = TILING

    def whole(self, frame: Size) -> Size:
        """For a frame that is seen in one piece: about its own size, up to `max_side`."""
        if self.fixed_size:
            return _in_cells(self.fixed_size, 1)
        longest = min(max(*frame, self.params.min_side), self.max_side)
        return _in_cells(frame, longest / max(frame))

    def working(self, frame: Size) -> Size:
        """Of the image whose features are cached. Tiles never enlarge a frame."""
        side = min(self._tile)
        longest = min(max(frame), side + (self.tiles - 1) * (side - self._overlap))
        return _in_cells(frame, longest / max(frame)) if longest > side else self.whole(frame)

    def windows(self, frame: Size) -> list[list[slice]]:
        """The tiles' ranges in the working image, along x and along y. All have one size."""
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
        """(frames,) the largest size of each cache file, but for the extra boxes of a crowd."""
        runs = [(frame[:2], len(list(alike))) for frame, alike in groupby(clip.frames)]
        sizes = [_file_bytes(self, size, labels) for size, _ in runs]
        return np.repeat(sizes, np.array([count for _, count in runs], int))

    @property
    def _tile(self) -> Size:
        return _in_cells(self.fixed_size or (self.max_side, self.max_side), 1)

    @property
    def _overlap(self) -> int:
        return _CELL * math.ceil(self.params.overlap * min(self._tile) / _CELL)


@lru_cache(maxsize=4096)
def _file_bytes(resolution: Resolution, frame: Size, labels: int) -> int:
    tiles = math.prod(map(len, resolution.windows(frame)))
    boxes = resolution.params.top_boxes * tiles * (4 * 4 + 2 * labels)
    return round(math.prod(resolution.working(frame)) * _BYTES_PER_PIXEL) + boxes + _FILE_BYTES


def _in_cells(size: Size, scale: float) -> Size:
    width, height = (max(2, round(side * scale / _CELL)) * _CELL for side in size)
    return width, height
