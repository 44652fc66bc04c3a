"""Which of a file's video streams are footage."""

from contextlib import suppress
from itertools import islice
from pathlib import Path

from av.stream import Disposition

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.media.heif import is_heif
from isa_core.media.similarity import is_smaller_copy
from isa_core.media.streams import decode, open_stream, open_video, unreadable


def choose_streams(path: Path) -> tuple[list[int], dict[int, str]]:
    """Their places among the video streams, and what each of the others is."""
    with open_video(path) as container:
        marks = [stream.disposition for stream in container.streams.video]
    if len(marks) > 1 and is_heif(path):
        raise IsaError(f"{path}: this is a HEIF image, and no video. Give it the ending .heic.")
    unused = {n: "cover art" for n, mark in enumerate(marks) if mark & Disposition.attached_pic}
    numbers = [number for number in range(len(marks)) if number not in unused]
    if not numbers:
        raise unreadable(path, "it has cover art and no video")
    if len(numbers) > 1:
        starts = {number: _first_frames(path, number) for number in numbers}
        longest = [
            frames for frames in starts.values() if len(frames) == max(map(len, starts.values()))
        ]
        for number, frames in starts.items():
            if len(frames) < len(longest[0]):
                unused[number] = "a still image" if frames else "a stream that does not decode"
            elif frames and any(is_smaller_copy(frames[-1], other[-1]) for other in longest):
                unused[number] = "a smaller copy of the video"
    return [number for number in numbers if number not in unused], unused


def _first_frames(path: Path, number: int) -> list[Array]:
    with suppress(IsaError), open_stream(path, number) as stream:
        return [frame.to_ndarray(format="rgb24") for frame in islice(decode(stream, []), 2)]
    return []
