"""The errors that people found in proposals, from which label quality is estimated."""

from collections.abc import Iterator, Mapping

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey
from isa_core.metrics import Counts
from isa_core.selection.base import RANDOM
from isa_core.selection.error_model import Forecast, Observation
from isa_core.store.edit_counts import audit_matches, audit_of
from isa_core.store.reviews import Review
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables

_MIN_TRAINING_FRACTION = 0.6
"""An audit stays valid if its model had at least this fraction of the current training frames."""
_MAX_OBSERVATIONS = 1000


def samples(state: SessionState) -> Iterator[list[Counts]]:
    """For each round that is over, the random frames that measure the labels at that time.

    Labels improve from round to round, so old frames drop out. A round that is still open does
    not count, as people may do the easy frames first.
    """
    audits: list[tuple[int, Counts]] = []
    selected = 0
    for round_ in state.rounds[: -1 if state.open_round else None]:
        if round_.predates(state.classes, state.additions):
            yield []
            continue
        reviewed = [key for key in round_.frames if _was_seen(state.reviews.get(key))]
        sampled = [key for key in reviewed if round_.reasons[key] == RANDOM]
        if sampled:
            audits = [audit for audit in audits if audit[0] >= _MIN_TRAINING_FRACTION * selected]
            audits += [(selected, audit_of(state.reviews[key])) for key in sampled]
        selected += len(reviewed) - len(sampled)
        yield [counts for _, counts in audits]


def _was_seen(review: Review | None) -> bool:
    return review is not None and review.answer.file.role != "unseen"


def latest_sample(state: SessionState) -> list[Counts]:
    return [[], *samples(state)][-1]


def observations(
    state: SessionState, risks: Mapping[FrameKey, tuple[int, Array]]
) -> list[Observation]:
    """The latest corrected frames whose proposals have `risks`, however they were chosen."""
    rounds = [r for r in state.rounds if not r.predates(state.classes, state.additions)]
    keys = [k for r in rounds for k in r.frames if k in risks and _was_seen(state.reviews.get(k))]
    found = []
    for key in keys[-_MAX_OBSERVATIONS:]:
        matches = audit_matches(state.reviews[key].proposed, state.reviews[key].boxes)
        errors = (
            np.bincount(b.label, minlength=state.classes) for b in (matches.false, matches.missed)
        )
        found.append(Observation(*risks[key], *errors))
    return found


def stored_forecasts(tables: Tables) -> dict[int, Forecast]:
    """By the round after which each was made."""
    return {n: Forecast(**fields) for n, (_, fields) in tables.forecasts.by_round().items()}


def current_forecast(tables: Tables, state: SessionState) -> Forecast | None:
    """None if there is none yet for the present answers and classes."""
    revision, fields = tables.forecasts.by_round().get(len(state.rounds), (None, {}))
    is_current = revision == state.revision and len(fields["boxes"]) == state.classes
    return Forecast(**fields) if is_current else None
