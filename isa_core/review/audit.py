"""What people made of the frames that were drawn at random."""

from collections.abc import Iterator

from isa_core.metrics import Counts
from isa_core.selection.base import RANDOM
from isa_core.store.edit_counts import audit_of
from isa_core.store.reviews import Review
from isa_core.store.state import SessionState

_ALIKE = 0.6
"""Labels made from at least this share of the chosen frames are taken to be about as good."""


def samples(state: SessionState) -> Iterator[list[Counts]]:
    """For each round that is over, the random frames that tell of the labels at that time.

    Labels improve from round to round, so old frames drop out. A round that is still open does
    not count, as people may do the easy frames first.
    """
    audits: list[tuple[int, Counts]] = []
    chosen = 0
    for round_ in state.rounds[: -1 if state.open_round else None]:
        # Nobody looked for the newer classes, and nothing was drawn from the newer footage.
        if round_.classes < state.classes or round_.additions < state.additions:
            yield []
            continue
        reviewed = [key for key in round_.frames if _was_seen(state.reviews.get(key))]
        drawn = [key for key in reviewed if round_.reasons[key] == RANDOM]
        if drawn:
            audits = [(age, counts) for age, counts in audits if age >= _ALIKE * chosen]
            audits += [(chosen, audit_of(state.reviews[k])) for k in drawn]
        chosen += len(reviewed) - len(drawn)
        yield [counts for _, counts in audits]


def _was_seen(review: Review | None) -> bool:
    return review is not None and review.answer.file.role != "unseen"


def latest_sample(state: SessionState) -> list[Counts]:
    return [[], *samples(state)][-1]
