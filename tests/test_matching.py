"""Matching in crowded frames gives what trying every pair gives."""

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.geometry import iou
from isa_core.matching import assign, match
from isa_core.store.edits import ROUNDING, same, unmoved


def crowd(seed, count, field):
    rng = np.random.default_rng(seed)
    corner = rng.uniform(0, field, (count, 2))
    boxes = Boxes.of(
        np.c_[corner, corner + rng.uniform(4, 30, (count, 2))], rng.integers(0, 2, count)
    )
    shaken = boxes.moved(rng.uniform(-1.8, 1.8, (count, 4)))
    return boxes, shaken[rng.permutation(count)[: count - 20]]


@pytest.mark.parametrize("field", [(20, 20), (300, 300), (0, 5000), (5000, 5000)])
@pytest.mark.parametrize("min_iou", [0, 0.3, 0.7])
def test_matching_by_overlap(field, min_iou):
    a, b = crowd(1, 300, field)
    overlap = iou(a.xyxy, b.xyxy)
    gain = ((overlap >= min_iou) & (a.label[:, None] == b.label)) * (overlap + len(b))
    rows, columns = match(a, b, min_iou)
    assert len(set(rows)) == len(set(columns)) == len(rows) > 0
    assert gain[rows, columns].sum() == pytest.approx(gain[assign(gain)].sum(), abs=1e-6)


@pytest.mark.parametrize("field", [(2, 2), (300, 300), (5000, 0)])
def test_matching_by_corners(field):
    a, b = crowd(2, 300, field)
    close = np.abs(a.xyxy[:, None] - b.xyxy).max(axis=2) <= ROUNDING
    gain = close * (2.0 + (a.label[:, None] == b.label))
    assert gain[unmoved(a, b)].sum() == gain[assign(gain)].sum() > 0


def test_the_order_of_boxes_is_no_difference_and_their_pairing_is():
    a, _ = crowd(3, 300, (300, 300))
    assert same(a, a[np.arange(300)[::-1]].moved(np.full(4, 1.0)))
    assert not same(a, a.but(xyxy=np.c_[a.xyxy[:, :1], a.xyxy[::-1, 1:]]))
    assert not len(match(a, a.moved(np.full(4, 1000)), 0.5)[0])
