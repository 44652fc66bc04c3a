"""Whether the session goes on, and with which frames."""

from collections.abc import Callable, Sequence
from functools import partial

from exchange.boxes import Array, Boxes
from isa_core.engine.runtime import Runtime
from isa_core.estimates import frames_to_confirm
from isa_core.media.clip import Clip
from isa_core.review.audit import latest_sample
from isa_core.selection import STRATEGIES
from isa_core.selection.base import REQUESTED, Choice, SelectionContext
from isa_core.selection.params import SelectionParams
from isa_core.settings import Settings
from isa_core.store.labels import clip_labels
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables


def select_key_frames(revision: int, runtime: Runtime) -> Choice | None:
    """The frames of the next round, or None if the session is past this `revision`.

    Once the target is reached or the budget is used, only those that a person asked for.
    """
    clips, settings = runtime.config.clips, runtime.config.settings
    with runtime.workspace.reading() as tables:
        if (state := SessionState.read(tables)).revision != revision:
            return None
        labels = partial(clip_labels, clips, tables, state)
        return _choose(
            clips,
            tables,
            state,
            settings,
            labels,
            tables.labels.embeddings,
            runtime.config.params.selection,
        )


def goes_on(clips: Sequence[Clip], tables: Tables, state: SessionState, settings: Settings) -> bool:
    """Whether there are key frames to select. The labels decide only which, and are not read."""
    nothing = [Boxes.of()] * len(clips)
    return bool(_choose(clips, tables, state, settings, lambda: nothing, lambda _: None))


def _choose(
    clips: Sequence[Clip],
    tables: Tables,
    state: SessionState,
    settings: Settings,
    labels: Callable[[], list[Boxes]],
    embeddings: Callable[[int], Array | None],
    params: SelectionParams = SelectionParams(),
) -> Choice:
    frames, requested_frames = (
        sum(map(len, clips)),
        dict.fromkeys(state.requested_frames(), REQUESTED),
    )
    to_confirm = None
    if settings.target:
        to_confirm = frames_to_confirm(latest_sample(state), settings.target, frames)
    if to_confirm == 0:
        return requested_frames
    context = SelectionContext(
        clips=list(clips),
        cuts=tables.labels.cuts(),
        labels=labels,
        asked={*state.proposals, *requested_frames},
        reviewed=set(state.reviews),
        budget=settings.budget_frames(frames),
        has_target=bool(settings.target),
        to_confirm=to_confirm,
        labelled=list(state.chunk_versions),
        seed=settings.seed,
        embeddings=embeddings,
        batch=settings.batch_frames(frames),
        order=settings.order,
        params=params,
    )
    return STRATEGIES[settings.strategy].choose(context) | requested_frames
