"""The audit: errors on the randomly sampled frames, from which label quality is estimated."""

from collections.abc import Iterator

from isa_core.metrics import Counts
from isa_core.selection.base import RANDOM
from isa_core.store.edit_counts import audit_of
from isa_core.store.reviews import Review
from isa_core.store.state import SessionState

_MIN_TRAINING_FRACTION = 0.6
"""An audit stays valid if its model had at least this fraction of the current training frames."""


def samples(state: SessionState) -> Iterator[list[Counts]]:
    """For each round that is over, the random frames that measure the labels at that time.

    Labels improve from round to round, so old frames drop out. A round that is still open does
    not count, as people may do the easy frames first.
    """
    audits: list[tuple[int, Counts]] = []
    selected = 0
    for round_ in state.rounds[: -1 if state.open_round else None]:
        # Nobody looked for the newer classes, and nothing was sampled from the newer footage.
        if round_.classes < state.classes or round_.additions < state.additions:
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
