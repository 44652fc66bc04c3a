"""Footage is labelled a stretch at a time, so that neither memory nor a round grows with it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from exchange.files import digest
from isa_core.detection.resolution import Resolution
from isa_core.media.clip import Clip, FrameKey, by_clip
from isa_core.rounds.ledger import Ledger
from isa_core.selection.shares import centred
from isa_core.settings import Settings
from isa_core.store.records import Stamp, Stretch

QUICK = 2500
"""Frames that are labelled while people wait, in about half a minute."""
LONGEST = 600
"""Frames."""

_MOST_BYTES = 1e9
_SHORTEST = 12
_LEAST_MARGIN = 8
"""Frames beside a stretch that are labelled with it, so that a track has no kink at its ends."""
_MUCH_MORE = 2
"""A model that has learnt from so many times the frames labels everything again."""
_SEASONED = 20
"""Reviewed frames. Tracks by a model that knew so many beat a newer model's look at one frame."""
_EXCERPTS, _EXCERPT_FRAMES = 30, 50


class Task(NamedTuple):
    """A stretch to label."""

    stretch: Stretch
    context: range
    """The frames that it takes."""
    stamp: Stamp


def lay_out(clips: Sequence[Clip], settings: Settings) -> list[Stretch]:
    resolution, stretches = Resolution(settings.max_side, settings.tiles), []
    for clip in clips:
        fitting = int(_MOST_BYTES / resolution.file_bytes(clip, 0).max())
        most = min(LONGEST, max(_SHORTEST, fitting))
        edges = [*range(0, len(clip), most), len(clip)]  # they stay when a folder grows
        stretches += [Stretch(clip.number, range(*ends)) for ends in pairwise(edges)]
    return stretches


def stale(clips: Sequence[Clip], ledger: Ledger, settings: Settings) -> list[Task]:
    """Those whose labels do not rest on all of people's work."""
    reviewed, tasks = by_clip(ledger.reviews), []
    places = {clip: sorted(own) for clip, own in reviewed.items()}
    for stretch in lay_out(clips, settings):
        if stretch not in ledger.stamps or ledger.stamps[stretch].taught != ledger.taught:
            keys = places.get(stretch.clip, [])
            context = _context(stretch.frames, clips[stretch.clip], keys)
            near = keys[bisect_left(keys, context.start) : bisect_left(keys, context.stop)]
            reviews = ((at, reviewed[stretch.clip][at]) for at in near)
            basis = b"".join(
                b"%d %d" % (at, r.answer.number) + r.boxes.label.tobytes() for at, r in reviews
            )
            stamp = Stamp(ledger.taught, len(ledger.reviews), digest(basis)[:16])
            tasks.append(Task(stretch, context, stamp))
    return tasks


def due(tasks: Sequence[Task], stamps: Mapping[Stretch, Stamp]) -> list[Task]:
    """Of the `stale` ones, those that would change by much. Few frames are all worth it."""

    def changes(new: Stamp, old: Stamp | None) -> bool:
        return not old or new.basis != old.basis or new.reviews >= _MUCH_MORE * old.reviews

    if frames_in(tasks) <= QUICK:
        return list(tasks)
    return [task for task in tasks if changes(task.stamp, stamps.get(task.stretch))]


def without_proposals(keys: Iterable[FrameKey], ledger: Ledger) -> list[FrameKey]:
    """Those for which there are no labels, or only much outdated ones."""
    least = min(_SEASONED, len(ledger.reviews))
    good = [stretch for stretch, stamp in ledger.stamps.items() if stamp.reviews >= least]
    return [key for key in keys if not any(stretch.has(key) for stretch in good)]


def excerpts(clips: Sequence[Clip], settings: Settings) -> list[Stretch]:
    """What self-training works on: all the clips, or short parts from all over long footage."""
    every = [stretch for stretch in lay_out(clips, settings) if clips[stretch.clip].tracked]
    if sum(len(stretch.frames) for stretch in every) <= _EXCERPTS * _EXCERPT_FRAMES:
        return every
    parts = [
        Stretch(clip, frames[start : start + _EXCERPT_FRAMES])
        for clip, frames in every
        for start in range(0, len(frames), _EXCERPT_FRAMES)
    ]
    return [parts[place] for place in centred(_EXCERPTS, len(parts))]


def frames_in(tasks: Iterable[Task]) -> int:
    return sum(len(task.stretch.frames) for task in tasks)


def _context(frames: range, clip: Clip, keys: list[int]) -> range:
    """On each side up to a reviewed frame, if one is near."""
    if not clip.tracked:
        return frames
    reach, least = max(_LEAST_MARGIN, len(frames) // 6), _LEAST_MARGIN
    before = keys[bisect_left(keys, frames.start - reach) : bisect_left(keys, frames.start - least)]
    after = keys[bisect_left(keys, frames.stop + least) : bisect_left(keys, frames.stop + reach)]
    start, last = max(before, default=frames.start - least), min(after, default=frames.stop + least)
    return range(max(0, start), min(len(clip), last + 1))
