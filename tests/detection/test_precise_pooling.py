import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.ndimage import map_coordinates

from isa_core.detection.detectors.faster_rcnn import PyramidPooling, precise_pool

FEATURES = torch.randn(2, 2, 6, 7, dtype=torch.float64, generator=torch.Generator().manual_seed(0))


def integrated(grid, box, bins, points=150):
    """The midpoint rule over SciPy's own bilinear interpolation."""
    x, y = (np.linspace(a, b, 2 * bins * points + 1)[1::2] - 0.5 for a, b in (box[::2], box[1::2]))
    values = map_coordinates(grid, np.meshgrid(y, x, indexing="ij"), order=1, mode="grid-constant")
    return values.reshape(bins, points, bins, points).mean(axis=(1, 3))


@given(
    st.floats(-2, 7), st.floats(-2, 6), st.floats(0.05, 8), st.floats(0.05, 8), st.integers(0, 1)
)
def test_it_is_the_integral_of_the_interpolated_map(x, y, width, height, image):
    box = [x, y, x + width, y + height]
    pooled = precise_pool(FEATURES, torch.tensor([image]), FEATURES.new_tensor([box]), 2)
    assert pooled[0, 1].numpy() == pytest.approx(integrated(FEATURES[image, 1], box, 2), abs=1e-3)


def test_its_gradients_are_right_for_features_and_for_corners():
    boxes = FEATURES.new_tensor([[0.7, 1.2, 5.3, 4.1], [-1.2, 3.3, 2.9, 7.4], [3.1, 2.2, 3.4, 2.8]])
    assert torch.autograd.gradcheck(
        lambda features, xyxy: precise_pool(features, torch.tensor([0, 1, 1]), xyxy, 3),
        (FEATURES.clone().requires_grad_(), boxes.requires_grad_()),
    )


def test_a_small_box_in_the_corner_of_a_large_map_keeps_its_digits():
    pooled = precise_pool(
        torch.full((1, 1, 300, 400), 1000.3),
        torch.tensor([0]),
        torch.tensor([[397.0, 297, 398, 298]]),
        7,
    )
    assert pooled.numpy() == pytest.approx(1000.3, abs=1e-3)


def test_each_box_is_pooled_from_the_level_for_its_size():
    pyramid = {str(n): torch.full((2, 1, 256 >> n, 256 >> n), float(n)) for n in range(4)}
    for grid in pyramid.values():
        grid[1] += 10
    boxes = torch.tensor([[64.0, 64, 64 + side, 64 + side] for side in (20, 120, 230, 800)])
    pooled = PyramidPooling(7)(pyramid, [boxes[:3], boxes[1:]], None)
    assert pooled.mean((1, 2, 3)).tolist() == pytest.approx([0, 1, 2, 11, 12, 13])
