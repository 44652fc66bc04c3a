"""Choosing, opening and decoding a file's video streams, through PyAV."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import islice
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.stream import Disposition
from av.video.stream import VideoStream

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.media.heif import is_heif
from isa_core.media.similarity import is_smaller_copy

_MAX_YUV_BITS = 12
"""Ordinary video has up to so many, and is made to be shown as it is."""


def open_video(path: Path) -> InputContainer:
    try:
        # A playlist posing as a video must not make FFmpeg fetch anything.
        container = av.open(str(path.absolute()), options={"protocol_whitelist": "file"})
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
        if stream.cctx is None:
            raise unreadable(path, "FFmpeg has no decoder for it")
        if threads:
            stream.cctx.thread_type = "AUTO"
        yield stream


def decode(stream: VideoStream, damage: list[object]) -> Iterator[av.VideoFrame]:
    """Skips packets that do not decode, as players do, and notes them in `damage`."""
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
    if components[0].bits <= (8 if is_grey or frame.format.is_rgb else _MAX_YUV_BITS):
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


def damaged(path: Path, usable: str) -> str:
    return f"{path} is damaged or cut off. Using the {usable} that could be decoded."


def unreadable(path: Path, cause: str) -> IsaError:
    return IsaError(
        f"{path}: cannot be read as a video ({cause}). "
        "Check that it was copied whole and that it plays, or convert it to MP4."
    )


def choose_streams(path: Path) -> tuple[list[int], dict[int, str]]:
    """The indices of the video streams that are footage, and what each of the others is."""
    with open_video(path) as container:
        flags = [stream.disposition for stream in container.streams.video]
    if len(flags) > 1 and is_heif(path):
        raise IsaError(f"{path}: this is a HEIF image, not a video. Give it the extension .heic.")
    unused = {n: "cover art" for n, flag in enumerate(flags) if flag & Disposition.attached_pic}
    numbers = [number for number in range(len(flags)) if number not in unused]
    if not numbers:
        raise unreadable(path, "it has cover art and no video")
    if len(numbers) > 1:
        starts = {number: _first_frames(path, number) for number in numbers}
        most = max(map(len, starts.values()))
        longest = [frames for frames in starts.values() if len(frames) == most]
        for number, frames in starts.items():
            if len(frames) < most:
                unused[number] = "a still image" if frames else "a stream that does not decode"
            elif frames and any(is_smaller_copy(frames[-1], other[-1]) for other in longest):
                unused[number] = "a smaller copy of the video"
    return [number for number in numbers if number not in unused], unused


def _first_frames(path: Path, number: int) -> list[Array]:
    with suppress(IsaError), open_stream(path, number) as stream:
        return [frame.to_ndarray(format="rgb24") for frame in islice(decode(stream, []), 2)]
    return []
