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
from isa_core.training.params import DEFAULTS, SamplerParams, TargetParams

_UNDERFLOW_SIGMAS = 16  # beyond which a Gaussian is 0 in float32


class Grids(NamedTuple):
    """One image's feature maps and targets, each (rows, columns, channels)."""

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
    objects: Boxes  # in cells
    detections: Array
    """(n, 4) in cells: the detector's boxes, whose false positives are hard negatives."""
    scales: list[Array]


def make_example(
    frame: FrameFeatures, boxes: Boxes, classes: int, params: TargetParams = DEFAULTS.targets
) -> Example:
    """Each object is a Gaussian with a peak of 1 in its class's heat map.

    A cell regresses the box of the object that is hottest there, the smaller one in a tie. An
    object's box weights sum to its `weight`. Cells in an ignore region have no heat weight,
    and the heat of a class that nobody looked for is -1.
    """
    scale = frame.cells_per_pixel(frame.maps[0])
    boxes = boxes.but(xyxy=boxes.xyxy * scale)
    shape = frame.maps[0].shape[:2]
    y, x = np.indices(shape, np.float32) + 0.5
    heat = np.zeros((*shape, classes), np.float32)
    heat_weight = np.ones((*shape, 1), np.float32)
    offsets = np.tile(np.array([-1, -1, 1, 1], np.float32), (*shape, 1))
    box_weight = np.zeros((*shape, 1), np.float32)
    for x1, y1, x2, y2 in boxes.xyxy[boxes.ignore & (boxes.weight > 0)]:
        heat_weight[(x >= x1) & (x <= x2) & (y >= y1) & (y <= y2)] = 0
    objects = boxes.objects
    objects = objects[np.argsort(-area(objects.xyxy), kind="stable")]
    hottest = np.full(shape, params.min_box_heat, np.float32)
    for row, (cx, cy, width, height) in enumerate(to_cxcywh(objects.xyxy)):
        sigma_x, sigma_y = (max(params.sigma * side, params.min_sigma) for side in (width, height))
        window = _window(cy, sigma_y, shape[0]), _window(cx, sigma_x, shape[1])
        xs, ys = x[window], y[window]
        gaussian = np.exp(-0.5 * (((xs - cx) / sigma_x) ** 2 + ((ys - cy) / sigma_y) ** 2))
        gaussian /= gaussian.max()
        plane = heat[window][..., objects.label[row]]
        np.maximum(plane, gaussian, out=plane)
        heat_weight[window][gaussian > params.unignored_heat] = 1
        own = gaussian >= hottest[window]
        hottest[window][own] = gaussian[own]
        offsets[window][own] = objects.xyxy[row] - np.stack([xs[own], ys[own]] * 2, axis=-1)
        box_weight[window][own, 0] = objects.weight[row] * gaussian[own] / gaussian[own].sum()
    for label in boxes.unreviewed_classes:
        heat[heat[..., label] <= params.unignored_heat, label] = -1
    fine, middle, coarse = frame.maps
    grids = Grids(fine, middle, coarse, heat, heat_weight, offsets, box_weight)
    return Example(grids, objects, frame.xyxy * scale, frame.scales)


def _window(centre: float, sigma: float, cells: int) -> slice:
    centre, radius = min(max(centre, 0), cells), _UNDERFLOW_SIGMAS * sigma
    return slice(max(0, int(centre - radius)), int(centre + radius) + 1)


class Sampler:
    """Draws batches of crops: half on objects, a quarter on detections, and a quarter anywhere.

    Rare classes are oversampled. The examples go to the device once, and are cropped there.
    """

    def __init__(
        self,
        examples: Sequence[Example],
        rng: np.random.Generator,
        device: torch.device,
        params: SamplerParams = DEFAULTS.sampler,
    ) -> None:
        self._examples, self._rng, self._params = examples, rng, params
        self._grids = [[torch.from_numpy(grid).to(device) for grid in e.grids] for e in examples]
        self._objects = Boxes.concat(e.objects.but(frame=n) for n, e in enumerate(examples))
        class_size = np.bincount(self._objects.label)[self._objects.label]
        self._cdf = np.cumsum(class_size ** float(params.class_exponent))
        zoom = len(examples[0].grids.fine) // len(examples[0].grids.coarse)
        largest = np.max([example.grids.coarse.shape[1::-1] for example in examples], axis=0)
        self._size = largest.clip(2, params.max_crop // zoom)
        """Width and height of a crop, in cells of the coarsest map."""

    def batch(self) -> tuple[list[Tensor], list[Array]]:
        """The stacked `Grids`, and (batch, channels) the scales of the three maps."""
        points = [self._draw_point(slot) for slot in range(self._params.batch)]
        crops = zip(*(self._crop(*point) for point in points), strict=True)
        scales = zip(*(self._examples[number].scales for number, _ in points), strict=True)
        return list(map(torch.stack, crops)), list(map(np.stack, scales))

    def _draw_point(self, slot: int) -> tuple[int, Array]:
        """An example's number, and a point (x, y) in it, in cells of the finest map."""
        rng = self._rng
        if slot % 2 == 0 and len(self._objects):
            row = np.searchsorted(self._cdf, rng.random() * self._cdf[-1])
            return int(self._objects.frame[row]), to_cxcywh(self._objects.xyxy[row])[:2]
        example = self._examples[number := int(rng.integers(len(self._examples)))]
        if slot % 4 == 3 and len(example.detections):
            return number, to_cxcywh(example.detections[rng.integers(len(example.detections))])[:2]
        return number, rng.random(2) * example.grids.fine.shape[1::-1]

    def _crop(self, number: int, point: Array) -> list[Tensor]:
        """Cut along cells of the coarsest map, so that all the grids stay aligned."""
        grids, size = self._examples[number].grids, self._size
        rows, columns = grids.coarse.shape[:2]
        placement = self._rng.uniform(*self._params.placement, 2)
        corner = point * rows / len(grids.fine) - placement * size
        corner = corner.round().clip(0, ([columns, rows] - size).clip(0)).astype(int)
        crops, cells = [], [*corner.tolist(), *size.tolist()]
        for grid in self._grids[number]:
            x, y, width, height = (len(grid) // rows * cell for cell in cells)
            part = grid[y : y + height, x : x + width]
            if part.shape[:2] != (height, width):  # a small image; the padding has no weight
                part = F.pad(part, (0, 0, 0, width - part.shape[1], 0, height - len(part)))
            crops.append(part)
        return crops
