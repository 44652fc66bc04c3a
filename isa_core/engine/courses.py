"""What the model trains on this time, and for how long."""

from collections.abc import Callable

from isa_core.media.clip import FrameKey
from isa_core.settings import Settings
from isa_core.store.records import TrainingRecord
from isa_core.store.state import SessionState
from isa_core.training.model import TrainingSet
from isa_core.training.recurrent import TrainingPlan


def plan_course(
    state: SessionState,
    training_set: TrainingSet,
    neighbours: Callable[[], TrainingSet],
    known: TrainingRecord | None,
    settings: Settings,
) -> TrainingPlan:
    """`known` is what the model has learnt so far. A new one needs every frame."""
    newest = settings.train_on == "newest" and known
    annotation_version = (newest and _of_newest_round(state)) or list(state.reviews)
    return TrainingPlan(training_set, annotation_version, neighbours, _share(state, known))


def _of_newest_round(state: SessionState) -> list[FrameKey]:
    own = ([key for key in state.reviews if key in r.frames] for r in reversed(state.rounds))
    return next(filter(None, own), [])


def _share(state: SessionState, known: TrainingRecord | None) -> float:
    """A round is worth one training, also if its frames are learnt as they arrive."""
    if known and known.annotation_version == state.annotation_version:
        return 0
    if not (known and known.reviews and state.rounds):
        return 1
    fresh = sum(review.answer.number > known.answer for review in state.reviews.values())
    return min(1, max(1, fresh, len(state.reviews) - known.reviews) / len(state.rounds[-1].frames))
