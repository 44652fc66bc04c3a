"""Footage is labelled a chunk at a time, so that neither memory nor a round grows with it."""

from bisect import bisect_left
from collections.abc import Iterable, Mapping, Sequence
from itertools import pairwise
from typing import NamedTuple

from exchange.boxes import Boxes
from exchange.files import digest
from isa_core.detection.resolution import Resolution
from isa_core.engine.runtime import RuntimeConfig
from isa_core.media.clip import Chunk, Clip, by_clip
from isa_core.sampling import centred
from isa_core.store.records import ChunkVersion
from isa_core.store.state import SessionState


class StaleChunk(NamedTuple):
    chunk: Chunk
    context: range
    """Its frames, and a margin on each side."""
    version: ChunkVersion
    """That its new labels will have."""


class LabelJob(NamedTuple):
    """All that one chunk's labels depend on, but for the model."""

    chunk: Chunk
    context: range
    reviewed: Mapping[int, Boxes]
    imported: Mapping[int, Boxes]
    """Boxes that were imported as proposals. Both are by position in the clip."""
    clip_has_reviews: bool = False
    """If only outside the context."""


def lay_out(config: RuntimeConfig) -> list[Chunk]:
    params, chunks = config.params.chunks, []
    resolution = Resolution(config.settings.max_side, config.settings.tiles)
    for clip in filter(len, config.clips):
        fitting = int(params.max_bytes / resolution.file_bytes(clip, 0).max())
        length = min(params.max_frames, max(params.min_frames, fitting))
        edges = [*range(0, len(clip), length), len(clip)]  # they stay when a folder grows
        chunks += [Chunk(clip.number, range(*ends)) for ends in pairwise(edges)]
    return chunks


def stale(state: SessionState, config: RuntimeConfig) -> list[StaleChunk]:
    """Those whose labels do not rest on all of people's work."""
    reviewed, found = by_clip(state.reviews), []
    positions = {clip: sorted(own) for clip, own in reviewed.items()}
    for chunk in lay_out(config):
        old = state.chunk_versions.get(chunk)
        if not old or old.annotation_version != state.annotation_version:
            keys, margin = positions.get(chunk.clip, []), config.params.chunks.min_margin
            context = _context(chunk.frames, config.clips[chunk.clip], keys, margin)
            near = keys[bisect_left(keys, context.start) : bisect_left(keys, context.stop)]
            reviews = ((at, reviewed[chunk.clip][at]) for at in near)
            basis = b"".join(
                b"%d %d" % (at, r.moment[0]) + r.boxes.label.tobytes() for at, r in reviews
            )
            version = ChunkVersion(state.annotation_version, len(state.reviews), digest(basis)[:16])
            found.append(StaleChunk(chunk, context, version))
    return found


def due(
    chunks: Sequence[StaleChunk], state: SessionState, config: RuntimeConfig
) -> list[StaleChunk]:
    """Of the `stale` ones, those whose labels would change by much: all, in short footage."""
    params = config.params.chunks

    def changes(new: ChunkVersion, old: ChunkVersion | None) -> bool:
        if not old or old.annotation_version < state.relabel_before:
            return True
        return new.basis != old.basis or new.reviews >= params.relabel_growth * old.reviews

    if frames_in(chunks) <= params.wait_frames:
        return list(chunks)
    return [one for one in chunks if changes(one.version, state.chunk_versions.get(one.chunk))]


def excerpts(config: RuntimeConfig) -> list[Chunk]:
    """What self-training works on: all the clips, or short parts from all over long footage."""
    count, length = config.params.chunks.excerpts, config.params.chunks.excerpt_frames
    every = [chunk for chunk in lay_out(config) if config.clips[chunk.clip].tracked]
    if sum(len(chunk.frames) for chunk in every) <= count * length:
        return every
    parts = [
        Chunk(clip, frames[start : start + length])
        for clip, frames in every
        for start in range(0, len(frames), length)
    ]
    return [parts[index] for index in centred(count, len(parts))]


def frames_in(chunks: Iterable[StaleChunk]) -> int:
    return sum(len(one.chunk.frames) for one in chunks)


def _context(frames: range, clip: Clip, keys: list[int], margin: int) -> range:
    """On each side up to a reviewed frame, if one is near."""
    if not clip.tracked:
        return frames
    reach = max(margin, len(frames) // 6)
    first, last = frames.start - margin, frames.stop + margin
    before = keys[bisect_left(keys, frames.start - reach) : bisect_left(keys, first)]
    after = keys[bisect_left(keys, last) : bisect_left(keys, frames.stop + reach)]
    return range(max(0, max(before, default=first)), min(len(clip), min(after, default=last) + 1))
