"""Making the augmented views that the next training will use."""

from exchange.boxes import Boxes
from isa_core.engine.runtime import Runtime
from isa_core.faults import device_faults
from isa_core.media.clip import FrameKey
from isa_core.store.state import SessionState
from isa_core.training.view_files import missing


@device_faults()
def augment(state: SessionState, runtime: Runtime) -> None:
    """Of the reviewed frames, and of those that people are correcting now."""
    if runtime.config.settings.train == "head":
        runtime.worker.views.make(_key_frames(state), runtime.progress)


def needs_augmenting(state: SessionState, runtime: Runtime) -> bool:
    """Not before there is a model, as the views are of no use without one."""
    config = runtime.config
    if not (state.trained and state.trained.model and config.settings.train == "head"):
        return False
    return bool(missing(config.models, _key_frames(state), config.params.training.views))


def _key_frames(state: SessionState) -> dict[FrameKey, Boxes]:
    """Oldest first."""
    waiting = filter(state.has, state.open_round.waiting) if state.open_round else ()
    reviewed = {key: review.boxes for key, review in state.reviews.items()}
    return reviewed | {key: state.proposals[key] for key in waiting if key not in reviewed}
