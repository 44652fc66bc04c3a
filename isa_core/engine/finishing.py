"""Whether a session that someone has finished stays so."""

import json

from isa_core.settings import AUTO, Settings
from isa_core.store.records import Decision
from isa_core.store.state import SessionState


def terms_of(state: SessionState, settings: Settings) -> str:
    """What a `finish` keeps, to tell later whether more is wanted."""
    budget = settings.budget_frames(state.frames)
    return json.dumps([settings.budget, budget, _rank(settings.target), state.additions])


def finished_by(state: SessionState, settings: Settings) -> Decision | None:
    """The `finish`, until the session gets a higher budget or target, footage or a class."""
    for finish in state.history.amendments.of_kind("finish")[-1:]:
        setting, budget, target, additions = json.loads(finish.text)
        now = settings.budget_frames(state.frames)
        # No budget is higher than the default, so any that leaves frames to ask for counts as such.
        has_more = now > budget or (budget >= state.frames and now > len(state.asked))
        added = (d.number for d in state.history.amendments.of_kind("add_class") if not d.absent)
        later = (r for r in state.history.latest.values() if r.number > finish.after_request)
        if not (
            (settings.budget != setting and has_more)
            or _rank(settings.target) > target
            or state.additions > additions
            or max(added, default=0) > finish.number
            or any(not request.decision for request in later)
        ):
            return finish
    return None


def _rank(target: float | str) -> float:
    """ "auto" is more than no target, and less than any that is to be proved."""
    return 1e-9 if target == AUTO else float(target)
