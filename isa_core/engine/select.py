"""Whether the session goes on, and with which frames."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.engine.runtime import Runtime
from isa_core.estimates import frames_to_confirm
from isa_core.media.clip import Clip, FrameKey
from isa_core.review.audit import current_forecast, latest_sample, observations
from isa_core.sampling import end_to_end
from isa_core.selection import STRATEGIES
from isa_core.selection.base import REQUESTED, Choice, SelectionContext
from isa_core.selection.error_model import Forecast, Tally, forecast
from isa_core.selection.params import SelectionParams
from isa_core.selection.stopping import class_weights, frames_worth_asking
from isa_core.settings import AUTO, Settings
from isa_core.store.labels import clip_labels, model_labels
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables


def select_key_frames(revision: int, runtime: Runtime) -> Choice | None:
    """The frames of the next round, or None if the session is past this `revision`.

    Once the session has reached its end, only those that a person asked for.
    """
    config, params = runtime.config, runtime.config.params.selection
    with runtime.workspace.reading() as tables:
        if (state := SessionState.read(tables)).revision != revision:
            return None
        expected = current_forecast(tables, state)
        if expected and not goes_on(config.clips, tables, state, config.settings, params):
            return {}
        context = replace(
            _context(config.clips, tables, state, config.settings, params),
            labels=clip_labels(config.clips, tables, state),
            embeddings=tables.labels.embeddings,
        )
        seen = observations(state, tables.forecasts.risks())
        expected = forecast(_tally(context, state), seen, params.errors) if seen else None
        choice = _choose(context, state, config.settings, expected)
    risks = {
        key: _risks_on(key, context, state.classes) for key in choice if state.is_labelled(key)
    }
    if state.reviews:
        with runtime.workspace.writing() as tables:
            tables.forecasts.put(
                len(state.rounds), revision, asdict(expected) if expected else None
            )
            tables.forecasts.add_risks(risks, len(state.reviews))
    return choice


def shortened(
    choice: Choice, detections: Mapping[FrameKey, Boxes], state: SessionState, runtime: Runtime
) -> Choice:
    """A first round in which some class has no proposals is cut to a few frames, as each of its
    boxes must be drawn. The rest then get proposals from those."""
    settings, params = runtime.config.settings, runtime.config.params.selection.adaptive
    if state.rounds or state.reviews or settings.strategy != "adaptive":
        return choice
    with runtime.workspace.reading() as tables:
        proposed = Boxes.concat([*model_labels(tables, state), *detections.values()])
    if len(np.unique(proposed.label)) == state.classes:
        return choice
    keys, count = sorted(choice), max(params.first_drawn, len(settings.annotators))
    kept = {keys[place] for place in end_to_end(min(count, len(keys)), len(keys))}
    return {key: reason for key, reason in choice.items() if key in kept or reason == REQUESTED}


def goes_on(
    clips: Sequence[Clip],
    tables: Tables,
    state: SessionState,
    settings: Settings,
    params: SelectionParams = SelectionParams(),
) -> bool:
    """Whether there are key frames to select. The labels decide only which, and are not read."""
    context = _context(clips, tables, state, settings, params)
    return bool(_choose(context, state, settings, current_forecast(tables, state)))


def _context(
    clips: Sequence[Clip],
    tables: Tables,
    state: SessionState,
    settings: Settings,
    params: SelectionParams,
) -> SelectionContext:
    """Without labels."""
    frames, target = sum(map(len, clips)), settings.target_f1
    return SelectionContext(
        clips=list(clips),
        cuts=tables.labels.cuts(),
        labels=[Boxes.of()] * len(clips),
        asked={*state.proposals, *state.requested_frames()},
        reviewed=set(state.reviews),
        budget=settings.budget_frames(frames),
        has_target=bool(target),
        to_confirm=frames_to_confirm(latest_sample(state), target, frames) if target else None,
        labelled=list(state.chunk_versions),
        seed=settings.seed,
        batch=settings.batch_frames(frames),
        order=settings.order,
        params=params,
    )


def _choose(
    context: SelectionContext, state: SessionState, settings: Settings, expected: Forecast | None
) -> Choice:
    requested = dict.fromkeys(state.requested_frames(), REQUESTED)
    if expected:
        context.class_weights = class_weights(expected, context.params)
        if settings.target == AUTO:
            context.worth = frames_worth_asking(expected, context.params) or len(context.unseen)
    if 0 in (context.to_confirm, context.worth):
        return requested
    return STRATEGIES[settings.strategy].choose(context) | requested


def _tally(context: SelectionContext, state: SessionState) -> Tally:
    """Footage that has no labels yet is taken to be like the rest."""
    sums, labelled = np.zeros((3, state.classes)), 0
    reviewed = context.masks(context.reviewed)
    for boxes, own, is_reviewed in zip(context.labels, context.uncertainty, reviewed, strict=True):
        kept, checked = ~boxes.ignore, is_reviewed[boxes.frame]
        for row, values in enumerate((checked, ~checked, own.risk)):
            sums[row] += np.bincount(boxes.label[kept], values[kept], state.classes)
    for clip, frames in state.chunk_versions:
        labelled += int((~reviewed[clip][frames.start : frames.stop]).sum())
    unreviewed = state.frames - len(state.reviews)
    sums[1:] *= unreviewed / max(1, labelled)
    return Tally(len(state.reviews), unreviewed, *sums)


def _risks_on(key: FrameKey, context: SelectionContext, classes: int) -> Array:
    boxes, risk = context.labels[key.clip], context.uncertainty[key.clip].risk
    rows = slice(*np.searchsorted(boxes.frame, [key.position, key.position + 1]))
    return np.bincount(boxes.label[rows], risk[rows], classes).astype(float)
