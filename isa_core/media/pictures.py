"""Folders of still pictures."""

import re
from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import ExifTags, Image, ImageOps

from exchange.boxes import Array
from exchange.errors import IsaError

_THUMBNAIL = (32, 32)
_PAIRS_SAMPLED = 16
_MIN_CORRELATION = 0.6


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts `frame2` before `frame10`."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name


def read_picture(path: Path) -> Array:
    """(height, width, 3) 8-bit RGB, turned upright by its EXIF tag."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith("I;16"):  # `convert` would clip these to white
            image = Image.fromarray((np.asarray(image) >> 8).astype(np.uint8))
        return np.array(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise IsaError(
            f"{path}: cannot be read as a picture ({error}). "
            "Replace it with a good copy, or move it out of the folder."
        ) from error


def is_upright(path: Path) -> bool:
    with Image.open(path) as stored:
        return stored.getexif().get(ExifTags.Base.Orientation, 1) == 1


def look_consecutive(paths: Sequence[Path]) -> bool:
    """Whether neighbouring pictures resemble each other as the frames of a video do."""
    if len(paths) < 2:
        return False
    starts = np.unique(np.linspace(0, len(paths) - 2, _PAIRS_SAMPLED).astype(int))
    correlations = [_outline(paths[start]) @ _outline(paths[start + 1]) for start in starts]
    return bool(np.median(correlations) >= _MIN_CORRELATION)


def _outline(path: Path) -> Array:
    small = Image.fromarray(read_picture(path)).convert("L").resize(_THUMBNAIL)
    values = np.asarray(small, np.float64).ravel()
    values -= values.mean()
    return values / max(float(np.linalg.norm(values)), 1e-9)
