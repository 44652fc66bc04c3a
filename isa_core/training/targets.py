"""Training examples for the head: cached features with Gaussian centre targets."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import area, to_cxcywh

_CROP = 28
"""The longest side of a training crop, in cells of the finest map."""
_SPREAD = 1 / 6
"""Standard deviation of an object's heat, as a share of its size."""
_REACH = 16
"""Standard deviations, past which that heat is 0 in float32."""


class Grids(NamedTuple):
    """Arrays of (rows, columns, channels) that lie over one image."""

    fine: Array
    middle: Array
    coarse: Array
    heat: Array
    heat_weight: Array
    offsets: Array
    """From the cell's centre to the corners of its object, in cells."""
    box_weight: Array


class Example(NamedTuple):
    grids: Grids
    objects: Boxes
    """In cells."""
    lookalikes: Array
    """(n, 4) in cells: where the detector saw something, object or not."""
    scales: list[Array]
    """Of the three maps."""


def make_example(scan: FrameFeatures, boxes: Boxes, classes: int) -> Example:
    """Each box counts in the box loss by its `weight`."""
    scale = scan.cells_per_pixel(scan.maps[0])
    boxes = boxes.but(xyxy=boxes.xyxy * scale)
    shape = scan.maps[0].shape[:2]
    y, x = np.indices(shape, np.float32) + 0.5
    heat = np.zeros((*shape, classes), np.float32)
    heat_weight = np.ones((*shape, 1), np.float32)
    offsets = np.tile(np.array([-1, -1, 1, 1], np.float32), (*shape, 1))
    box_weight = np.zeros((*shape, 1), np.float32)
    for x1, y1, x2, y2 in boxes.xyxy[boxes.ignore]:
        heat_weight[(x >= x1) & (x <= x2) & (y >= y1) & (y <= y2)] = 0
    objects = boxes.objects
    objects = objects[np.argsort(-area(objects.xyxy), kind="stable")]
    hottest = np.full(shape, 0.2, np.float32)
    for row, (cx, cy, width, height) in enumerate(to_cxcywh(objects.xyxy)):
        across, down = max(_SPREAD * width, 0.6), max(_SPREAD * height, 0.6)
        window = _around(cy, down, shape[0]), _around(cx, across, shape[1])
        xs, ys = x[window], y[window]
        bump = np.exp(-0.5 * (((xs - cx) / across) ** 2 + ((ys - cy) / down) ** 2))
        bump /= bump.max()
        plane = heat[window][..., objects.label[row]]
        np.maximum(plane, bump, out=plane)
        heat_weight[window][bump > 0.1] = 1
        own = bump >= hottest[window]
        hottest[window][own] = bump[own]
        offsets[window][own] = objects.xyxy[row] - np.stack([xs[own], ys[own]] * 2, axis=-1)
        box_weight[window][own, 0] = objects.weight[row] * bump[own] / bump[own].sum()
    fine, middle, coarse = scan.maps
    grids = Grids(fine, middle, coarse, heat, heat_weight, offsets, box_weight)
    return Example(grids, objects, scan.xyxy * scale, scan.scales)


def _around(centre: float, spread: float, cells: int) -> slice:
    centre = min(max(centre, 0), cells)
    return slice(max(0, int(centre - _REACH * spread)), int(centre + _REACH * spread) + 1)


class Sampler:
    """Draws batches of crops: on objects, rare classes favoured; on lookalikes; and anywhere.

    The examples go to the device once, and are cropped there.
    """

    def __init__(
        self, examples: Sequence[Example], rng: np.random.Generator, device: torch.device
    ) -> None:
        self._examples, self._rng = examples, rng
        self._grids = [[torch.from_numpy(grid).to(device) for grid in e.grids] for e in examples]
        self._objects = Boxes.concat(e.objects.but(frame=n) for n, e in enumerate(examples))
        self._odds = np.cumsum(np.bincount(self._objects.label)[self._objects.label] ** -0.5)
        zoom = len(examples[0].grids.fine) // len(examples[0].grids.coarse)
        largest = np.max([example.grids.coarse.shape[1::-1] for example in examples], axis=0)
        self._size = largest.clip(2, _CROP // zoom)
        """Across and down, in cells of the coarsest map."""

    def batch(self, size: int) -> tuple[list[Tensor], list[Array]]:
        """The stacked `Grids`, and (size, channels) the units of the three maps."""
        spots = [self._spot(turn) for turn in range(size)]
        crops = zip(*(self._crop(*spot) for spot in spots), strict=True)
        scales = zip(*(self._examples[number].scales for number, _ in spots), strict=True)
        return list(map(torch.stack, crops)), list(map(np.stack, scales))

    def _spot(self, turn: int) -> tuple[int, Array]:
        """An example's number, and a point (x, y) in it, in cells of the finest map."""
        rng = self._rng
        if turn % 2 == 0 and len(self._objects):
            row = np.searchsorted(self._odds, rng.random() * self._odds[-1])
            return int(self._objects.frame[row]), to_cxcywh(self._objects.xyxy[row])[:2]
        example = self._examples[number := int(rng.integers(len(self._examples)))]
        if turn % 4 == 3 and len(example.lookalikes):
            return number, to_cxcywh(example.lookalikes[rng.integers(len(example.lookalikes))])[:2]
        return number, rng.random(2) * example.grids.fine.shape[1::-1]

    def _crop(self, number: int, point: Array) -> list[Tensor]:
        """Cut along cells of the coarsest map, so that all the grids stay aligned."""
        grids, size = self._examples[number].grids, self._size
        rows, columns = grids.coarse.shape[:2]
        corner = point * rows / len(grids.fine) - self._rng.uniform(0.2, 0.8, 2) * size
        corner = corner.round().clip(0, ([columns, rows] - size).clip(0)).astype(int)
        crops, cells = [], [*corner.tolist(), *size.tolist()]
        for grid in self._grids[number]:
            x, y, across, down = (len(grid) // rows * cell for cell in cells)
            part = grid[y : y + down, x : x + across]
            if part.shape[:2] != (down, across):  # a small image; the padding has no weight
                part = F.pad(part, (0, 0, 0, across - part.shape[1], 0, down - len(part)))
            crops.append(part)
        return crops
