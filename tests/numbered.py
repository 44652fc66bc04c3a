"""Pictures and videos with their frame numbers burnt in."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image


def numbered(index, size=(128, 64)):
    """The number as eight black or white bars on the upper half. Below, white and then grey."""
    picture = np.full((64, 128, 3), 128, np.uint8)
    picture[:32] = np.repeat(np.unpackbits(np.uint8(index)) * 255, 16)[None, :, None]
    picture[32:, :32] = 255
    return np.asarray(Image.fromarray(picture).resize(size, Image.Resampling.NEAREST))


def number_on(picture):
    height, width = picture.shape[:2]
    return int(np.packbits(picture[height // 4, width // 16 :: width // 8, 0][:8] > 128)[0])


def is_upright(picture):
    height, width = picture.shape[:2]
    left, right = picture[3 * height // 4, [width // 16, -width // 4], 0]
    return left > 230 and abs(int(right) - 128) < 12


def encode(
    path,
    codec,
    times,
    rotation=0,
    mirrored=False,
    wide=False,
    size=(128, 64),
    pixels="yuv420p",
    **options,
):
    """It is stored so that a player, which turns it and then mirrors it, shows it upright."""

    def stored(index):
        picture = numbered(index, size)[:, :: -1 if mirrored else 1]
        return np.ascontiguousarray(np.rot90(picture, -rotation // 90))

    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        (stream.height, stream.width), stream.pix_fmt = stored(0).shape[:2], pixels
        stream.codec_context.max_b_frames = 0 if codec == "mjpeg" else 2
        if wide:
            stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(stored(index), format="rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
