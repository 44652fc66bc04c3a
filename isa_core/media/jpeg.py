"""A JPEG that lacks its last few bytes, as cameras and scrapers leave them."""

import io
from pathlib import Path

import numpy as np
from PIL import Image

END = b"\xff\xd9"

_FILLER = bytes(range(1, 255))
_BLOCK_ROWS = 18
"""One row of blocks, and the lines that their colours are blended into."""
_MOST_LOST = 0.15
"""Of the pixels. It matters only in an image so small that a row of blocks is more."""


def completed(path: Path) -> Image.Image | None:
    """None if more is lost than a part of the last row of blocks."""
    content = path.read_bytes()
    image, filled = (Image.open(io.BytesIO(content + end)) for end in (END, _FILLER + END))
    pixels = np.asarray(image.convert("RGB"))
    # The first lost blocks depend on what follows the cut. libjpeg leaves the rest mid-grey.
    lost = (pixels != np.asarray(filled.convert("RGB"))).any(axis=2)
    has_grey_end = (pixels[-1] == 128).all()
    if has_grey_end or lost[:-_BLOCK_ROWS].any() or lost.mean() > _MOST_LOST:
        return None
    return image
