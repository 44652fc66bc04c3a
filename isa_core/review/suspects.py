"""The reviewed frames that look careless, as of the engine's last check."""

from dataclasses import dataclass

from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables


@dataclass(frozen=True)
class Suspect:
    frame: str
    """Its token."""
    annotator: str | None
    missing: int
    """Objects that seem to have no box."""
    wrong: int
    """Boxes that seem to be misplaced, or of another class."""

    @property
    def cause(self) -> str:
        missing = f"{counted(self.missing, 'object')} with no box" * bool(self.missing)
        wrong = f"{counted(self.wrong, 'box')} that may be wrong" * bool(self.wrong)
        return ", ".join(filter(None, (missing, wrong)))

    def __str__(self) -> str:
        return f"{self.frame}{f' (by {self.annotator})' * bool(self.annotator)}: {self.cause}"


def read_suspects(tables: Tables, state: SessionState) -> dict[FrameKey, Suspect]:
    """In frame order, without those that someone has confirmed or looked at again since."""
    confirmations = state.history.amendments.of_kind("confirm")
    confirmed = {FrameKey(d.clip, d.position): d.after_answer for d in confirmations}
    found = {}
    for key, (number, *errors) in sorted(tables.forecasts.suspects().items()):
        if not (review := state.reviews.get(key)) or review.answer.number != number:
            continue
        answer = review.answer
        is_second_look = answer.shown and answer.shown.was_reviewed and answer.shown.decision
        if confirmed.get(key, -1) < number and not is_second_look:
            found[key] = Suspect(
                state.clips[key.clip].token(key.position), answer.annotator, *errors
            )
    return found
