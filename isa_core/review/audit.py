"""The errors that people found in proposals, from which label quality is estimated."""

from collections.abc import Iterator, Mapping

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey
from isa_core.metrics import Counts
from isa_core.selection.base import RANDOM
from isa_core.selection.error_model import Forecast, Observation
from isa_core.store.decisions import Reviews
from isa_core.store.edit_counts import audit_matches, audit_of
from isa_core.store.records import Round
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
        if state.outdates(round_):
            yield []
            continue
        reviewed = _first_looks(state, round_)
        sampled = [key for key in reviewed if round_.requests[key].reason == RANDOM]
        if sampled:
            audits = [audit for audit in audits if audit[0] >= _MIN_TRAINING_FRACTION * selected]
            audits += [(selected, audit_of(reviewed[key])) for key in sampled]
        selected += len(reviewed) - len(sampled)
        yield [counts for _, counts in audits]


def _first_looks(state: SessionState, round_: Round) -> Reviews:
    """Its frames on which someone corrected the model's proposals."""
    own = state.reviews_in(round_).items()
    first = ((key, review) for key, review in own if not round_.requests[key].was_reviewed)
    return {key: review for key, review in first if review.answer.file.role != "unseen"}


def latest_sample(state: SessionState) -> list[Counts]:
    return [[], *samples(state)][-1]


def observations(
    state: SessionState, risks: Mapping[FrameKey, tuple[int, Array]]
) -> list[Observation]:
    """The latest corrected frames whose proposals have `risks`, however they were chosen."""
    rounds = [round_ for round_ in state.rounds if not state.outdates(round_)]
    looks = {k: one for r in rounds for k, one in _first_looks(state, r).items() if k in risks}
    found = []
    for key, review in list(looks.items())[-_MAX_OBSERVATIONS:]:
        matches = audit_matches(review.proposed, review.boxes)
        errors = (
            np.bincount(b.label, minlength=state.classes) for b in (matches.false, matches.missed)
        )
        reviews, risk = risks[key]
        found.append(Observation(reviews, _amended(risk, review, key.clip, state), *errors))
    return found


def _amended(risk: Array, review: Review, clip: int, state: SessionState) -> Array:
    """(classes,) for the proposals that are left after the changes to classes and zones."""
    amendments, risk = state.history.amendments, np.pad(risk, (0, state.classes - len(risk)))
    for old, new in amendments.retired.items():
        if new is not None:
            risk[new] += risk[old]
        risk[old] = 0
    if clip in amendments.zones and (shown := review.answer.shown):
        own = (np.bincount(b.label, minlength=len(risk)) for b in (review.proposed, shown.boxes))
        risk *= next(own) / next(own).clip(1)
    return risk


def stored_forecasts(tables: Tables) -> dict[int, Forecast]:
    """By the round after which each was made."""
    return {n: Forecast(**fields) for n, (_, fields) in tables.forecasts.by_round().items()}


def current_forecast(tables: Tables, state: SessionState) -> Forecast | None:
    """None if there is none yet for the present answers and classes."""
    revision, fields = tables.forecasts.by_round().get(len(state.rounds), (None, {}))
    is_current = revision == state.revision and len(fields["boxes"]) == state.classes
    return Forecast(**fields) if is_current else None
