"""Similarity In Union and region IoU (Le et al., equation 2), which compare heat maps."""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes


def region_scores(labels: Sequence[Boxes], truth: Sequence[Boxes]) -> tuple[float, float]:
    """SIU and region IoU for one class's boxes, with the sums pooled over the frames.

    A heat map is the boxes' scores, summed and clipped to 1. Ignore regions are left out,
    except where a true box lies over them.
    """
    frames = (_sums(ours, true) for ours, true in zip(labels, truth, strict=True))
    difference, shared, union = sum(frames, np.zeros(3))
    return (float(1 - difference / union), float(shared / union)) if union else (1.0, 1.0)


def _sums(labels: Boxes, truth: Boxes) -> Array:
    """Heat is constant between box edges, so a grid along those edges gives exact areas."""
    corners = np.vstack([labels.xyxy, truth.xyxy])
    if not len(corners):
        return np.zeros(3)
    xs, ys = np.unique(corners[:, 0::2]), np.unique(corners[:, 1::2])

    def heat(boxes: Boxes) -> Array:
        grid = np.zeros((len(ys) - 1, len(xs) - 1))
        across, down = (
            np.searchsorted(xs, boxes.xyxy[:, 0::2]),
            np.searchsorted(ys, boxes.xyxy[:, 1::2]),
        )
        for (left, right), (top, bottom), score in zip(across, down, boxes.score, strict=True):
            grid[top:bottom, left:right] += score
        return grid.clip(0, 1)

    ours, true = heat(labels), heat(truth.objects.but(score=1))
    counted = (true > 0) | (heat(truth[truth.ignore].but(score=1)) == 0)
    areas = np.outer(np.diff(ys), np.diff(xs)) * counted
    parts = np.abs(ours - true), (ours > 0) & (true > 0), (ours > 0) | (true > 0)
    return np.array([(part * areas).sum() for part in parts])
