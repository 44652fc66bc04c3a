"""Making the augmented views that the next training will use."""

from exchange.boxes import Boxes
from isa_core.engine.runtime import Runtime
from isa_core.faults import device_faults
from isa_core.media.clip import FrameKey
from isa_core.store.state import SessionState


@device_faults()
def augment(state: SessionState, runtime: Runtime) -> None:
    """Of the reviewed frames, and of those that people are correcting now."""
    if needs_augmenting(state, runtime):
        runtime.worker.views.make(_key_frames(state), runtime.progress)


def needs_augmenting(state: SessionState, runtime: Runtime) -> bool:
    trains_heads = runtime.config.settings.train == "head"
    return trains_heads and bool(runtime.worker.views.missing(_key_frames(state)))


def _key_frames(state: SessionState) -> dict[FrameKey, Boxes]:
    """Oldest first."""
    waiting = state.unreviewed(state.open_round) if state.open_round else []
    reviewed = {key: review.boxes for key, review in state.reviews.items()}
    return reviewed | {key: state.proposals[key] for key in waiting}
