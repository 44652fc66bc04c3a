"""The stored values of images that Pillow would cut to 8 bits, misread or refuse."""

from pathlib import Path

import av
import cv2
import numpy as np
from PIL import Image, TiffImagePlugin
from PIL.ExifTags import Base as Tag

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.media.streams import deep_values

_SEPARATE_PLANES, _UNSIGNED, _WHITE_IS_ZERO = 2, 1, 0
"""Of TIFF's PlanarConfiguration, SampleFormat and PhotometricInterpretation."""

# OpenCV prints a line for each TIFF tag that it does not know.
cv2.utils.logging.setLogLevel(cv2.utils.logging.LOG_LEVEL_SILENT)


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


def exact_values(image: Image.Image, path: Path) -> Array | None:
    """Of the page that `image` is at, upright. None where Pillow's own are right."""
    if isinstance(image, TiffImagePlugin.TiffImageFile):
        return _of_tiff(image, path)
    if not has_deep_colour(image):
        return None
    exif = Image.Image.getexif(image)  # the PNG plugin's own would decode the image
    return _turned(by_opencv(path, 0), exif.get(Tag.Orientation))


def count_tiff_pages(path: Path) -> int:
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


def by_opencv(path: Path, page: int) -> Array:
    """It turns a TIFF upright, and no other kind."""
    found, images = cv2.imreadmulti(str(path), page, 1, flags=cv2.IMREAD_UNCHANGED)
    if not found:
        raise ValueError("it is truncated or damaged")
    values = np.asarray(images[0])
    return values[..., [2, 1, 0, 3][: values.shape[2]]] if values.ndim == 3 else values


def by_ffmpeg(path: Path, codec: str) -> Array:
    decoder = av.CodecContext.create(codec, "r")
    assert isinstance(decoder, av.VideoCodecContext)
    (frame,) = decoder.decode(av.Packet(path.read_bytes()))
    return frame.to_ndarray(format="rgb24") if (deep := deep_values(frame)) is None else deep


def _of_tiff(image: TiffImagePlugin.TiffImageFile, path: Path) -> Array | None:
    tags, page = image.tag_v2, image.tell()
    if has_deep_colour(image):
        if tags.get(Tag.PlanarConfiguration) != _SEPARATE_PLANES:
            return by_opencv(path, page)[..., : len(image.mode)]  # a fourth band may be infrared
        if page:  # OpenCV jumbles planes, and FFmpeg sees only the first page
            raise _unknown_layout(path)
        return _turned(by_ffmpeg(path, "tiff"), tags.get(Tag.Orientation))
    if image.mode in ("I", "F") and tags.prefix == b"MM" and image.info["compression"] != "raw":
        return by_opencv(path, page)  # Pillow swaps their bytes twice
    if image.mode == "I" and tags.get(Tag.SampleFormat, (_UNSIGNED,))[0] == _UNSIGNED:
        return np.asarray(image).view(np.uint32)
    if image.mode == "I;16" and tags.get(Tag.PhotometricInterpretation) == _WHITE_IS_ZERO:
        return ~np.asarray(image)
    return None


def _turned(values: Array, orientation: int | None) -> Array:
    values = values.swapaxes(0, 1) if orientation in (5, 6, 7, 8) else values
    down, across = orientation in (3, 4, 7, 8), orientation in (2, 3, 6, 7)
    return values[:: -1 if down else 1, :: -1 if across else 1]


def _unknown_layout(path: Path) -> IsaError:
    return IsaError(
        f"{path}: isa does not read a TIFF with these bands or this number type. Save it as grey "
        "or as interleaved RGB, in 8 or 16 bits."
    )
