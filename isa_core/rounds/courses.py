"""What the model trains on this time, and for how long."""

from collections.abc import Callable

from isa_core.adaptation.model import Lessons
from isa_core.media.clip import FrameKey
from isa_core.rounds.learning import Course
from isa_core.rounds.ledger import Ledger
from isa_core.settings import Settings
from isa_core.store.records import Learnt


def plan_course(
    ledger: Ledger,
    lessons: Lessons,
    neighbours: Callable[[], Lessons],
    known: Learnt | None,
    settings: Settings,
) -> Course:
    """`known` is what the model has learnt so far. A new one needs every frame."""
    newest = settings.train_on == "newest" and known
    taught = (newest and _of_newest_round(ledger)) or list(ledger.reviews)
    return Course(lessons, taught, neighbours, _share(ledger, known))


def _of_newest_round(ledger: Ledger) -> list[FrameKey]:
    own = ([key for key in ledger.reviews if key in r.frames] for r in reversed(ledger.rounds))
    return next(filter(None, own), [])


def _share(ledger: Ledger, known: Learnt | None) -> float:
    """A round is worth one training, also if its frames are learnt as they arrive."""
    if known and known.taught == ledger.taught:
        return 0
    if not (known and known.reviews and ledger.rounds):
        return 1
    fresh = sum(review.answer.number > known.answer for review in ledger.reviews.values())
    return min(
        1, max(1, fresh, len(ledger.reviews) - known.reviews) / len(ledger.rounds[-1].frames)
    )
