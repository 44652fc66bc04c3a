"""Checking the reviewed frames against each other, once the next request is out."""

from collections.abc import Iterator
from functools import cache, partial

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.engine.runtime import Runtime
from isa_core.engine.training_set import reviewed_with_hints
from isa_core.faults import device_faults
from isa_core.media.clip import Clip
from isa_core.store.state import SessionState


def needs_checking(state: SessionState, runtime: Runtime) -> bool:
    """Only with the model at hand, so that a step with nothing else to do loads none."""
    least = runtime.config.params.training.check.min_frames
    if not (runtime.model and state.model_is_current and len(state.reviews) >= least):
        return False
    with runtime.workspace.reading() as tables:
        return tables.forecasts.checked_version() != state.annotation_version


@device_faults()
def check_reviews(state: SessionState, runtime: Runtime) -> None:
    """Of the newest. Earlier ones keep what was found when they were among those."""
    from isa_core.training.cross_validation import ReviewedFrame, check_frames  # imports torch

    assert runtime.model
    params, features = runtime.config.params.training.check, runtime.worker.features
    newest = sorted(state.reviews, key=lambda key: state.reviews[key].moment)
    reviewed = reviewed_with_hints(state)
    chosen = {key: reviewed[key] for key in sorted(newest[-params.max_frames :])}

    def suggested(clip: Clip, frames: list[FrameFeatures]) -> list[Boxes]:
        ensemble = model.ensembles.for_clips if clip.tracked else model.ensembles.for_images
        return [
            b.but(score=b.score / ensemble.score_threshold) for b in ensemble.candidates(frames)
        ]

    def beside(clip: Clip, position: int) -> list[Boxes]:
        near = (at for at in (position - 1, position + 1) if clip.tracked and 0 <= at < len(clip))
        return suggested(clip, list(features.read(clip, near)))

    def frames() -> Iterator[ReviewedFrame]:
        for key, boxes in chosen.items():
            clip, frame = state.clips[key.clip], features.get(key)
            near = cache(partial(beside, clip, key.position))
            yield ReviewedFrame(frame, boxes, suggested(clip, [frame])[0], near)

    model, rng = runtime.model, np.random.default_rng(runtime.config.settings.seed)
    tracked = runtime.progress.track(frames(), "Checking the reviews", len(chosen))
    verdicts = zip(chosen, check_frames(tracked, state.classes, rng, params), strict=True)
    found = {key: (state.reviews[key].answer.number, *verdict) for key, verdict in verdicts}
    with runtime.workspace.writing() as tables:
        tables.forecasts.put_checks(found, state.annotation_version)
