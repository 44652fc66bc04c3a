"""Video through PyAV. Frame N is the Nth picture that the decoder puts out: nothing seeks."""

from collections import deque
from collections.abc import Callable, Iterable, Iterator, Set
from fractions import Fraction
from itertools import chain
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.files import replacing
from isa_core.media.clip import Frame
from isa_core.progress import Progress

_FRAMES_KEPT = 24


def index_video(path: Path, progress: Progress) -> tuple[Frame, ...]:
    """Counts frames by decoding them all, because headers and timestamps can be wrong."""
    damage: list[av.FFmpegError] = []
    with _open(path) as container:
        promised = container.streams.video[0].frames
        frames = progress.track(
            _decode(container, damage), f"Reading {path.name}", promised or None
        )
        first = next(frames, None)
        if first is None:
            raise _unreadable(path, "no frame of it decodes")
        height, width = _upright(first, first).shape[:2]
        count = 1 + sum(1 for _ in frames)
    if damage:
        progress.say(f"{path} is damaged or cut off. Using the {count} frames that decode.")
    return (Frame(width, height),) * count


def read_video(path: Path, wanted: Set[int]) -> Iterator[tuple[int, Array]]:
    last = max(wanted)
    with _open(path) as container:
        for index, frame in enumerate(_decode(container, [])):
            if index == 0:
                first = frame
            if index in wanted:
                yield index, _upright(frame, first)
            if index == last:
                return
    raise _unreadable(path, f"it ends before frame {last}")


class Reel:
    """Any frame of a video, for looking at. Going on is quick, and so is a short way back."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._frames: Iterator[tuple[int, av.VideoFrame]] = iter(())
        self._recent: deque[tuple[int, av.VideoFrame]] = deque(maxlen=_FRAMES_KEPT)

    def picture(self, index: int, abandoned: Callable[[], bool]) -> Array | None:
        """None if it was `abandoned` on the way there."""
        if not self._recent or index < self._recent[0][0]:
            self._frames = enumerate(self._from_the_start())
            self._recent.clear()
        while not self._recent or self._recent[-1][0] < index:
            if abandoned():
                return None
            found = next(self._frames, None)
            if found is None:
                raise _unreadable(self._path, f"it ends before frame {index}")
            if found[0] == 0:
                self._first = found[1]
            self._recent.append(found)
        return _upright(self._recent[index - self._recent[0][0]][1], self._first)

    def _from_the_start(self) -> Iterator[av.VideoFrame]:
        with _open(self._path) as container:
            yield from _decode(container, [])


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


def _open(path: Path) -> InputContainer:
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
    return container


def _decode(container: InputContainer, damage: list[av.FFmpegError]) -> Iterator[av.VideoFrame]:
    """Passes over packets that do not decode, as players do, and notes them in `damage`."""
    stream = container.streams.video[0]
    try:
        for packet in container.demux(stream):
            try:
                yield from stream.decode(packet)
            except av.InvalidDataError as error:
                damage.append(error)
    except av.FFmpegError as error:
        damage.append(error)


def _upright(frame: av.VideoFrame, first: av.VideoFrame) -> Array:
    """A stream may change size midway. A clip keeps the size and turn of its first frame."""
    rgb = frame.to_ndarray(format="rgb24", width=first.width, height=first.height)
    return np.ascontiguousarray(np.rot90(rgb, round(first.rotation / 90)))


def _unreadable(path: Path, cause: str) -> IsaError:
    return IsaError(
        f"{path}: cannot be read as a video ({cause}). "
        "Check that it was copied whole and that it plays, or convert it to MP4."
    )
