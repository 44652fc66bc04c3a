"""Filling the feature cache with the frames that a stage is about to read."""

from collections.abc import Iterable

from isa_core.engine.runtime import Runtime
from isa_core.media.clip import Chunk, FrameKey
from isa_core.store.state import SessionState

_LOCAL_FRAMES = 40
"""So few are scanned here before a cluster's workers would have loaded the detector."""


def scan(
    state: SessionState,
    runtime: Runtime,
    urgent: Iterable[FrameKey] = (),
    rest: Iterable[FrameKey] = (),
) -> None:
    """Scans those of both that the cache lacks and has room for.

    Room goes first to the `urgent` ones, then to the reviewed frames, which every training reads.
    """
    from isa_core.engine.executor import LocalExecutor  # imports torch

    features, keys = runtime.worker.features, [*urgent, *_cached_reviews(state, runtime)]
    due = [positions.tolist() for positions in features.make_room(keys, rest)]
    if count := sum(map(len, due)):
        executor = runtime.executor if count > _LOCAL_FRAMES else LocalExecutor(runtime.worker)
        executor.scan([(clip, positions) for clip, positions in enumerate(due) if positions])
        features.make_room(keys, ())  # compression has left room to spare


def regular_frames(parts: Iterable[Chunk], runtime: Runtime) -> list[FrameKey]:
    """Those that labelling reads whatever the model finds. It scans any others by itself."""
    features = runtime.worker.features
    return [
        FrameKey(clip, at)
        for clip, frames in parts
        for at in features.regular(features.clips[clip], frames)
    ]


def unscanned(state: SessionState, runtime: Runtime) -> list[FrameKey]:
    """Of footage that requests wait for, the frames that a later model might not skip."""
    if not runtime.has_worker or state.frames > runtime.config.params.chunks.wait_frames:
        return []
    every = (FrameKey(clip.number, at) for clip in state.clips for at in range(len(clip)))
    missing = runtime.worker.features.make_room(_cached_reviews(state, runtime), every)
    return [FrameKey(clip, at) for clip, own in enumerate(missing) for at in own.tolist()]


def _cached_reviews(state: SessionState, runtime: Runtime) -> list[FrameKey]:
    """Newest first."""
    cache, clips = runtime.worker.cache, runtime.config.clips
    return [key for key in reversed(state.reviews) if cache.has(clips[key.clip], key.position)]
