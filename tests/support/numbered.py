"""Images and videos with their frame numbers burnt in."""

from fractions import Fraction

import av
import numpy as np
from PIL import Image


def numbered(index, size=(128, 64)):
    """The number as eight black or white bars on the upper half. Below, white and then grey."""
    image = np.full((64, 128, 3), 128, np.uint8)
    image[:32] = np.repeat(np.unpackbits(np.uint8(index)) * 255, 16)[None, :, None]
    image[32:, :32] = 255
    return np.asarray(Image.fromarray(image).resize(size, Image.Resampling.NEAREST))


def number_on(image):
    height, width = image.shape[:2]
    return int(np.packbits(image[height // 4, width // 16 :: width // 8, 0][:8] > 128)[0])


def is_upright(image):
    height, width = image.shape[:2]
    left, right = image[3 * height // 4, [width // 16, -width // 4], 0]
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
        image = numbered(index, size)[:, :: -1 if mirrored else 1]
        return np.ascontiguousarray(np.rot90(image, -rotation // 90))

    with av.open(str(path), "w") as container:
        stream = container.add_stream(codec, rate=25, options=options)
        (stream.cctx.height, stream.cctx.width), stream.cctx.pix_fmt = stored(0).shape[:2], pixels
        stream.cctx.max_b_frames = 0 if codec == "mjpeg" else 2
        if wide:
            stream.cctx.sample_aspect_ratio = Fraction(4, 3)
        if rotation or mirrored:
            stream.set_display_rotation(rotation, hflip=mirrored)
        for index, time in enumerate(times):
            frame = av.VideoFrame.from_ndarray(stored(index), format="rgb24")
            frame.pts, frame.time_base = int(time), Fraction(1, 25)
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path


def save_pages(path, pages, **options):
    first, *rest = map(Image.fromarray, pages)
    first.save(path, save_all=True, append_images=rest, **options)
    return path


def encode_streams(path, streams, codec="libx264", pixels="yuv420p", given="rgb24"):
    """Each stream is a list of images."""
    with av.open(str(path), "w") as container:
        outputs = [container.add_stream(codec, rate=25) for _ in streams]
        for output, images in zip(outputs, streams, strict=True):
            (output.cctx.height, output.cctx.width), output.cctx.pix_fmt = (
                images[0].shape[:2],
                pixels,
            )
        for output, images in zip(outputs, streams, strict=True):
            for image in images:
                container.mux(output.encode(av.VideoFrame.from_ndarray(image, format=given)))
            container.mux(output.encode())
    return path


def with_cover(path, count):
    """The cover art becomes the first stream if `udta` comes before the video's `trak`."""
    with av.open(str(path), "w") as container:
        video, cover = container.add_stream("mpeg4", rate=25), container.add_stream("png")
        video.cctx.width, video.cctx.height, video.cctx.bit_rate = 128, 64, 10**6
        cover.cctx.width, cover.cctx.height, cover.cctx.pix_fmt = 48, 48, "rgb24"
        cover.disposition = av.stream.Disposition.attached_pic
        black = np.zeros((48, 48, 3), np.uint8)
        for stream, images in ((cover, [black]), (video, map(numbered, range(count)))):
            for image in images:
                container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
            container.mux(stream.encode())
    content = path.read_bytes()
    track, tags = content.rindex(b"trak") - 4, content.rindex(b"udta") - 4
    path.write_bytes(content[:track] + content[tags:] + content[track:tags])
    return path


def with_sizes(path, sizes, each):
    """Streams that are joined end to end, as a recorder's are when the phone is turned."""
    parts = []
    for number, size in enumerate(sizes):
        images = [numbered(number * each + index, size) for index in range(each)]
        parts.append(encode_streams(path, [images]).read_bytes())
    path.write_bytes(b"".join(parts))
    return path


def thermal(background, peak, kind=np.uint16, noise=0, seed=0):
    """A warm square at `WARM`, on a background as at `COLD`."""
    values = np.full((64, 96), float(background))
    values[20:40, 30:50] = peak
    return (values + noise * np.random.default_rng(seed).standard_normal((64, 96))).astype(kind)


WARM, COLD = np.s_[22:38, 32:48], np.s_[44:60, 60:90]
