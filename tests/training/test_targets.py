"""The head's training targets, and the sampler that crops them."""

import numpy as np
import pytest
import torch

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.training.params import SamplerParams, TargetParams
from isa_core.training.targets import Grids, Sampler, make_example

CPU = torch.device("cpu")


def frame(width=640, height=480, detections=()):
    """Each cell of each map holds the pixel (x, y) of its own top left corner."""
    maps = [np.dstack(np.mgrid[:height:s, :width:s][::-1]).astype(np.float32) for s in (8, 16, 32)]
    return FrameFeatures(
        np.reshape(detections, (-1, 4)), None, maps, None, None, 0, (width, height)
    )


def around(x, y, width, height):
    """A box in pixels, centred on the cell (x, y) and so many cells in size."""
    return 8 * np.array([x - width / 2, y - height / 2, x + width / 2, y + height / 2]) + 4


def crops(examples, batches=1, seed=0, **params):
    sampler = Sampler(examples, np.random.default_rng(seed), CPU, SamplerParams(**params))
    drawn = zip(*(sampler.batch()[0] for _ in range(batches)), strict=True)
    return Grids(*(torch.cat(parts).numpy() for parts in drawn))


@pytest.mark.parametrize(("params", "sigma"), [(TargetParams(), 2), (TargetParams(sigma=0.25), 3)])
def test_heat_is_a_gaussian_in_the_plane_of_the_class(params, sigma):
    heat = make_example(frame(), Boxes.of(around(30, 20, 24, 12), label=1), 2, params).grids.heat
    y, x = np.indices((60, 80))
    expected = np.exp(-0.5 * (((x - 30) / (2 * sigma)) ** 2 + ((y - 20) / sigma) ** 2))
    assert np.allclose(heat[..., 1], expected, atol=1e-6) and not heat[..., 0].any()


def test_a_tiny_object_between_cells_has_full_heat_and_weight():
    grids = make_example(frame(), Boxes.of([79, 79, 81, 81]), 1).grids
    assert grids.heat.max() == 1 and grids.box_weight.sum() == pytest.approx(1)


def test_overlapping_objects_take_the_maximum_heat():
    boxes = Boxes.of([around(30, 20, 12, 12), around(33, 20, 12, 12)])
    both, *each = (make_example(frame(), b, 1).grids.heat for b in (boxes, boxes[:1], boxes[1:]))
    assert np.array_equal(both, np.maximum(*each))


def test_an_ignore_region_has_no_loss_except_on_an_object_in_it():
    boxes = Boxes.of([[80, 80, 320, 240], around(20, 20, 6, 6)], ignore=[True, False])
    example = make_example(frame(), boxes, 1)
    expected = np.ones((60, 80, 1), bool)
    expected[10:30, 10:40] = example.grids.heat[10:30, 10:40] > 0.1
    assert np.array_equal(example.grids.heat_weight, expected) and expected[20, 20]
    assert len(example.objects) == 1 and example.grids.box_weight.sum() == pytest.approx(1)


def test_offsets_lead_to_the_corners_and_the_smaller_object_wins_a_tie():
    boxes = Boxes.of([around(30, 20, 6, 6), around(30, 20, 30, 30), [403, 301, 490, 377]])
    grids = make_example(frame(), boxes, 1).grids
    y, x = np.nonzero(grids.box_weight[..., 0])
    corners = 8 * (grids.offsets[y, x] + np.c_[x, y, x, y] + 0.5)
    assert np.allclose(np.unique(corners.round(2), axis=0), np.unique(boxes.xyxy, axis=0))
    assert grids.offsets[20, 30].tolist() == [-3, -3, 3, 3]


def test_an_objects_box_weights_sum_to_its_weight_whatever_its_size_and_score():
    boxes = Boxes.of([around(15, 20, 4, 4), around(60, 30, 30, 30)], score=0.1, weight=[1, 0.4])
    weight = make_example(frame(), boxes, 1).grids.box_weight
    assert [weight[:, :30].sum(), weight[:, 30:].sum()] == pytest.approx([1, 0.4])


def test_a_frame_without_objects_is_background_and_can_be_sampled():
    batch = crops([make_example(frame(), Boxes.of(), 2)])
    assert batch.heat.shape == (8, 28, 28, 2) and batch.heat_weight.all()
    assert not batch.heat.any() and not batch.box_weight.any()


def test_the_maps_and_targets_of_a_crop_are_aligned():
    example = make_example(frame(), Boxes.of([around(3, 3, 6, 6), around(70, 50, 9, 9)]), 1)
    batch = crops([example], 4)
    assert np.array_equal(batch.fine[:, ::2, ::2], batch.middle)
    assert np.array_equal(batch.fine[:, ::4, ::4], batch.coarse)
    x, y = np.moveaxis(batch.fine, -1, 0).astype(int) // 8
    for cropped, whole in zip(batch[3:], example.grids[3:], strict=True):
        assert np.array_equal(cropped, whole[y, x])


def test_a_small_image_is_padded_with_cells_that_have_no_weight():
    examples = [make_example(own, Boxes.of(), 1) for own in (frame(), frame(96, 64))]
    assert set(crops(examples, 4).heat_weight.sum(axis=(1, 2, 3))) == {28 * 28, 12 * 8}


def test_half_the_crops_are_on_objects_and_a_quarter_on_detections():
    seen = frame(detections=around(70, 50, 4, 4))
    batch = crops([make_example(seen, Boxes.of(around(10, 10, 4, 4)), 1)], 4)
    assert (batch.heat[::2].max(axis=(1, 2, 3)) == 1).all()
    assert (batch.fine[3::4] == [560, 400]).all(axis=-1).any(axis=(1, 2)).all()


@pytest.mark.parametrize(("exponent", "share"), [(-0.5, 1 / 5), (-1, 1 / 2), (0, 1 / 17)])
def test_a_rare_class_is_oversampled(exponent, share):
    boxes = (Boxes.of(around(4, 4, 4, 4), label) for label in [0] * 16 + [1])
    examples = [make_example(frame(64, 64), own, 2) for own in boxes]
    on_objects = crops(examples, batch=1000, class_exponent=exponent).heat[::2]
    assert on_objects[..., 1].any(axis=(1, 2)).mean() == pytest.approx(share, rel=0.3)


def test_the_seed_alone_decides_the_crops():
    examples = [make_example(frame(), Boxes.of(around(40, 30, 8, 8)), 1)]
    first, again, other = (crops(examples, 2, seed).fine for seed in (0, 0, 1))
    assert np.array_equal(first, again) and not np.array_equal(first, other)
