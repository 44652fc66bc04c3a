"""Whether the session goes on, and with which frames."""

from collections.abc import Mapping
from dataclasses import asdict, replace

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.engine.finishing import finished_by
from isa_core.engine.runtime import Runtime
from isa_core.estimates import frames_to_confirm
from isa_core.media.clip import FrameKey
from isa_core.review.audit import current_forecast, latest_sample, observations
from isa_core.sampling import end_to_end, thin
from isa_core.selection import STRATEGIES
from isa_core.selection.base import NEW_CLASS, NO_ZONE, REQUESTED, Choice, SelectionContext
from isa_core.selection.error_model import Forecast, Tally, forecast
from isa_core.selection.params import SelectionParams
from isa_core.selection.stopping import class_weights, frames_worth_asking
from isa_core.settings import AUTO, ROUND_LIMIT, Settings
from isa_core.store.labels import clip_labels
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables


def select_key_frames(earlier: SessionState, runtime: Runtime) -> Choice | None:
    """The frames of the next round, or None if the session is no longer as it was `earlier`.

    Once the session has reached its end, only those that a person asked for.
    """
    config, params = runtime.config, runtime.config.params.selection
    with runtime.workspace.reading() as tables:
        if not (state := SessionState.read(tables).available).is_as(earlier):
            return None
        expected, context = (
            current_forecast(tables, state),
            _context(tables, state, config.settings, params),
        )
        if expected and not _choose(replace(context), state, config.settings, expected):
            return {}
        labels = clip_labels(state.clips, tables, state)
        context = replace(context, labels=labels, embeddings=tables.labels.embeddings)
        seen = observations(state, tables.forecasts.risks())
        expected = forecast(_tally(context, state), seen, params.errors) if seen else None
        choice = _choose(context, state, config.settings, expected)
    first = (key for key in choice if state.is_labelled(key) and key not in state.reviews)
    risks = {key: _risks_on(key, context, state.classes) for key in first}
    if state.reviews:
        with runtime.workspace.writing() as tables:
            tables.forecasts.put(
                len(state.rounds), state.revision, asdict(expected) if expected else None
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
        proposed = Boxes.concat([*clip_labels(state.clips, tables, state), *detections.values()])
    if len(np.unique(proposed.label)) >= len(state.history.amendments.live):
        return choice
    keys, count = sorted(choice), max(params.first_drawn, len(settings.annotators))
    kept = {keys[place] for place in end_to_end(min(count, len(keys)), len(keys))}
    return {key: reason for key, reason in choice.items() if key in kept or reason == REQUESTED}


def goes_on(tables: Tables, state: SessionState, settings: Settings) -> bool:
    """Whether there are key frames to select. The labels decide only which, and are not read."""
    context = _context(tables, state, settings, SelectionParams())
    return bool(_choose(context, state, settings, current_forecast(tables, state)))


def _context(
    tables: Tables, state: SessionState, settings: Settings, params: SelectionParams
) -> SelectionContext:
    """Without labels."""
    clips, frames, target = state.clips, state.frames, settings.target_f1
    return SelectionContext(
        clips=list(clips),
        cuts=[
            cuts if len(clip) else []
            for clip, cuts in zip(clips, tables.labels.cuts(), strict=True)
        ],
        labels=[Boxes.of()] * len(clips),
        asked=state.asked | (state.requested_frames().keys() - state.reviews.keys()),
        reviewed={key for key, review in state.reviews.items() if not review.unreviewed_classes},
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
    finish = finished_by(state, settings)
    asks = state.requested_frames().items()
    requested = {key: REQUESTED for key, number in asks if not finish or number > finish.number}
    if finish:
        return requested
    if again := thin(state.due_again(), context.batch or ROUND_LIMIT):
        return {
            k: NEW_CLASS if state.reviews[k].unreviewed_classes else NO_ZONE for k in again
        } | requested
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
    unreviewed = state.frames - len(context.reviewed)
    sums[1:] *= unreviewed / max(1, labelled)
    return Tally(len(state.reviews), unreviewed, *sums)


def _risks_on(key: FrameKey, context: SelectionContext, classes: int) -> Array:
    boxes, risk = context.labels[key.clip], context.uncertainty[key.clip].risk
    rows = slice(*np.searchsorted(boxes.frame, [key.position, key.position + 1]))
    return np.bincount(boxes.label[rows], risk[rows], classes).astype(float)
