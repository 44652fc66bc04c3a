import math
from itertools import product

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from exchange.boxes import Boxes
from isa_core import IsaError, Progress
from isa_core.detection.detector import STRIDES, DetectorOutput, RawDetections
from isa_core.detection.resolution import Resolution
from isa_core.detection.scan import Scanner, learn_projection
from isa_core.detection.tiling import join_maps
from isa_core.matching import match
from isa_core.media.sources import index_clips
from isa_core.settings import make_settings

sides = st.integers(16, 8000)
resolutions = st.builds(
    Resolution,
    st.integers(64, 2000),
    st.integers(1, 8),
    st.sampled_from([None, (640, 640), (320, 320), (1344, 800)]),
)


@given(resolutions, st.tuples(sides, sides))
def test_tiles_cover_the_image_and_their_maps_join_into_its_own(resolution, frame):
    (width, height), windows = resolution.working(frame), resolution.windows(frame)
    assert max(map(len, windows)) <= resolution.tiles
    tiles = list(product(*windows))
    assert len({(x.stop - x.start, y.stop - y.start) for x, y in tiles}) == 1
    whole = torch.arange(width * height // 32**2).view(height // 32, width // 32, 1)
    cut = [whole[y.start // 32 : y.stop // 32, x.start // 32 : x.stop // 32] for x, y in tiles]
    assert torch.equal(join_maps(cut, windows, 32), whole)


def test_tiles_never_enlarge_a_frame():
    assert Resolution(1344, 4).working((3840, 2160)) == (3840, 2176)
    assert Resolution(1344, 4).working((1280, 720)) == Resolution(1344).working((1280, 720))
    assert math.prod(map(len, Resolution(1344, 4).windows((1280, 720)))) == 1


class Blots:
    """Finds white blots of at least 8 pixels a side."""

    labels, fixed_size = ("blot",), None

    def digest(self):
        return b"blots"

    def forward(self, images):
        found = []
        for image in images:
            stats = cv2.connectedComponentsWithStats((image[..., 0] > 128).astype(np.uint8))[2][1:]
            x, y, width, height = stats[stats[:, 2:4].min(axis=1) >= 8, :4].T
            xyxy = np.column_stack([x, y, x + width, y + height]) / np.tile(image.shape[1::-1], 2)
            found.append(RawDetections(xyxy, np.full((len(xyxy), 1), 0.99)))
        pixels = torch.from_numpy(images).permute(0, 3, 1, 2).float()
        return DetectorOutput(found, [torch.nn.functional.avg_pool2d(pixels, s) for s in STRIDES])


@pytest.mark.parametrize(("tiles", "finds_small"), [(1, False), (4, True)])
def test_in_4k_each_object_is_found_once_and_in_source_pixels(tmp_path, tiles, finds_small):
    small = [(x, y, x + 14, y + 16) for x in range(5, 3800, 97) for y in (30, 1072, 2100)]
    large = [(700, 200, 3100, 900), (1700, 1300, 2100, 1700)]
    image = np.zeros((2160, 3840, 3), np.uint8)
    for x1, y1, x2, y2 in small + large:
        image[y1:y2, x1:x2] = 255
    Image.fromarray(image).save(tmp_path / "a.bmp")
    (clip,), resolution = index_clips([tmp_path], None, Progress()), Resolution(1344, tiles)
    projection = learn_projection([clip], Blots(), resolution, Progress())
    (scan,) = Scanner(Blots(), projection, resolution, torch.device("cpu")).scan(clip, [0])
    truth = Boxes.of(small * finds_small + large)
    assert len(scan.xyxy) == len(match(Boxes.of(scan.xyxy), truth, 0.85)[0]) == len(truth)
    assert scan.maps[0].shape[1] == resolution.working((3840, 2160))[0] // 8


def test_the_whole_detector_cannot_be_trained_on_tiles():
    with pytest.raises(IsaError, match="raise `max_side` instead"):
        make_settings({"tiles": 2, "train": "full"})
