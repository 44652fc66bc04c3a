"""Footage is labelled a stretch at a time, so that neither memory nor a round grows with it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from exchange.files import digest
from isa_core.detection.resolution import Resolution
from isa_core.media.clip import Chunk, Clip, FrameKey, by_clip
from isa_core.sampling import centred
from isa_core.settings import Settings
from isa_core.store.records import ChunkVersion
from isa_core.store.state import SessionState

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

    chunk: Chunk
    context: range
    """The frames that it takes."""
    stamp: ChunkVersion


def lay_out(clips: Sequence[Clip], settings: Settings) -> list[Chunk]:
    resolution, chunks = Resolution(settings.max_side, settings.tiles), []
    for clip in clips:
        fitting = int(_MOST_BYTES / resolution.file_bytes(clip, 0).max())
        most = min(LONGEST, max(_SHORTEST, fitting))
        edges = [*range(0, len(clip), most), len(clip)]  # they stay when a folder grows
        chunks += [Chunk(clip.number, range(*ends)) for ends in pairwise(edges)]
    return chunks


def stale(clips: Sequence[Clip], state: SessionState, settings: Settings) -> list[Task]:
    """Those whose labels do not rest on all of people's work."""
    reviewed, tasks = by_clip(state.reviews), []
    places = {clip: sorted(own) for clip, own in reviewed.items()}
    for chunk in lay_out(clips, settings):
        if (
            chunk not in state.chunk_versions
            or state.chunk_versions[chunk].annotation_version != state.annotation_version
        ):
            keys = places.get(chunk.clip, [])
            context = _context(chunk.frames, clips[chunk.clip], keys)
            near = keys[bisect_left(keys, context.start) : bisect_left(keys, context.stop)]
            reviews = ((at, reviewed[chunk.clip][at]) for at in near)
            basis = b"".join(
                b"%d %d" % (at, r.answer.number) + r.boxes.label.tobytes() for at, r in reviews
            )
            stamp = ChunkVersion(state.annotation_version, len(state.reviews), digest(basis)[:16])
            tasks.append(Task(chunk, context, stamp))
    return tasks


def due(tasks: Sequence[Task], chunk_versions: Mapping[Chunk, ChunkVersion]) -> list[Task]:
    """Of the `stale` ones, those that would change by much. Few frames are all worth it."""

    def changes(new: ChunkVersion, old: ChunkVersion | None) -> bool:
        return not old or new.basis != old.basis or new.reviews >= _MUCH_MORE * old.reviews

    if frames_in(tasks) <= QUICK:
        return list(tasks)
    return [task for task in tasks if changes(task.stamp, chunk_versions.get(task.chunk))]


def without_proposals(keys: Iterable[FrameKey], state: SessionState) -> list[FrameKey]:
    """Those for which there are no labels, or only much outdated ones."""
    least = min(_SEASONED, len(state.reviews))
    good = [chunk for chunk, stamp in state.chunk_versions.items() if stamp.reviews >= least]
    return [key for key in keys if not any(chunk.has(key) for chunk in good)]


def excerpts(clips: Sequence[Clip], settings: Settings) -> list[Chunk]:
    """What self-training works on: all the clips, or short parts from all over long footage."""
    every = [chunk for chunk in lay_out(clips, settings) if clips[chunk.clip].tracked]
    if sum(len(chunk.frames) for chunk in every) <= _EXCERPTS * _EXCERPT_FRAMES:
        return every
    parts = [
        Chunk(clip, frames[start : start + _EXCERPT_FRAMES])
        for clip, frames in every
        for start in range(0, len(frames), _EXCERPT_FRAMES)
    ]
    return [parts[place] for place in centred(_EXCERPTS, len(parts))]


def frames_in(tasks: Iterable[Task]) -> int:
    return sum(len(task.chunk.frames) for task in tasks)


def _context(frames: range, clip: Clip, keys: list[int]) -> range:
    """On each side up to a reviewed frame, if one is near."""
    if not clip.tracked:
        return frames
    reach, least = max(_LEAST_MARGIN, len(frames) // 6), _LEAST_MARGIN
    before = keys[bisect_left(keys, frames.start - reach) : bisect_left(keys, frames.start - least)]
    after = keys[bisect_left(keys, frames.stop + least) : bisect_left(keys, frames.stop + reach)]
    start, last = max(before, default=frames.start - least), min(after, default=frames.stop + least)
    return range(max(0, start), min(len(clip), last + 1))
