"""Opening and decoding one video stream of a file, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from exchange.boxes import Array
from exchange.errors import IsaError

_MOST_YUV_BITS = 12
"""Ordinary video has up to so many, and is made to be shown as it is."""


def open_video(path: Path) -> InputContainer:
    try:
        # A playlist posing as a video must not make FFmpeg fetch anything.
        container = av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise unreadable(path, str(error.strerror)) from error
    if not container.streams.video or container.format.name == "tty":  # FFmpeg plays text files
        container.close()
        raise unreadable(path, "it has no video stream")
    return container


@contextmanager
def open_stream(path: Path, number: int, threads: bool = False) -> Iterator[VideoStream]:
    """With `threads`, what a damaged video decodes to would depend on their number."""
    with open_video(path) as container:
        stream = container.streams.video[number]
        if stream.codec_context is None:
            raise unreadable(path, "FFmpeg has no decoder for it")
        if threads:
            stream.thread_type = "AUTO"
        yield stream


def decode(stream: VideoStream, damage: list[object]) -> Iterator[av.VideoFrame]:
    """Passes over packets that do not decode, as players do, and notes them in `damage`."""
    assert isinstance(stream.container, InputContainer)
    try:
        for packet in stream.container.demux(stream):
            if packet.is_corrupt:
                damage.append(packet.pts)
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError as error:
                damage.append(error)
    except av.FFmpegError as error:
        damage.append(error)


def deep_values(frame: av.VideoFrame) -> Array | None:
    """Grey or RGB in 16 bits or in floats. None for a frame that needs no scale."""
    name, components = frame.format.name, frame.format.components
    is_grey = len(components) < 3
    if components[0].bits <= (8 if is_grey or frame.format.is_rgb else _MOST_YUV_BITS):
        return None
    if name.startswith(("gbrpf", "gbrapf", "grayf")):  # swscale would clip floats to 0..1
        kind = np.dtype(f"{'>' if name.endswith('be') else '<'}f{components[0].bits // 8}")
        planes = [
            np.frombuffer(bytes(plane), kind).reshape(frame.height, -1)[:, : frame.width]
            for plane in frame.planes
        ]
        colours = planes[0] if is_grey else np.dstack([planes[2], planes[0], planes[1]])
        return colours.astype(np.float32)
    return frame.to_ndarray(format="gray16le" if is_grey else "rgb48le")


def unreadable(path: Path, cause: str) -> IsaError:
    return IsaError(
        f"{path}: cannot be read as a video ({cause}). "
        "Check that it was copied whole and that it plays, or convert it to MP4."
    )
