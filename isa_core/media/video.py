"""Video through PyAV. Frame N is the Nth picture that the decoder puts out from the start.

A seek only goes to a key frame that was counted on the way, and must find its very pixels there.
"""

import zlib
from bisect import bisect_right
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from fractions import Fraction
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.files import replacing
from isa_core.media.clip import Frame, Landmark, changed
from isa_core.progress import Progress

_LANDMARKS_APART = 24
"""Frames, at the least."""


class VideoIndex(NamedTuple):
    frames: tuple[Frame, ...]
    landmarks: tuple[Landmark, ...]
    """None if the video is damaged, or if its timestamps do not tell its frames apart."""


def index_video(path: Path, progress: Progress) -> VideoIndex:
    """Counts frames by decoding them all, because headers and timestamps can be wrong."""
    index, damaged = _count(path, progress, threads=True)
    if not index.landmarks:  # it will be read without threads, and must be counted that way
        index, damaged = _count(path, progress, threads=False)
        index = index._replace(landmarks=())
    if not index.frames:
        raise _unreadable(path, "no frame of it decodes")
    if damaged:
        progress.say(
            f"{path} is damaged or cut off. Using the {len(index.frames)} frames that decode."
        )
    return index


def read_video(
    path: Path, wanted: Iterable[int], landmarks: Sequence[Landmark] = ()
) -> Iterator[tuple[int, Array]]:
    with closing(Reel(path, landmarks)) as reel:
        for index in sorted(wanted):
            if (picture := reel.picture(index)) is not None:
                yield index, picture


class Reel:
    """Any frame of a video. Going on is quick, and so is going back by up to `kept` frames."""

    def __init__(self, path: Path, landmarks: Sequence[Landmark], kept: int = 1) -> None:
        self._path, self._landmarks = path, list(landmarks)
        self._times = {mark.position: mark.timestamp for mark in landmarks}
        self._frames = self._from(0)
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=kept)
        self._first = self._advance(0)

    def picture(self, index: int, abandoned: Callable[[], bool] = bool) -> Array | None:
        """None if it was `abandoned` on the way there."""
        mark = max(0, bisect_right(self._landmarks, index, key=lambda m: m.position) - 1)
        start = self._landmarks[mark].position if mark else 0
        if index < self._recent[0][0] or start > self._recent[-1][0] + 1:
            self._frames.close()
            self._frames = self._from(mark)
            self._recent.clear()
            self._advance(index)
        while self._recent[-1][0] < index:
            if abandoned():
                return None
            self._advance(index)
        return _upright(self._recent[index - self._recent[0][0]][1], self._first)

    def close(self) -> None:
        self._frames.close()

    def _advance(self, goal: int) -> av.VideoFrame:
        found = next(self._frames, None)
        if found is None:
            raise _unreadable(self._path, f"it ends before frame {goal}")
        if self._times.get(found[0], found[1].pts) != found[1].pts:
            raise changed(self._path)
        self._recent.append(found)
        return found[1]

    def _from(self, mark: int) -> Generator[tuple[int, av.VideoFrame], None, None]:
        """From that landmark on, or from the start if it cannot be found."""
        # MPEG streams have no index, and a seek may land just past the key frame.
        for aim in (mark, mark - 1) if mark else ():
            with _open(self._path, threads=True) as container:
                goal = self._landmarks[mark]
                if frames := _seek(container, self._landmarks[aim].timestamp, goal):
                    yield from enumerate(frames, goal.position)
                    return
        if mark:
            del self._landmarks[1:]  # trying the next would start all over again
        with _open(self._path, threads=bool(self._landmarks)) as container:
            yield from enumerate(_decode(container, []))


def frame_rate(path: Path) -> Fraction | None:
    """The mean, by the header. For playing back only: no frame is ever found by time."""
    with _open(path) as container:
        rate = container.streams.video[0].average_rate
    return Fraction(rate).limit_denominator(1001) if rate else None


def write_video(path: Path, pictures: Iterable[Array], fps: Fraction | int) -> None:
    """Writes RGB pictures of one size, with even sides, as H.264."""
    rest = iter(pictures)
    first = next(rest)
    with replacing(path) as draft, av.open(str(draft.absolute()), "w") as container:
        stream = container.add_stream("libx264", rate=Fraction(fps), options={"crf": "18"})
        stream.height, stream.width = first.shape[:2]
        stream.pix_fmt = "yuv420p"
        for picture in chain([first], rest):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(picture, format="rgb24")))
        container.mux(stream.encode())


def _count(path: Path, progress: Progress, threads: bool) -> tuple[VideoIndex, bool]:
    """Also whether it is damaged. With `threads`, it gives up once it can have no landmarks."""
    damage: list[object] = []
    landmarks: list[Landmark] = []
    count, size, before = 0, Frame(0, 0), None
    with _open(path, threads) as container:
        promised = container.streams.video[0].frames or None
        for frame in progress.track(_decode(container, damage), f"Reading {path.name}", promised):
            if not count:
                size = Frame(*_upright(frame, frame).shape[1::-1])
            if threads:
                disordered = before is not None and (frame.pts or 0) <= before
                if damage or frame.is_corrupt or frame.pts is None or disordered:
                    return VideoIndex((), ()), False
                far = not landmarks or count - landmarks[-1].position >= _LANDMARKS_APART
                if not count or (frame.key_frame and far):
                    landmarks.append(Landmark(count, frame.pts, _checksum(frame)))
            count, before = count + 1, frame.pts
    return VideoIndex((size,) * count, () if damage else tuple(landmarks)), bool(damage)


def _seek(container: InputContainer, aim: int, goal: Landmark) -> Iterator[av.VideoFrame] | None:
    with suppress(av.FFmpegError):
        container.seek(aim, stream=container.streams.video[0])
        frames = _decode(container, [])
        frame = next((f for f in frames if f.pts is None or f.pts >= goal.timestamp), None)
        if frame and frame.key_frame and (frame.pts, _checksum(frame)) == goal[1:]:
            return chain([frame], frames)
    return None


def _checksum(frame: av.VideoFrame) -> int:
    return zlib.crc32(frame.to_ndarray(format="gray").tobytes())


def _open(path: Path, threads: bool = False) -> InputContainer:
    """With `threads`, what a damaged video decodes to would depend on their number."""
    try:
        # A playlist posing as a video must not make FFmpeg fetch anything.
        container = av.open(
            str(path.absolute()), options={"protocol_whitelist": "file"}, metadata_errors="ignore"
        )
    except av.FFmpegError as error:
        raise _unreadable(path, str(error.strerror)) from error
    if not container.streams.video or container.format.name == "tty":  # FFmpeg plays text files
        container.close()
        raise _unreadable(path, "it has no picture stream")
    if threads:
        container.streams.video[0].thread_type = "AUTO"
    return container


def _decode(container: InputContainer, damage: list[object]) -> Iterator[av.VideoFrame]:
    """Passes over packets that do not decode, as players do, and notes them in `damage`."""
    stream = container.streams.video[0]
    try:
        for packet in container.demux(stream):
            if packet.is_corrupt:
                damage.append(packet.pts)
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError as error:
                damage.append(error)
    except av.FFmpegError as error:
        damage.append(error)


def _upright(frame: av.VideoFrame, first: av.VideoFrame) -> Array:
    """A stream may change size midway. A clip keeps the size and turn of its first frame."""
    rgb = frame.to_ndarray(format="rgb24", width=first.width, height=first.height)
    if (matrix := first.side_data.get("DISPLAYMATRIX")) is not None:
        # A stored point (x, y) is shown at (a x + c y, b x + d y), which may also mirror it.
        (a, b, _), (c, d, _), _ = np.frombuffer(matrix, np.int32).reshape(3, 3).tolist()
        if abs(b) > abs(a):
            rgb, a, d = rgb.transpose(1, 0, 2), c, b
        rgb = rgb[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1]
    return np.ascontiguousarray(rgb)


def _unreadable(path: Path, cause: str) -> IsaError:
    return IsaError(
        f"{path}: cannot be read as a video ({cause}). "
        "Check that it was copied whole and that it plays, or convert it to MP4."
    )
