"""What a box looks like, from the cached features and colours."""

from dataclasses import dataclass

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import to_cxcywh, to_xyxy

_CORE = np.array([1, 1, 0.5, 0.8])
"""The part of a box that is most likely to be object and not background."""
_COLOUR_UNIT = 255.0
COLOURS = 12
"""A descriptor ends in so many values of colour. The rest are texture."""


@dataclass(frozen=True)
class Detections:
    """One frame's boxes, with a descriptor of each."""

    boxes: Boxes
    embeddings: Array
    flow: Array
    """(n, 2) pixels that each has come since the frame before."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array) -> "Detections":
        return Detections(self.boxes[rows], self.embeddings[rows], self.flow[rows])


def embed_boxes(scan: FrameFeatures, boxes: Boxes) -> Detections:
    core = to_xyxy(to_cxcywh(boxes.xyxy) * _CORE)
    texture = sample(scan, scan.maps[0], core, 6, 3).mean(axis=(1, 2)) * scan.scales[0]
    texture /= np.linalg.norm(texture, axis=1, keepdims=True).clip(1e-6)
    bands = sample(scan, scan.colours, core, 12, 4).reshape(-1, 4, 12, 3).mean(axis=2)
    brightness = bands.mean(axis=2, keepdims=True)
    # Hue tells objects apart better than brightness, which shade and background also change.
    colour = (brightness + 3 * (bands - brightness)).reshape(-1, COLOURS) / _COLOUR_UNIT
    embeddings = np.hstack([texture * 0.5**0.5, colour]).astype(np.float16)
    return Detections(boxes, embeddings, flow_at(scan, boxes.xyxy))


def flow_at(scan: FrameFeatures, xyxy: Array) -> Array:
    """(n, 2) pixels that each box's content has come since the frame before."""
    core = to_xyxy(to_cxcywh(xyxy) * _CORE)
    return np.median(sample(scan, scan.flow, core, 5, 3).reshape(-1, 15, 2), axis=1) + scan.drift


def appearance_distance(a: Array, b: Array, near: Array | None = None) -> Array:
    """(n, m) squared distances between descriptors: near 0 for one object, near 1 for two.

    With `near`, as `geometry.nearest` gives it, only to those rows of `b`.
    """
    a, b = a.astype(np.float32), b.astype(np.float32)
    if near is not None and near.shape[1] < len(b):
        products = (b[near] @ a[..., None])[..., 0]
        return ((a**2).sum(1)[:, None] + (b**2).sum(1)[near] - 2 * products).clip(0)
    return ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0)


def sample(scan: FrameFeatures, grid: Array, xyxy: Array, rows: int, columns: int) -> Array:
    """(n, rows, columns, channels) bilinear samples of one of `scan`'s maps inside each box."""
    cells = (xyxy - scan.offset) * scan.cells_per_pixel(grid) - 0.5
    top, bottom, down = _between(cells[:, 1], cells[:, 3], rows, grid.shape[0])
    left, right, across = _between(cells[:, 0], cells[:, 2], columns, grid.shape[1])
    down, across = down[:, :, None, None], across[:, None, :, None]

    def line(y: Array) -> Array:
        y = y[:, :, None]
        return grid[y, left[:, None]] * (1 - across) + grid[y, right[:, None]] * across

    return line(top) * (1 - down) + line(bottom) * down


def _between(start: Array, stop: Array, count: int, size: int) -> tuple[Array, Array, Array]:
    """For `count` points across each span: the cells on both sides, and the second's weight."""
    steps = (np.arange(count) + 0.5) / count
    points = (start[:, None] + steps * (stop - start)[:, None]).clip(0, size - 1)
    low = points.astype(np.int64)
    return low, np.minimum(low + 1, size - 1), (points - low).astype(np.float32)
