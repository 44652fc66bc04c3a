"""Image files as frames: stills, the pages of a TIFF, and animations."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import count, takewhile
from pathlib import Path
from typing import NamedTuple

import numpy as np
from PIL import ExifTags, Image

from exchange.boxes import Array
from exchange.words import counted
from isa_core.media.clip import Frame, Scale
from isa_core.media.image_files import BAD_FILE, JPEG_END, ImageFile, has_deep_colour, open_image
from isa_core.media.scaling import Levels, in_eight_bits, measure, top_bit_scale, with_scales
from isa_core.media.similarity import is_smaller_copy
from isa_core.progress import Progress


class ImageIndex(NamedTuple):
    frames: list[Frame]
    """They have no file and no scale yet, and a page only if the file has several."""
    levels: list[Levels | None]
    is_animation: bool
    unused: str  # what else the file holds
    damaged: bool


def index_image(path: Path, progress: Progress) -> ImageIndex:
    """Decodes every page. Of a damaged file, those that decode are used."""
    found: dict[int, tuple[Frame, Levels | None]] = {}
    extras, errors = set[int](), list[Exception]()
    with open_image(path) as file:
        try:
            for page in progress.track(takewhile(file.has, count()), f"Reading {path.name}", None):
                if file.is_extra(page):
                    extras.add(page)
                    continue
                try:
                    found[page] = _describe(file, page)
                except BAD_FILE as error:
                    if file.is_animation:  # whose later frames build on this one
                        raise
                    errors.append(error)
        except BAD_FILE as error:
            errors.append(error)
        if not found and extras and not errors:
            found = {(page := extras.pop()): _describe(file, page)}
        if not found:
            raise errors[0]
        extras |= _smaller_copies(file, {page: frame for page, (frame, _) in found.items()})
    pages, several = sorted(found.keys() - extras), len(found) + len(extras) + len(errors) > 1
    return ImageIndex(
        [found[page][0]._replace(page=page if several else None) for page in pages],
        [found[page][1] for page in pages],
        file.is_animation,
        counted(len(extras), "thumbnail or mask", "thumbnails or masks") if extras else file.unused,
        bool(errors),
    )


def read_image(path: Path, page: int | None = None, scale: Scale | None = None) -> Array:
    """(height, width, 3) 8-bit RGB, turned upright by its EXIF tag, and on white."""
    with open_image(path) as file:
        return _rgb(file, page or 0, scale)


def read_pages(path: Path, frames: Iterable[Frame]) -> Iterator[Array]:
    """As `read_image`, for frames of one file, which are best given in order."""
    with open_image(path) as file:
        for frame in frames:
            yield _rgb(file, frame.page or 0, frame.scale)


def is_plain(path: Path) -> bool:
    """Whether any program that reads it gets the image that `read_image` does."""
    try:
        with Image.open(path) as stored:
            if has_deep_colour(stored) or stored.mode not in ("RGB", "L"):
                return False
            if stored.format != "MPO" and getattr(stored, "is_animated", False):
                return False
            if stored.format == "JPEG" and not path.read_bytes().endswith(JPEG_END):
                stored.load()
            upright = stored.getexif().get(ExifTags.Base.Orientation, 1) == 1
            return upright and not stored.has_transparency_data
    except BAD_FILE:
        return False


def has_pages(path: Path) -> bool:
    with open_image(path) as file, suppress(*BAD_FILE):
        return file.has(1)
    return False


def format_4_scale(path: Path) -> Scale | None:
    """The scale that session format 4 gave this image, if it has more than 8 bits."""
    with open_image(path) as file:
        values = file.decode(0)
    if values.dtype == np.uint8:
        return None
    return top_bit_scale(values if values.ndim == 2 else np.array(2**16 - 1))


def animation_rate(path: Path) -> Fraction | None:
    """From the duration of its first frame."""
    with suppress(*BAD_FILE), Image.open(path) as stored:
        stored.load()  # WebP and AVIF give the duration only then
        return Fraction(1000 / stored.info["duration"]).limit_denominator(1001)
    return None


def _describe(file: ImageFile, page: int) -> tuple[Frame, Levels | None]:
    values = file.decode(page)
    return Frame(*values.shape[1::-1]), None if values.dtype == np.uint8 else measure(values)


def _rgb(file: ImageFile, page: int, scale: Scale | None) -> Array:
    values = file.decode(page, exact=scale is not None)
    return values if values.dtype == np.uint8 else in_eight_bits(values, scale)


def _smaller_copies(file: ImageFile, frames: dict[int, Frame]) -> set[int]:
    """Pages that repeat the last one that was kept, or the next. Not all writers mark them."""

    def pixels(page: int) -> Array:
        frame, levels = _describe(file, page)
        return _rgb(file, page, with_scales([frame], [levels])[0].scale)

    pages, copies, kept = list(frames), set[int](), list[int]()
    for place, page in enumerate(pages):
        near = [*kept[-1:], *pages[place + 1 : place + 2]]
        larger = (other for other in near if 1.5 * frames[page].width < frames[other].width)
        if any(is_smaller_copy(pixels(page), pixels(other)) for other in larger):
            copies.add(page)
        else:
            kept.append(page)
    return copies
