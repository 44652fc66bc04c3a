"""A source of frames, as the session stores it."""

import hashlib
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from pathlib import Path
from typing import Literal, NamedTuple, TypeVar

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.names import frame_token
from isa_core.threads import ahead
from isa_core.zones import Zone

T = TypeVar("T")
Kind = Literal["video", "frames", "images"]
Scale = tuple[tuple[float, float], ...]
"""Rising (stored value, 8-bit level) pairs, between which values are interpolated."""

_SAMPLES, _SAMPLE_BYTES = 32, 1 << 17
_DEFAULT_FPS = Fraction(25)


class Frame(NamedTuple):
    width: int
    height: int
    file: str | None = None
    """The image's name, where the clip is a folder."""
    fingerprint: str | None = None
    page: int | None = None
    """Which image it is, of an image file that holds several."""
    scale: Scale | None = None
    """Where it has more than 8 bits. Frames from session format 4 have none."""

    @property
    def is_video(self) -> bool:
        """Whether it comes from a video stream, and not from an image file."""
        return self.file is None and self.page is None


class SeekPoint(NamedTuple):
    """A seek point: an intra-coded frame of a video, from which decoding can start."""

    position: int
    timestamp: int
    checksum: int


class FrameKey(NamedTuple):
    clip: int
    position: int


class Chunk(NamedTuple):
    """Frames that are labelled together."""

    clip: int
    frames: range

    def has(self, key: FrameKey) -> bool:
        return key.clip == self.clip and key.position in self.frames


@dataclass(frozen=True)
class Clip:
    number: int
    """Position in the session, from 0."""
    source: str
    """The name that COCO files give it. Unique in the session."""
    slug: str
    path: Path
    kind: Kind
    frames: tuple[Frame, ...]
    """By position. A clip that was removed from the session has none."""
    fingerprint: str | None = None
    seek_points: tuple[SeekPoint, ...] = ()
    stream: int = 0
    """Which of the file's video streams it is."""
    span: range | None = None
    """The source's numbers for its frames, where it is only an excerpt."""
    zones: tuple[Zone, ...] = ()

    def __len__(self) -> int:
        return len(self.frames)

    @property
    def indices(self) -> range:
        """For each position, the frame's number in the source, which is all that people see."""
        return range(len(self)) if self.span is None else self.span

    def position(self, index: int) -> int | None:
        """Of the source's frame with that number, if the clip has it."""
        return self.indices.index(index) if index in self.indices else None

    def token(self, position: int) -> str:
        return frame_token(self.slug, self.indices[position])

    @property
    def source_frames(self) -> Sequence[Frame] | Mapping[int, Frame]:
        """By their numbers in the source."""
        return dict(zip(self.span, self.frames, strict=True)) if self.span else self.frames

    @property
    def tracked(self) -> bool:
        """False for unrelated images."""
        return self.kind != "images"

    @property
    def is_folder(self) -> bool:
        """Otherwise it is one file: a video, an animation, or an image with several pages."""
        return bool(self.frames) and self.frames[0].file is not None

    def frame_rate(self) -> Fraction:
        """For playing back. A folder of frames has none of its own."""
        from isa_core.media.images import animation_rate
        from isa_core.media.video import frame_rate

        if self.is_folder or not self.path.exists():
            return _DEFAULT_FPS
        is_video = self.frames[0].is_video
        rate = frame_rate(self.path, self.stream) if is_video else animation_rate(self.path)
        return (rate or _DEFAULT_FPS) / self.indices.step

    def changed_file(self) -> Path | None:
        """A file that exists but has changed. For speed, images are compared by size only."""
        with suppress(OSError):
            if not self.is_folder:
                return self.path if fingerprint(self.path) != self.fingerprint else None
            for frame in self.frames:
                path = self.path / str(frame.file)
                if not str(frame.fingerprint).startswith(f"{path.stat().st_size}-"):
                    return path
        return None

    def read(self, wanted: Collection[int] | None = None) -> Iterator[tuple[int, Array]]:
        """Streams (position, upright RGB image) in order: every frame, or those `wanted`."""
        # The decoders are slow to import, and commands such as `status` read no pixels.
        from isa_core.media.images import read_image, read_pages
        from isa_core.media.video import read_video

        def read(index: int) -> tuple[int, Array]:
            frame = frames[index]
            check_unchanged(path := self.path / str(frame.file), frame.fingerprint)
            return index, read_image(path, frame.page, frame.scale)

        frames, indices = self.frames, range(len(self)) if wanted is None else sorted(wanted)
        if self.is_folder:
            yield from ahead(read, indices)
        elif indices:
            check_unchanged(self.path, self.fingerprint)
            if frames[0].is_video:
                places = {self.indices[position]: position for position in indices}
                stream = self.seek_points, self.stream, self.source_frames
                yield from ((places[n], rgb) for n, rgb in read_video(self.path, places, *stream))
            else:
                pages = read_pages(self.path, (frames[index] for index in indices))
                yield from zip(indices, pages, strict=True)


def shots(length: int, cuts: Sequence[int]) -> list[range]:
    """A clip's frames, split before each of the `cuts`."""
    return [range(start, stop) for start, stop in pairwise([0, *cuts, length])]


def by_clip(frames: Mapping[FrameKey, T]) -> dict[int, dict[int, T]]:
    """Grouped by clip, then by position. A clip without any gives an empty dict."""
    found: dict[int, dict[int, T]] = defaultdict(dict)
    for key, value in frames.items():
        found[key.clip][key.position] = value
    return found


def fingerprint(path: Path) -> str:
    """A digest of a small file, or of parts from all over a large one. A copy keeps it."""
    size, digest = path.stat().st_size, hashlib.sha256()
    with path.open("rb") as file:
        for part in range(_SAMPLES):
            file.seek(max(file.tell(), part * (size - _SAMPLE_BYTES) // (_SAMPLES - 1)))
            digest.update(file.read(_SAMPLE_BYTES))
    return f"{size}-{digest.hexdigest()[:16]}"


def check_unchanged(path: Path, expected: str | None) -> None:
    if not path.exists():
        raise missing(path)
    if fingerprint(path) != expected:
        raise changed(path)


def missing(path: Path) -> IsaError:
    return IsaError(
        f"{path}: this footage is missing. Put it back, say where it is now with "
        "isa relocate SESSION PLACE, or go on without it: isa remove SESSION SOURCE."
    )


def changed(path: Path) -> IsaError:
    return IsaError(
        f"{path}: this file has changed since the session was made, so boxes could land on the "
        "wrong frames. Put the original back, point to it with isa relocate SESSION PLACE, or "
        "make a new session for the new file."
    )
