"""An MP4 that players show in the colours and the shape of its source."""

from collections.abc import Iterable
from fractions import Fraction
from itertools import islice
from pathlib import Path

import av
from av.video.reformatter import ColorPrimaries, ColorRange, Colorspace, ColorTrc
from PIL import Image, ImageOps

from exchange.boxes import Array
from exchange.files import replacing
from isa_core.media.clip import Clip
from isa_core.media.streams import decode, open_stream

_LARGEST_TERM = 65535
"""H.264 stores each side of the pixel aspect ratio in 16 bits."""


def write_mp4(path: Path, images: Iterable[Array], fps: Fraction, aspect: Fraction) -> None:
    """RGB images, the first with even sides. Any of another size is fitted into it.

    Without tags, players guess the colour matrix from the size.
    """
    with replacing(path) as draft, av.open(str(draft.absolute()), "w", "mp4") as container:
        stream = container.add_stream("libx264", rate=fps, options={"crf": "18"})
        codec = stream.codec_context
        codec.pix_fmt, codec.sample_aspect_ratio = "yuv420p", aspect
        codec.colorspace, codec.color_range = Colorspace.ITU709, ColorRange.MPEG
        codec.color_primaries, codec.color_trc = ColorPrimaries.BT709, ColorTrc.BT709
        for image in images:
            if not codec.is_open:
                codec.height, codec.width = image.shape[:2]
            fitted = ImageOps.pad(Image.fromarray(image), (codec.width, codec.height))
            frame = av.VideoFrame.from_image(fitted).reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG
            )
            container.mux(stream.encode(frame))
        container.mux(stream.encode())


def pixel_aspect(clip: Clip) -> Fraction:
    """The width of a pixel over its height, in the clip's upright frames."""
    if not (clip.frames[0].is_video and clip.path.exists()):
        return Fraction(1)
    with open_stream(clip.path, clip.stream) as stream:
        aspect = Fraction(stream.sample_aspect_ratio or 1)
        if aspect != 1 and any(frame.rotation % 180 for frame in islice(decode(stream, []), 1)):
            aspect = 1 / aspect
    return aspect.limit_denominator(_LARGEST_TERM)
