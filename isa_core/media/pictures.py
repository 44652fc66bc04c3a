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
    """(height, width, 3) 8-bit RGB, turned upright by its EXIF tag, and on white."""
    try:
        with Image.open(path) as stored:
            image = ImageOps.exif_transpose(stored)
        if image.mode.startswith(("I", "F")):  # `convert` would clip these to white
            image = Image.fromarray(_in_eight_bits(np.asarray(image)))
        elif image.has_transparency_data:
            white = Image.new("RGBA", image.size, "white")
            image = Image.alpha_composite(white, image.convert("RGBA"))
        return np.array(image.convert("RGB"))
    except (OSError, ValueError, SyntaxError, Image.DecompressionBombError) as error:
        raise IsaError(
            f"{path}: cannot be read as a picture ({error}). "
            "Replace it with a good copy, or move it out of the folder."
        ) from error


def is_plain(path: Path) -> bool:
    """Whether any program that reads it gets the picture that `read_picture` does."""
    with Image.open(path) as stored:
        upright = stored.getexif().get(ExifTags.Base.Orientation, 1) == 1
        return upright and stored.mode in ("RGB", "L") and not stored.has_transparency_data


def _in_eight_bits(values: Array) -> Array:
    """By the bits that are in use: cameras store 10 to 14 of them in 16."""
    values = np.nan_to_num(values.astype(np.float32), posinf=0).clip(0)
    is_share = values.max() <= 1
    scale = 255 if is_share else 2.0 ** min(0, 8 - int(values.max()).bit_length())
    return (values * scale).astype(np.uint8)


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
