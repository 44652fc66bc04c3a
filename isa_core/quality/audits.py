"""What people made of the frames that were drawn at random."""

from collections.abc import Iterator

from isa_core.evaluation.counts import Counts
from isa_core.quality.marks import audit_of
from isa_core.rounds.ledger import Ledger
from isa_core.rounds.reviews import Review
from isa_core.selection.reasons import RANDOM

_ALIKE = 0.6
"""Labels made from at least this share of the chosen frames are taken to be about as good."""


def samples(ledger: Ledger) -> Iterator[list[Counts]]:
    """For each round that is over, the random frames that tell of the labels at that time.

    Labels improve from round to round, so old frames drop out. A round that is still open does
    not count, as people may do the easy frames first.
    """
    audits: list[tuple[int, Counts]] = []
    chosen = 0
    for round_ in ledger.rounds[: -1 if ledger.open_round else None]:
        # Nobody looked for the newer classes, and nothing was drawn from the newer footage.
        if round_.classes < ledger.classes or round_.additions < ledger.additions:
            yield []
            continue
        reviewed = [key for key in round_.frames if _was_seen(ledger.reviews.get(key))]
        drawn = [key for key in reviewed if round_.reasons[key] == RANDOM]
        if drawn:
            audits = [(age, counts) for age, counts in audits if age >= _ALIKE * chosen]
            audits += [(chosen, audit_of(ledger.reviews[k])) for k in drawn]
        chosen += len(reviewed) - len(drawn)
        yield [counts for _, counts in audits]


def _was_seen(review: Review | None) -> bool:
    return review is not None and review.answer.file.role != "unseen"


def latest_sample(ledger: Ledger) -> list[Counts]:
    return [[], *samples(ledger)][-1]
