"""The training stage: deciding what to train on, and storing the model."""

from functools import partial
from typing import TYPE_CHECKING

from exchange.boxes import Boxes
from isa_core.engine.augment import augment
from isa_core.engine.chunks import LabelJob, excerpts
from isa_core.engine.runtime import Runtime
from isa_core.engine.scan import regular_frames, scan
from isa_core.engine.training_set import imported_proposals, reviewed_with_hints
from isa_core.faults import device_faults
from isa_core.media.clip import FrameKey
from isa_core.store.records import TrainingRecord
from isa_core.store.state import SessionState

if TYPE_CHECKING:
    from isa_core.training.checkpoints import TrainedModel
    from isa_core.training.recurrent import RecurrentTrainer

_MAX_CATCH_UP = 3
"""Trainings."""


def needs_training(state: SessionState, runtime: Runtime) -> bool:
    has_reason = state.annotation_version or labels_come_first(state, runtime)
    return not state.labels_are_current and bool(has_reason)


def labels_come_first(state: SessionState, runtime: Runtime) -> bool:
    """Before the first round, only a strategy that chooses by the labels waits for them."""
    return runtime.config.settings.labels_first and not state.rounds


@device_faults()
def train(state: SessionState, runtime: Runtime) -> "TrainedModel":
    """Trains on the reviewed frames; until there are any, on imported proposals or by
    self-training. A model that is up to date is returned as it is."""
    from isa_core.training.finetuned_model import FineTunedModel  # both import torch
    from isa_core.training.recurrent import RecurrentTrainer

    if state.model_is_current and (current := load_model(state, runtime)):
        return current
    checkpoints, settings = runtime.worker.checkpoints, runtime.config.settings
    # Training changes the model in place, so if it is cut short, only the saved one is left.
    loaded, runtime.model = runtime.model, None
    last = state.trained.model if state.trained and _resumes(state, runtime) else None
    start = checkpoints.resume(last, loaded) or checkpoints.initial()
    if isinstance(start.model, FineTunedModel):
        start.model.delegate = runtime.executor.fine_tune
    trainer = RecurrentTrainer(runtime.worker.features, start, settings, runtime.progress)
    if state.reviews:
        scan(state, runtime, urgent=list(state.reviews)[-start.model.capacity :])
        if not start.name or not (state.trained and state.trained.reviews):
            _augment_first_frames(state, runtime)
        model = _train_on_reviews(trainer, state.trained if start.name else None, state, runtime)
    elif imported := imported_proposals(runtime):
        scan(state, runtime, urgent=list(imported)[-start.model.capacity :])
        model = trainer.train_on_proposals(imported)
    else:
        model = trainer.self_train(partial(label_excerpts, state, runtime))

    model = checkpoints.save(model, state.revision)
    newest = max((review.answer.number for review in state.reviews.values()), default=0)
    counts = state.revision, state.annotation_version, newest, len(state.reviews)
    with runtime.workspace.writing() as tables:
        tables.labels.replace_training(
            TrainingRecord(*counts, model.name), model.ensembles.as_bytes()
        )
    checkpoints.clear(but=model.name)
    runtime.model = model
    return model


def load_model(state: SessionState, runtime: Runtime) -> "TrainedModel | None":
    """The latest. None if there is none, or it is damaged or does not suit the settings."""
    if state.trained and not runtime.model:
        with runtime.workspace.reading() as tables:
            ensembles = tables.labels.ensembles()
        runtime.model = runtime.worker.checkpoints.load(state.trained.model, ensembles)
    return runtime.model


def label_excerpts(
    state: SessionState, runtime: Runtime, model: "TrainedModel"
) -> dict[FrameKey, Boxes]:
    """The pseudo-labels for self-training, on the frames that were not skipped."""
    from isa_core.engine.executor import LocalExecutor  # the model is not saved yet

    parts = excerpts(runtime.config)
    scan(state, runtime, urgent=regular_frames(parts, runtime))
    jobs = [LabelJob(part, part.frames, {}, {}) for part in parts]
    return {
        FrameKey(parts[index].clip, at): boxes
        for index, labels in (LocalExecutor(runtime.worker).label(jobs, model) if jobs else ())
        for at, boxes in labels.boxes.on_frames(labels.scanned).items()
    }


def _resumes(state: SessionState, runtime: Runtime) -> bool:
    """Self-trained heads have learnt that all that the detector misses is background, which a few
    reviewed frames do not undo. So only the papers' schedules go on from them."""
    settings = runtime.config.settings
    if not state.reviews or _forgets(state):
        return False
    if state.trained and state.trained.reviews:
        return True
    return settings.labels_first or settings.train == "full" or bool(imported_proposals(runtime))


def _forgets(state: SessionState) -> bool:
    """Whether the last model was trained on something that people have taken back since."""
    return state.trained is not None and state.trained.annotation_version < state.forget_before


def _augment_first_frames(state: SessionState, runtime: Runtime) -> None:
    """Later views are made while people annotate. These few matter enough to wait for."""
    if len(state.reviews) <= runtime.config.params.training.views.waited_for:
        augment(state, runtime)


def _train_on_reviews(
    trainer: "RecurrentTrainer", last: TrainingRecord | None, state: SessionState, runtime: Runtime
) -> "TrainedModel":
    """`last` is what the model has been trained on so far. A new one needs every frame."""
    config, reviewed, keys = runtime.config, reviewed_with_hints(state), list(state.reviews)
    if last and config.settings.train_on == "newest":
        by_round = ([key for key in keys if key in r.requests] for r in reversed(state.rounds))
        keys = next(filter(None, by_round), keys)
    return trainer.train_on_reviews(reviewed, keys, _share_of_steps(state, last))


def _share_of_steps(state: SessionState, last: TrainingRecord | None) -> float:
    """A round is worth one whole training, also if its frames are trained on as they arrive."""
    if _forgets(state):  # the new model makes up for some of the rounds that the last one had
        return min(max(1, len(state.rounds)), _MAX_CATCH_UP)
    if last and last.annotation_version == state.annotation_version:
        return 0
    if not (last and last.reviews and state.rounds):
        return 1
    changed = sum(review.answer.number > last.answer for review in state.reviews.values())
    added = len(state.reviews) - last.reviews
    return min(1, max(1, changed, added) / max(1, len(state.rounds[-1].requests)))
