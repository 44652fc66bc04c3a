"""Where the rounds stand, as of one transaction."""

from dataclasses import dataclass

from exchange.boxes import Boxes
from isa_core.decisions.effects import amend_reviews
from isa_core.media.clip import FrameKey
from isa_core.rounds.reviews import Review, settle
from isa_core.store.records import Decision, Round
from isa_core.store.tables import Tables


@dataclass(frozen=True)
class Ledger:
    rounds: list[Round]
    proposals: dict[FrameKey, Boxes]
    reviews: dict[FrameKey, Review]
    decisions: list[Decision]
    """Those that stand: not undone, and not overruled by a later answer."""
    classes: int
    additions: int
    revision: int
    learnt_up_to: int | None

    @classmethod
    def read(cls, tables: Tables) -> "Ledger":
        proposals = tables.proposals()
        decisions = tables.decisions()
        chosen = {answer: d.after_answer for d in decisions for answer in d.answers}
        nothing = Boxes.of()  # was proposed for an imported frame
        reviews = {
            key: settle(history, proposals.get(key, nothing), chosen)
            for key, history in tables.answers().items()
        }
        reviews, decisions = amend_reviews(reviews, decisions)
        counts = len(tables.classes().names), tables.additions()
        revisions = tables.revision(), tables.learnt_up_to()
        return cls(tables.rounds(), proposals, reviews, decisions, *counts, *revisions)

    @property
    def labels_are_current(self) -> bool:
        return self.learnt_up_to == self.revision

    @property
    def open_round(self) -> Round | None:
        """The round that still waits for people."""
        last = self.rounds[-1] if self.rounds else None
        return last if last and not last.cut_short and self.unreviewed(last) else None

    def unreviewed(self, round_: Round) -> list[FrameKey]:
        return [key for key in round_.frames if key not in self.reviews]

    def wishes(self) -> set[FrameKey]:
        """Frames that a person wants in the next round."""
        wanted = {FrameKey(d.clip, d.position) for d in self.decisions if d.kind == "ask"}
        return {key for key in wanted if key not in self.proposals and key not in self.reviews}
