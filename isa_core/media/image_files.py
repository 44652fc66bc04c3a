"""Decoding the pages of an image file, with whichever library knows its kind."""

import re
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import ExifTags, Image, ImageOps, UnidentifiedImageError

from exchange.boxes import Array
from exchange.errors import IsaError, first_line
from isa_core.media import jpeg
from isa_core.media.deep_images import by_ffmpeg, by_opencv, count_tiff_pages, exact_values
from isa_core.media.heif import Heif, is_heif

DAMAGE = (
    *(OSError, ValueError, SyntaxError, TypeError, LookupError, ArithmeticError, RuntimeError),
    *(EOFError, struct.error, Image.DecompressionBombError, av.FFmpegError, cv2.error),
)
"""What the decoders raise for a bad file."""

_ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")
_FFMPEG_SUFFIXES = (".dpx", ".exr", ".hdr")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PREVIEW_OR_MASK = 0b101
"""Of a TIFF page's NewSubfileType."""


class ImageFile:
    is_animation = False
    unused = ""
    """What else it holds that may be footage."""

    def __init__(self, path: Path) -> None:
        self.path = path

    def has(self, page: int) -> bool:
        return page == 0

    def is_extra(self, page: int) -> bool:
        """Whether the file marks the page as a thumbnail, a pyramid's level or a mask."""
        return False

    def decode(self, page: int, exact: bool = True) -> Array:
        """Upright. Either 8-bit RGB on white, or the stored values if they have more bits.

        Without `exact`, they are as Pillow gives them, which is what session format 4 used.
        """
        raise NotImplementedError

    def close(self) -> None:
        pass


@contextmanager
def open_image(path: Path) -> Iterator[ImageFile]:
    """A decoder's error within the block becomes one for users."""
    try:
        with closing(_open(path)) as file:
            yield file
    except DAMAGE as error:
        raise IsaError(
            f"{path}: cannot be read as an image ({first_line(error)}). "
            "Replace it with a good copy, or move it out of the folder."
        ) from error


def _open(path: Path) -> ImageFile:
    try:
        return _Pillow(path)
    except UnidentifiedImageError:
        if is_heif(path):
            return _HeifFile(path)
        if path.suffix.lower() in _FFMPEG_SUFFIXES:
            return _FFmpeg(path)
        with path.open("rb") as file:
            if file.read(4) in _TIFF_STARTS:
                return _OpenCvTiff(path)
        raise


class _Pillow(ImageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._image = Image.open(path)
        self.is_animation = self._image.format in _ANIMATIONS
        if self._image.format == "MPO":
            self.unused = "previews or further views"
        elif self._image.format == "TIFF" and not getattr(self._image, "is_animated", False):
            about = str(self._image.getexif().get(ExifTags.Base.ImageDescription))
            if (stack := re.match(r"ImageJ=.*\nimages=(\d{1,9})", about)) and int(stack[1]) > 1:
                # ImageJ lists only the first page of a stack of over 4 GB.
                self.unused = "all images but the first; save it from ImageJ as an image sequence"

    def has(self, page: int) -> bool:
        if page and not (self.is_animation or self._image.format == "TIFF"):
            return False  # a PSD's frames are its layers
        with suppress(EOFError):
            self._seek(page)
            return True
        return False

    def is_extra(self, page: int) -> bool:
        self._seek(page)
        if self._image.format == "TIFF":
            kind = self._image.getexif().get(ExifTags.Base.NewSubfileType, 0)
            return bool(kind & _PREVIEW_OR_MASK)
        return page == 0 and bool(self._image.info.get("default_image"))  # an APNG's stand-in

    def decode(self, page: int, exact: bool = True) -> Array:
        self._seek(page)
        if exact and (values := exact_values(self._image, self.path)) is not None:
            return values
        try:
            return _values(ImageOps.exif_transpose(self._image))
        except OSError:
            if self._image.format == "JPEG" and (whole := jpeg.completed(self.path)):
                return _values(ImageOps.exif_transpose(whole))
            raise

    def close(self) -> None:
        self._image.close()

    def _seek(self, page: int) -> None:
        if page or self._image.format != "PSD":  # which counts from 1
            self._image.seek(page)


class _HeifFile(ImageFile):
    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._heif = Heif(path)
        self.unused = "a video track" if self._heif.has_video else ""

    def has(self, page: int) -> bool:
        return page < len(self._heif.items)

    def decode(self, page: int, exact: bool = True) -> Array:
        return _values(self._heif.image(self._heif.items[page]))


class _OpenCvTiff(ImageFile):
    """64-bit floats, and colour in floats."""

    def __init__(self, path: Path) -> None:
        super().__init__(path)
        self._pages = count_tiff_pages(path)

    def has(self, page: int) -> bool:
        return page < self._pages

    def decode(self, page: int, exact: bool = True) -> Array:
        values = by_opencv(self.path, page)
        return _values(Image.fromarray(values)) if values.dtype == np.uint8 else values


class _FFmpeg(ImageFile):
    def decode(self, page: int, exact: bool = True) -> Array:
        return by_ffmpeg(self.path, self.path.suffix.lower()[1:])


def _values(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to white
        values = np.asarray(image)
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image.convert("RGB"))
