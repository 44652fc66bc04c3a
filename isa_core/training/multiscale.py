"""Heads at several strides, for objects of any size. Two or three see each, and they vote."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np
import torch
from torch.nn import functional as F

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import iou, largest_iou, neighbourhoods, nms

LEVELS = (8, 16, 32, 64, 128)
"""Strides, in pixels of the working size."""
FINEST = LEVELS[0]

_FEWEST_CELLS, _MOST_CELLS = 2.5, 16
"""Along an object's longer side, for a head to have its full say on it."""
_SAME_OBJECT = 0.4
_STRETCH = 1.2


def coarsened(scan: FrameFeatures, level: int) -> FrameFeatures:
    """With its finer maps averaged down to that stride."""
    size = [-(-side * FINEST // level) for side in scan.maps[0].shape[:2]]
    return replace(scan, maps=[m if len(m) <= size[0] else _pooled(m, size) for m in scan.maps])


def stretched(scan: FrameFeatures, rng: np.random.Generator) -> FrameFeatures:
    """With rows and columns of its maps repeated or left out, as if its objects had other sizes."""
    coarse = scan.maps[-1].shape[:2]
    wanted = (coarse * _STRETCH ** rng.uniform(-1, 1, 2)).round()

    def resampled(grid: Array) -> Array:
        counts = (wanted * len(grid) / coarse[0]).astype(int)
        pairs = zip(counts, grid.shape, strict=False)
        return grid[np.ix_(*((2 * np.arange(new) + 1) * old // (2 * new) for new, old in pairs))]

    return replace(scan, maps=list(map(resampled, scan.maps)))


def sides(scan: FrameFeatures, boxes: Boxes) -> Array:
    """(n,) the longer side of each box, in pixels of the working size."""
    cells = boxes.xyxy * scan.cells_per_pixel(scan.maps[0])
    return FINEST * (cells[:, 2:] - cells[:, :2]).max(axis=1)


def visible(scan: FrameFeatures, boxes: Boxes, level: int) -> Boxes:
    """To a coarse head, what is smaller than one of its cells is background."""
    return boxes if level == FINEST else boxes[boxes.ignore | (sides(scan, boxes) >= level)]


def levels_for(lengths: Array) -> set[int]:
    """Those that suit objects with these longer sides, and always at least two."""
    if not len(lengths):
        return set(LEVELS[:2])
    shares = _shares(lengths, LEVELS)
    busiest = np.argsort(-shares.sum(axis=0), kind="stable")[:2]
    return {LEVELS[n] for n in (*busiest, *np.flatnonzero(shares.max(axis=0) >= 0.3))}


def merge(scan: FrameFeatures, found: Mapping[int, Boxes]) -> Boxes:
    """One box for each object. Its score is the mean of the heads that suit its size."""
    levels = sorted(found)
    boxes = Boxes.concat(found[level] for level in levels)
    if not len(boxes):
        return boxes
    head = np.repeat(np.arange(len(levels)), [len(found[level]) for level in levels])
    say = _shares(sides(scan, boxes), levels)[np.arange(len(boxes)), head]
    boxes = boxes.but(score=boxes.score * say)
    best = boxes[nms(boxes, _SAME_OBJECT)]
    closest = largest_iou(boxes.xyxy, best.xyxy, (boxes.label, best.label))
    score, corners = np.zeros(len(best)), np.zeros((len(best), 4))
    for rows, near in neighbourhoods(best.xyxy, boxes.xyxy):
        overlap = iou(best.xyxy[rows], boxes.xyxy[near])
        overlap *= best.label[rows, None] == boxes.label[near]
        votes = boxes.score[near] * (overlap == closest[near]) * (overlap > _SAME_OBJECT)
        score[rows] = sum((votes * (head[near] == n)).max(axis=1) for n in range(len(levels)))
        corners[rows] = votes**2 @ boxes.xyxy[near] / (votes**2).sum(axis=1, keepdims=True)
    return best.but(xyxy=corners, score=np.minimum(score, 1))


def _shares(lengths: Array, levels: Sequence[int]) -> Array:
    """(n, levels) each head's share of the say. It fades within half an octave of its range."""
    cells = lengths[:, None].clip(1e-3) / levels
    enough, few_enough = (
        1 + 2 * np.log2(cells / _FEWEST_CELLS),
        1 - 2 * np.log2(cells / _MOST_CELLS),
    )
    enough[:, 0] = few_enough[:, -1] = 1
    fit = np.minimum(enough, few_enough).clip(1e-3, 1)
    return fit / fit.sum(axis=1, keepdims=True)


def _pooled(grid: Array, size: list[int]) -> Array:
    pooled = F.adaptive_avg_pool2d(torch.from_numpy(grid).permute(2, 0, 1)[None].float(), size)  # type: ignore[arg-type]
    return pooled[0].permute(1, 2, 0).half().contiguous().numpy()
