"""The labelling stage, and the proposals for frames that it has not reached. It never trains."""

import time
from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from exchange.boxes import ACCEPTED_WEIGHT, Boxes
from exchange.limits import MAX_BOXES_PER_FRAME
from exchange.words import counted
from isa_core.engine.chunks import LabelJob, StaleChunk, due, frames_in, lay_out, stale
from isa_core.engine.runtime import Runtime
from isa_core.engine.scan import regular_frames, scan
from isa_core.engine.train import labels_come_first, load_model
from isa_core.engine.training_set import imported_proposals, reviewed_with_hints
from isa_core.faults import device_faults
from isa_core.media.clip import Chunk, FrameKey, by_clip
from isa_core.store.labels import keeping_ids
from isa_core.store.records import ChunkLabels
from isa_core.store.state import SessionState

if TYPE_CHECKING:
    from isa_core.training.checkpoints import TrainedModel

_STORE_SECONDS = 20.0
"""Between two transactions. Readers load the labels anew after each."""


@device_faults()
def chunks_to_wait_for(state: SessionState, runtime: Runtime) -> list[StaleChunk]:
    """Those that are labelled before the next request: all that are due, if that is quick."""
    config, params = runtime.config, runtime.config.params.chunks
    if labels_come_first(state, runtime):
        return stale(state, config)
    chunks = due(stale(state, config), state, config)
    # Unrelated images get their proposals one by one, and old labels serve to choose them.
    chunks = [one for one in chunks if _is_waited_for(one.chunk, state, runtime)]
    if (frames := frames_in(chunks)) > params.wait_frames:
        return []
    features = runtime.worker.features
    cost = params.scan_cost if runtime.worker.device.type == "cpu" else 1
    missing = 0
    for one in chunks:  # until a trained model has seen it, any frame may turn out to be needed
        old, clip = state.chunk_versions.get(one.chunk), config.clips[one.chunk.clip]
        needed = features.regular(clip, one.context) if old and old.reviews else one.context
        missing += sum(not features.cache.has(clip, at) for at in needed)
    return chunks if frames + cost * missing <= params.wait_frames else []


@device_faults()
def label(
    chunks: Sequence[StaleChunk], model: "TrainedModel", state: SessionState, runtime: Runtime
) -> None:
    """Detects, tracks and propagates. What is done is stored, also if this is cut short."""
    if not chunks:
        return
    parts = (Chunk(one.chunk.clip, one.context) for one in chunks)
    scan(state, runtime, rest=regular_frames(parts, runtime))
    jobs = list(_jobs([(one.chunk, one.context) for one in chunks], state, runtime))
    done: list[tuple[StaleChunk, ChunkLabels]] = []
    stored, boxes, full = time.monotonic(), 0, 0
    try:
        for index, labels in runtime.executor.label(jobs, model):
            done.append((chunks[index], labels))
            frames = labels.boxes.frame
            counts = np.bincount(frames[frames < chunks[index].chunk.frames.stop])
            boxes, full = boxes + counts.sum(), full + (counts >= MAX_BOXES_PER_FRAME).sum()
            if time.monotonic() - stored > _STORE_SECONDS:
                _store(done, runtime)
                stored = time.monotonic()
    finally:
        _store(done, runtime)
    message = (
        f"Labelled {counted(frames_in(chunks), 'frame')} with {counted(boxes, 'box')}, "
        f"from {counted(len(state.reviews), 'reviewed frame')}."
    )
    if full:
        limit = counted(MAX_BOXES_PER_FRAME, "box")
        message += f" {counted(full, 'frame')} reached the limit of {limit}."
    with runtime.workspace.writing() as tables:
        tables.log(message)
    runtime.progress.say(message)


@device_faults()
def propose(
    keys: Collection[FrameKey], state: SessionState, runtime: Runtime
) -> dict[FrameKey, Boxes]:
    """Single-frame detections for those key frames whose labels are missing or much outdated.
    On a key frame, the labels have nothing where a zone used to be."""
    least = min(runtime.config.params.chunks.reliable_reviews, len(state.reviews))
    now, clips = state.annotation_version, runtime.config.clips
    good = [
        chunk
        for chunk, version in state.chunk_versions.items()
        if version.reviews >= least
        and version.annotation_version >= state.relabel_before
        and (clips[chunk.clip].tracked or version.annotation_version == now)
    ]
    hidden = {key for key, review in state.incomplete.items() if review.unreviewed_zones}
    missing = [key for key in keys if key in hidden or not any(chunk.has(key) for chunk in good)]
    if not missing:
        return {}
    model = load_model(state, runtime) or runtime.worker.checkpoints.initial()
    scan(state, runtime, urgent=missing)
    chunks = [chunk for chunk in lay_out(runtime.config) if any(map(chunk.has, missing))]
    found: dict[FrameKey, Boxes] = {}
    for job in _jobs([(chunk, chunk.frames) for chunk in chunks], state, runtime):
        own = sorted(filter(job.chunk.has, missing))
        positions = [key.position for key in own]
        boxes = runtime.worker.labeller.detect_single_frames(job, positions, model.ensembles)
        found |= zip(own, boxes, strict=True)
    return found


def _is_waited_for(chunk: Chunk, state: SessionState, runtime: Runtime) -> bool:
    old = state.chunk_versions.get(chunk)
    return runtime.config.clips[chunk.clip].tracked or not (old and old.reviews)


def _jobs(
    chunks: Iterable[tuple[Chunk, range]], state: SessionState, runtime: Runtime
) -> Iterator[LabelJob]:
    """Until a frame is reviewed, imported proposals stand in for reviewed boxes in clips."""
    imported, clips = imported_proposals(runtime), runtime.config.clips
    reviewed = reviewed_with_hints(state) or {
        key: boxes.but(weight=ACCEPTED_WEIGHT)
        for key, boxes in imported.items()
        if clips[key.clip].tracked
    }
    known = by_clip(reviewed), by_clip(imported)
    for chunk, context in chunks:
        own = [boxes[chunk.clip] for boxes in known]
        near = [{at: boxes[at] for at in context if at in boxes} for boxes in own]
        yield LabelJob(chunk, context, near[0], near[1], clip_has_reviews=bool(own[0]))


def _store(done: list[tuple[StaleChunk, ChunkLabels]], runtime: Runtime) -> None:
    if done:
        with runtime.workspace.writing() as tables, keeping_ids(tables):
            for one, labels in done:
                tables.labels.put(one.chunk, one.version, labels)
        done.clear()
