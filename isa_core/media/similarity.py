"""Whether images show the same thing, by the normalised cross-correlation of thumbnails."""

import numpy as np
from PIL import Image

from exchange.boxes import Array
from isa_core.media.clip import Clip

_PAIRS_SAMPLED = 16
_NEIGHBOUR_SIDE, _NEIGHBOUR_CORRELATION = 32, 0.6
_COPY_SIDE, _COPY_CORRELATION = 8, 0.95


def look_consecutive(clip: Clip) -> bool:
    """Whether neighbouring images resemble each other as the frames of a video do."""
    if len(clip) < 2:
        return False
    starts = set(np.linspace(0, len(clip) - 2, _PAIRS_SAMPLED).astype(int).tolist())
    images = clip.read(starts | {start + 1 for start in starts})
    descriptors = {position: _descriptor(image, _NEIGHBOUR_SIDE) for position, image in images}
    correlations = [descriptors[start] @ descriptors[start + 1] for start in starts]
    return bool(np.median(correlations) >= _NEIGHBOUR_CORRELATION)


def is_smaller_copy(image: Array, other: Array) -> bool:
    """As a thumbnail, a pyramid's level or a preview stream is."""
    smaller = image.shape[0] < other.shape[0] and image.shape[1] < other.shape[1]
    correlation = float(_descriptor(image, _COPY_SIDE) @ _descriptor(other, _COPY_SIDE))
    return smaller and correlation >= _COPY_CORRELATION


def _descriptor(image: Array, side: int) -> Array:
    small = Image.fromarray(image).convert("L").resize((side, side))
    values = np.asarray(small, np.float64).ravel()
    values -= values.mean()
    return values / max(float(np.linalg.norm(values)), 1e-9)
