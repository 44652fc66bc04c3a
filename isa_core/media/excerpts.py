"""`--from`, `--to` and `--every`: taking only some frames of a source."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from exchange.errors import IsaError
from exchange.words import counted
from isa_core.media.clip import Clip, Kind

Moment = int | str | None
"""A frame number, or a time such as "1:30", "1:02:03.5" or "90s"."""

_NUMBER = re.compile(r"[0-9]{1,12}")
_CLOCK = re.compile(r"[0-9]{1,6}(:[0-5]?[0-9]){1,2}(\.[0-9]{1,9})?|[0-9]{1,9}(\.[0-9]{1,9})?s")


def parse_moment(given: int | str) -> int | Fraction:
    """A frame number, or seconds. Raises `ValueError`."""
    text = str(given).strip().lower()
    if _NUMBER.fullmatch(text):
        return int(text)
    if not _CLOCK.fullmatch(text):
        raise ValueError(f"{given!r} is neither a frame number nor a time such as 1:30 or 90s")
    parts = reversed(text.removesuffix("s").split(":"))
    return sum((Fraction(part) * 60**place for place, part in enumerate(parts)), Fraction())


@dataclass(frozen=True)
class Excerpt:
    """Each is a number of frames if it is an `int`, and otherwise of seconds."""

    start: int | Fraction = 0
    stop: int | Fraction | None = None
    every: int | Fraction = 1

    @classmethod
    def of(cls, start: Moment, stop: Moment, every: Moment) -> "Excerpt | None":
        """None if all frames are wanted."""
        given = {"start": start, "stop": stop, "every": every}
        try:
            values = {name: parse_moment(v) for name, v in given.items() if v is not None}
        except ValueError as error:
            raise IsaError(f"{error}. Correct it.") from error
        excerpt = cls(**values)
        if not excerpt.every:
            raise IsaError("--every is 0. Give 1 or more frames, or a time such as 0.5s.")
        if type(excerpt.stop) is type(excerpt.start) and (excerpt.stop or 0) <= excerpt.start:
            raise IsaError("--to is not after --from, which leaves no frame. Correct one of them.")
        return excerpt if values else None

    def frames(self, frame_at: Callable[[Fraction], int], rate: Callable[[], Fraction]) -> slice:
        """`frame_at` gives the first frame that is shown at or after a time."""
        start, stop = (
            frame_at(t) if isinstance(t, Fraction) else t for t in (self.start, self.stop)
        )
        step = round(self.every * rate()) if isinstance(self.every, Fraction) else self.every
        return slice(start, stop, max(1, step))


class Selection(NamedTuple):
    """The footage that someone has named."""

    sources: Sequence[Path]
    folders: Kind | None = None
    """What a folder of images is. Unset, the images decide."""
    excerpt: Excerpt | None = None


def cut(clip: Clip, frames: slice) -> Clip:
    """The clip itself, if that leaves all of it."""
    span = range(len(clip))[frames]
    if not span:
        raise IsaError(
            f"{clip.path}: --from and --to leave none of its frames. They name frames "
            f"{frames.start:,} and on, and it has {counted(len(clip), 'frame')} up to --to or its "
            "end. Correct them."
        )
    return clip if len(span) == len(clip) else replace(clip, frames=clip.frames[frames], span=span)


def overlap(a: Clip, b: Clip) -> bool:
    """Whether they are of one source, and some of its time is in both."""
    same = a.fingerprint == b.fingerprint if a.fingerprint else a.path.resolve() == b.path.resolve()
    if not (same and a.stream == b.stream and len(a) and len(b)):
        return False
    return a.indices[0] <= b.indices[-1] and b.indices[0] <= a.indices[-1]
