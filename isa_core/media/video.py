"""Video through PyAV. Frame N is the Nth image that the decoder outputs from the start.

A seek only goes to a landmark from indexing, and must find the same pixel checksum there.
"""

import math
import zlib
from bisect import bisect_left, bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain, islice
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from exchange.boxes import Array
from exchange.files import replacing
from exchange.words import counted
from isa_core.media.clip import Frame, SeekPoint, changed
from isa_core.media.scaling import Levels, in_eight_bits, measure, with_scales
from isa_core.media.streams import damaged, decode, deep_values, open_stream, unreadable
from isa_core.progress import Progress

_LANDMARK_SPACING = 24  # frames, at least


class VideoIndex(NamedTuple):
    frames: tuple[Frame, ...]
    seek_points: tuple[SeekPoint, ...]
    """Empty if the video is damaged, or if its timestamps do not tell its frames apart."""


def index_video(
    path: Path, progress: Progress, stream: int = 0, most: int | None = None
) -> VideoIndex:
    """Counts frames by decoding them, because headers and timestamps can be wrong."""
    index, is_damaged = _count(path, stream, most, progress, threads=True)
    if not index.seek_points:  # it will be read without threads, and must be counted that way
        index, is_damaged = _count(path, stream, most, progress, threads=False)
        index = index._replace(seek_points=())
    if not index.frames:
        raise unreadable(path, "no frame of it decodes")
    if is_damaged:
        progress.say(damaged(path, counted(len(index.frames), "frame")))
    return index


def read_video(
    path: Path,
    wanted: Iterable[int],
    seek_points: Sequence[SeekPoint] = (),
    stream: int = 0,
    frames: Sequence[Frame] | Mapping[int, Frame] = (),
) -> Iterator[tuple[int, Array]]:
    with closing(FrameReader(path, seek_points, stream=stream, frames=frames)) as reader:
        for index in sorted(wanted):
            if (image := reader.image(index)) is not None:
                yield index, image


class FrameReader:
    """Random access to a video. Reading forward is fast, as is going back up to `kept` frames."""

    def __init__(
        self,
        path: Path,
        seek_points: Sequence[SeekPoint],
        kept: int = 1,
        stream: int = 0,
        frames: Sequence[Frame] | Mapping[int, Frame] = (),
    ) -> None:
        """`frames` give each one's size and scale."""
        self._stream, self._stored = stream, frames
        self._path, self._seek_points = path, list(seek_points)
        self._times = {mark.position: mark.timestamp for mark in seek_points}
        self._frames = self._from(0)
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=kept)
        self._orientation = _orientation(self._advance(0))

    def image(self, index: int, abandoned: Callable[[], bool] = bool) -> Array | None:
        """None if it was `abandoned` on the way there."""
        mark = max(0, bisect_right(self._seek_points, index, key=lambda m: m.position) - 1)
        start = self._seek_points[mark].position if mark else 0
        if index < self._recent[0][0] or start > self._recent[-1][0] + 1:
            self._frames.close()
            self._frames = self._from(mark)
            self._recent.clear()
            self._advance(index)
        while self._recent[-1][0] < index:
            if abandoned():
                return None
            self._advance(index)
        frame = self._recent[index - self._recent[0][0]][1]
        return _upright(frame, self._orientation, self._stored[index] if self._stored else None)

    def close(self) -> None:
        self._frames.close()

    def _advance(self, goal: int) -> av.VideoFrame:
        found = next(self._frames, None)
        if found is None:
            raise unreadable(self._path, f"it ends before frame {goal}")
        if self._times.get(found[0], found[1].pts) != found[1].pts:
            raise changed(self._path)
        self._recent.append(found)
        return found[1]

    def _from(self, mark: int) -> Generator[tuple[int, av.VideoFrame], None, None]:
        """From that landmark on, or from the start if it cannot be found."""
        # MPEG streams have no index, and a seek may land just past the key frame.
        for aim in (mark, mark - 1) if mark else ():
            with open_stream(self._path, self._stream, threads=True) as stream:
                goal = self._seek_points[mark]
                if frames := _seek(stream, self._seek_points[aim].timestamp, goal):
                    yield from enumerate(frames, goal.position)
                    return
        if mark:
            del self._seek_points[1:]  # trying the next would start all over again
        with open_stream(self._path, self._stream, threads=bool(self._seek_points)) as stream:
            yield from enumerate(decode(stream, []))


def frame_rate(path: Path, number: int = 0) -> Fraction | None:
    """The mean, by the header."""
    with open_stream(path, number) as stream:
        rate = stream.average_rate
    return Fraction(rate.num, rate.den).limit_denominator(1001) if rate else None


def frame_at(path: Path, number: int, seconds: Fraction) -> int:
    """How many frames are shown before that time: by the packets' timestamps, as the rate may
    vary, or by the rate in a raw stream, which has none."""
    with open_stream(path, number) as stream:
        assert isinstance(stream.container, InputContainer)
        stamps: list[int | None] = []
        with suppress(av.FFmpegError):  # a video may be cut off
            for packet in stream.container.demux(stream):
                stamps += [packet.pts] if packet.size and not packet.is_discard else []
        times, unit = sorted(stamp for stamp in stamps if stamp is not None), stream.time_base
        if not unit or not times or len(times) < len(stamps):
            return math.ceil(seconds * (stream.average_rate or stream.guessed_rate or 25))
    return bisect_left(times, times[0] + seconds / unit - Fraction(1, 2))


def write_video(path: Path, images: Iterable[Array], fps: Fraction | int) -> None:
    """Writes RGB images of one size, with even sides, as H.264."""
    rest = iter(images)
    first = next(rest)
    with replacing(path) as draft, av.open(str(draft.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(fps), options={"crf": "18"})
        stream.cctx.height, stream.cctx.width = first.shape[:2]
        stream.cctx.pix_fmt = "yuv420p"
        for image in chain([first], rest):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(image, format="rgb24")))
        container.mux(stream.encode())


def _count(
    path: Path, number: int, most: int | None, progress: Progress, threads: bool
) -> tuple[VideoIndex, bool]:
    """Also whether it is damaged. With `threads`, it gives up once it can have no seek points."""
    damage: list[object] = []
    seek_points: list[SeekPoint] = []
    frames, levels = list[Frame](), list[Levels | None]()
    sizes, sideways, before = dict[Frame, Frame](), False, None
    with open_stream(path, number, threads) as stream:
        decoded, stage = islice(decode(stream, damage), most), f"Reading {path.name}"
        total = min(filter(None, (stream.frames, most)), default=None)
        for count, frame in enumerate(progress.track(decoded, stage, total)):
            sideways = sideways if count else _orientation(frame).sideways
            if threads:
                disordered = before is not None and (frame.pts or 0) <= before
                if damage or frame.is_corrupt or frame.pts is None or disordered:
                    return VideoIndex((), ()), False
                far = not seek_points or count - seek_points[-1].position >= _LANDMARK_SPACING
                if not count or (frame.key_frame and far):
                    seek_points.append(SeekPoint(count, frame.pts, _checksum(frame)))
            width, height = (frame.height, frame.width) if sideways else (frame.width, frame.height)
            size = Frame(width, height)
            frames.append(sizes.setdefault(size, size))
            levels.append(None if (values := deep_values(frame)) is None else measure(values))
            before = frame.pts
    return VideoIndex(with_scales(frames, levels), () if damage else tuple(seek_points)), bool(
        damage
    )


def _seek(stream: VideoStream, aim: int, goal: SeekPoint) -> Iterator[av.VideoFrame] | None:
    assert isinstance(stream.container, InputContainer)
    with suppress(av.FFmpegError):
        stream.container.seek(aim, stream=stream)
        frames = decode(stream, [])
        frame = next((f for f in frames if f.pts is None or f.pts >= goal.timestamp), None)
        if frame and frame.key_frame and (frame.pts, _checksum(frame)) == goal[1:]:
            return chain([frame], frames)
    return None


def _checksum(frame: av.VideoFrame) -> int:
    return zlib.crc32(frame.to_ndarray(format="gray").tobytes())


class _Orientation(NamedTuple):
    sideways: bool = False
    down: int = 1
    across: int = 1


def _orientation(first: av.VideoFrame) -> _Orientation:
    """A clip keeps that of its first frame."""
    if (matrix := first.side_data.get("DISPLAYMATRIX")) is None:
        return _Orientation()
    # A stored point (x, y) is shown at (a x + c y, b x + d y), which may also mirror it.
    (a, b, _), (c, d, _), _ = np.frombuffer(bytes(matrix), np.int32).reshape(3, 3).tolist()
    if sideways := abs(b) > abs(a):
        a, d = c, b
    return _Orientation(sideways, -1 if d < 0 else 1, -1 if a < 0 else 1)


def _upright(frame: av.VideoFrame, orientation: _Orientation, stored: Frame | None) -> Array:
    """At the `stored` size. In a session from format 4, that is the size of the first frame."""
    if stored is None:
        rgb = frame.to_ndarray(format="rgb24")
    elif stored.scale and (values := deep_values(frame)) is not None:
        rgb = in_eight_bits(values, stored.scale)
    else:
        width, height = stored[1::-1] if orientation.sideways else stored[:2]
        rgb = frame.to_ndarray(format="rgb24", width=width, height=height)
    rgb = rgb.transpose(1, 0, 2) if orientation.sideways else rgb
    return np.ascontiguousarray(rgb[:: orientation.down, :: orientation.across])
