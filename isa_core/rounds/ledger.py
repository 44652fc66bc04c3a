"""Where the rounds stand, as of one transaction."""

from dataclasses import dataclass

from exchange.boxes import Boxes
from isa_core.media.clip import Clip, FrameKey
from isa_core.rounds.reviews import Review, settle
from isa_core.selection import STRATEGIES
from isa_core.settings import Settings
from isa_core.store.records import Round
from isa_core.store.tables import Tables


@dataclass(frozen=True)
class Ledger:
    rounds: list[Round]
    proposals: dict[FrameKey, Boxes]
    reviews: dict[FrameKey, Review]
    newest_answer: int
    learnt_up_to: int | None

    @classmethod
    def read(cls, tables: Tables) -> "Ledger":
        proposals = tables.proposals()
        nothing = Boxes.of()  # was proposed for an imported frame
        reviews = {
            key: settle(history, proposals.get(key, nothing))
            for key, history in tables.answers().items()
        }
        return cls(
            tables.rounds(), proposals, reviews, tables.newest_answer(), tables.learnt_up_to()
        )

    @property
    def labels_are_current(self) -> bool:
        return self.learnt_up_to == self.newest_answer

    @property
    def open_round(self) -> Round | None:
        """The round that still waits for people."""
        last = self.rounds[-1] if self.rounds else None
        return last if last and not last.cut_short and self.unreviewed(last) else None

    def unreviewed(self, round_: Round) -> list[FrameKey]:
        return [key for key in round_.frames if key not in self.reviews]

    def next_frames(self, clips: list[Clip], settings: Settings) -> list[FrameKey]:
        """What the next round would ask for. None: the budget is used.

        The strategy plans as if nothing had been imported, and imported frames are left out.
        """
        lengths = [len(clip) for clip in clips]
        budget = settings.budget_frames(sum(lengths))
        passed = set(self.proposals)
        while keys := STRATEGIES[settings.strategy].choose(lengths, passed, budget):
            if due := [key for key in keys if key not in self.reviews]:
                return due
            passed.update(keys)
        return []
