"""An MP4 with the boxes drawn on it, in the colours and the aspect ratio of its source."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
import cv2
import numpy as np
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc, VideoReformatter
from PIL import Image, ImageOps

from exchange.boxes import Array
from exchange.document import Document, ImageLabels
from exchange.files import replacing
from exchange.formats.shapes import shapes_of
from isa_core.api.views import numbered_colour
from isa_core.media.clip import Clip
from isa_core.media.streams import decode, open_stream
from isa_core.progress import Progress

_Rgb = tuple[float, ...]
_SLIDESHOW_FPS = Fraction(2)
_BASE_HEIGHT = 540
"""Lines and text grow in images that are taller."""
_MAX_ASPECT_TERM = 65535
"""H.264 stores each side of the pixel aspect ratio in 16 bits."""
_GREY, _WHITE, _BLACK = (160.0,) * 3, (255.0,) * 3, (0.0,) * 3


def write_overlay(target: Path, clip: Clip, labels: Document, progress: Progress) -> None:
    """Each track has its own colour. Mostly non-consecutive frames become a slide show."""
    images = {clip.indices.index(image.frame_index or 0): image for image in labels.pictures}
    frames = progress.track(clip.read(images), f"Drawing {clip.source}", len(images))
    drawn = (_draw(pixels, images[index], labels.classes) for index, pixels in frames)
    contiguous = 2 * sum(index + 1 in images for index in images) >= len(images) - 1
    write_mp4(
        target, drawn, clip.frame_rate() if contiguous else _SLIDESHOW_FPS, pixel_aspect(clip)
    )


def _draw(pixels: Array, image: ImageLabels, classes: list[str]) -> Array:
    zoom = max(1.0, len(pixels) / _BASE_HEIGHT)
    for shape in shapes_of(image, classes):
        x1, y1, x2, y2 = map(round, shape.corners)
        colour = _GREY if shape.ignore else numbered_colour(shape.track, 0.6)
        cv2.rectangle(pixels, (x1, y1), (x2, y2), colour, round(2 * zoom))
        name = "ignored" if shape.ignore else f"{shape.label} {shape.track}"
        _draw_text(pixels, name, (x1, y1), zoom, _BLACK, colour)
    who = "reviewed" if image.origin == "human" else "model"
    _draw_text(pixels, f"frame {image.frame_index}: {who}", (0, 0), zoom, _WHITE, _BLACK)
    height, width = pixels.shape[:2]
    return np.pad(pixels, [(0, height % 2), (0, width % 2), (0, 0)], "edge")  # for H.264


def _draw_text(
    pixels: Array, text: str, corner: tuple[int, int], zoom: float, colour: _Rgb, fill: _Rgb
) -> None:
    """Above `corner`, or below it at the top of the image."""
    font, scale = cv2.FONT_HERSHEY_SIMPLEX, 0.45 * zoom
    (width, height), descent = cv2.getTextSize(text, font, scale, 1)
    x, top = corner[0], max(0, corner[1] - height - descent - 2)
    cv2.rectangle(pixels, (x, top), (x + width + 2, top + height + descent + 2), fill, cv2.FILLED)
    cv2.putText(pixels, text, (x + 1, top + height + 1), font, scale, colour, 1, cv2.LINE_AA)


def write_mp4(path: Path, images: Iterable[Array], fps: Fraction, aspect: Fraction) -> None:
    """RGB images, the first with even sides. Any of another size is fitted into it.

    Without tags, players guess the colour matrix from the size.
    """
    with replacing(path) as draft, av.open(str(draft.absolute()), "w", "mp4") as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "18"})
        codec = stream.cctx
        codec.pix_fmt, codec.sample_aspect_ratio = "yuv420p", aspect
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        # Frames share one converter, which would be set up anew for each decoded frame in between.
        convert = VideoReformatter().reformat
        for image in images:
            if not codec.is_open:
                codec.height, codec.width = image.shape[:2]
            if image.shape[:2] != (codec.height, codec.width):
                image = np.array(ImageOps.pad(Image.fromarray(image), (codec.width, codec.height)))
            frame = convert(
                av.VideoFrame.from_ndarray(image, format="rgb24"),
                format="yuv420p",
                dst_colorspace=Colorspace.ITU709,
                dst_color_range=ColorRange.MPEG,
                threads=1,
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def pixel_aspect(clip: Clip) -> Fraction:
    """The width of a pixel over its height, in the clip's upright frames."""
    if not (clip.frames[0].is_video and clip.path.exists()):
        return Fraction(1)
    with open_stream(clip.path, clip.stream) as stream:
        aspect = Fraction(1) * (stream.sample_aspect_ratio or 1)
        if aspect != 1 and any(frame.rotation % 180 for frame in islice(decode(stream, []), 1)):
            aspect = 1 / aspect
    return aspect.limit_denominator(_MAX_ASPECT_TERM)
