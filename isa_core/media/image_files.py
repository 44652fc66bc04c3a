"""Decoding the pages of an image file, with whichever library knows its format.

Pillow is the default. OpenCV or FFmpeg read what it would cut to 8 bits, misread or refuse.
"""

import io
import re
import struct
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, ImageOps, TiffImagePlugin, UnidentifiedImageError
from PIL.ExifTags import Base as Tag

from exchange.boxes import Array
from exchange.errors import IsaError, first_line
from isa_core.media.heif import Heif, is_heif
from isa_core.media.streams import deep_values

BAD_FILE = (
    *(OSError, ValueError, SyntaxError, TypeError, LookupError, ArithmeticError, RuntimeError),
    *(EOFError, struct.error, Image.DecompressionBombError, av.FFmpegError, cv2.error),
)
JPEG_END = b"\xff\xd9"

_ANIMATIONS = ("GIF", "PNG", "WEBP", "AVIF")
_FFMPEG_SUFFIXES = (".dpx", ".exr", ".hdr")
_TIFF_STARTS = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_PREVIEW_OR_MASK, _SEPARATE_PLANES, _UNSIGNED, _WHITE_IS_ZERO = 0b101, 2, 1, 0
"""Of TIFF's NewSubfileType, PlanarConfiguration, SampleFormat and PhotometricInterpretation."""
_JPEG_BLOCK_ROWS = 18
"""One row of blocks, and the lines that their colours are blended into."""
_JPEG_MAX_LOST = 0.15
"""Of the pixels. It matters only in an image so small that a row of blocks is more."""

# OpenCV prints a line for each TIFF tag that it does not know.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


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

        Without `exact`, values are as Pillow gives them, which is what session format 4 used.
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
    except BAD_FILE as error:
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
            about = str(self._image.getexif().get(Tag.ImageDescription))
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
            kind = self._image.getexif().get(Tag.NewSubfileType, 0)
            return bool(kind & _PREVIEW_OR_MASK)
        return page == 0 and bool(self._image.info.get("default_image"))  # an APNG's fallback

    def decode(self, page: int, exact: bool = True) -> Array:
        self._seek(page)
        if exact and (values := _exact_values(self._image, self.path)) is not None:
            return values
        try:
            return _values(ImageOps.exif_transpose(self._image))
        except OSError:
            if self._image.format == "JPEG" and (whole := _completed_jpeg(self.path)):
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
        self._pages = _count_tiff_pages(path)

    def has(self, page: int) -> bool:
        return page < self._pages

    def decode(self, page: int, exact: bool = True) -> Array:
        values = _read_with_opencv(self.path, page)
        return _values(Image.fromarray(values)) if values.dtype == np.uint8 else values


class _FFmpeg(ImageFile):
    def decode(self, page: int, exact: bool = True) -> Array:
        return _read_with_ffmpeg(self.path, self.path.suffix.lower()[1:])


def _values(image: Image.Image) -> Array:
    if image.mode.startswith(("I", "F")):  # `convert` would clip these to white
        values = np.asarray(image)
        return values.astype(values.dtype.newbyteorder("="), copy=False)
    if image.has_transparency_data:
        white = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(white, image.convert("RGBA"))
    return np.array(image.convert("RGB"))


def _completed_jpeg(path: Path) -> Image.Image | None:
    """For one that lacks its last bytes. None if it lost more than part of its last block row."""
    content, filler = path.read_bytes(), bytes(range(1, 255))
    image, filled = (Image.open(io.BytesIO(content + end + JPEG_END)) for end in (b"", filler))
    pixels = np.asarray(image.convert("RGB"))
    # The first lost blocks depend on what follows the cut. libjpeg leaves the rest mid-grey.
    lost = (pixels != np.asarray(filled.convert("RGB"))).any(axis=2)
    has_grey_end = (pixels[-1] == 128).all()
    if has_grey_end or lost[:-_JPEG_BLOCK_ROWS].any() or lost.mean() > _JPEG_MAX_LOST:
        return None
    return image


def has_deep_colour(image: Image.Image) -> bool:
    """Pillow opens these as 8-bit. A PNG or a PPM must not be loaded yet."""
    if image.mode not in ("RGB", "RGBA"):
        return False
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return max(image.tag_v2.get(Tag.BitsPerSample, (8,))) > 8
    if image.format not in ("PPM", "PNG") or not (tiles := getattr(image, "tile", None)):
        return False
    if image.format == "PPM":
        return isinstance(tiles[0].args, tuple) and tiles[0].args[-1] > 255
    return ";16" in tiles[0].args and not getattr(image, "is_animated", False)


def _exact_values(image: Image.Image, path: Path) -> Array | None:
    """Of the page that `image` is at, upright. None where Pillow's own are right."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return _of_tiff(image, path)
    if not has_deep_colour(image):
        return None
    exif = Image.Image.getexif(image)  # the PNG plugin's own would decode the image
    return _oriented(_read_with_opencv(path, 0), exif.get(Tag.Orientation))


def _count_tiff_pages(path: Path) -> int:
    """Of one that Pillow does not open, such as one of 64-bit floats."""
    with path.open("rb") as file:
        header = file.read(16)
        tags = TiffImagePlugin.ImageFileDirectory_v2(header if b"+" in header[:4] else header[:8])
        file.seek(tags.next)
        tags.load(file)
    if Tag.ImageWidth not in tags:
        raise ValueError("it is truncated")
    pages = cv2.imcount(str(path), cv2.IMREAD_UNCHANGED)
    is_grey = tags.get(Tag.SamplesPerPixel, 1) == 1
    in_planes = tags.get(Tag.PlanarConfiguration) == _SEPARATE_PLANES
    if not pages or not (is_grey or (tags.get(Tag.SamplesPerPixel) in (3, 4) and not in_planes)):
        raise _unknown_layout(path)
    return pages


def _read_with_opencv(path: Path, page: int) -> Array:
    """OpenCV applies the orientation tag of a TIFF, and of no other format."""
    found, images = cv2.imreadmulti(str(path), page, 1, flags=cv2.IMREAD_UNCHANGED)
    if not found:
        raise ValueError("it is truncated or damaged")
    values = np.asarray(images[0])
    return values[..., [2, 1, 0, 3][: values.shape[2]]] if values.ndim == 3 else values


def _read_with_ffmpeg(path: Path, codec: str) -> Array:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    (frame,) = decoder.decode(av.Packet(path.read_bytes()))
    return frame.to_ndarray(format="rgb24") if (deep := deep_values(frame)) is None else deep


def _of_tiff(image: TiffImagePlugin.TiffImageFile, path: Path) -> Array | None:
    tags, page = image.tag_v2, image.tell()
    if has_deep_colour(image):
        if tags.get(Tag.PlanarConfiguration) != _SEPARATE_PLANES:
            return _read_with_opencv(path, page)[..., : len(image.mode)]  # band 4 may be infrared
        if page:  # OpenCV mixes up planes, and FFmpeg sees only the first page
            raise _unknown_layout(path)
        return _oriented(_read_with_ffmpeg(path, "tiff"), tags.get(Tag.Orientation))
    if image.mode in ("I", "F") and tags.prefix == b"MM" and image.info["compression"] != "raw":
        return _read_with_opencv(path, page)  # Pillow swaps their bytes twice
    if image.mode == "I" and tags.get(Tag.SampleFormat, (_UNSIGNED,))[0] == _UNSIGNED:
        return np.asarray(image).view(np.uint32)
    if image.mode == "I;16" and tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return ~np.asarray(image)
    return None


def _oriented(values: Array, orientation: int | None) -> Array:
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return values[:: -1 if down else 1, :: -1 if across else 1]


def _unknown_layout(path: Path) -> IsaError:
    return IsaError(
        f"{path}: isa does not read a TIFF with these bands or this number type. Save it as grey "
        "or as interleaved RGB, in 8 or 16 bits."
    )
