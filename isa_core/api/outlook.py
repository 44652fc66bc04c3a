"""How good a session's labels are, how much is left to do, and what ends it."""

from typing import Literal, NamedTuple

from exchange.words import listed
from isa_core.engine.finishing import finished_by
from isa_core.estimates import Estimate, estimate, frames_to_confirm
from isa_core.metrics import Counts
from isa_core.review.audit import samples
from isa_core.selection.error_model import Forecast
from isa_core.selection.params import DEFAULTS
from isa_core.selection.stopping import frames_to_reach, frames_worth_asking, poor_classes
from isa_core.settings import AUTO, Settings
from isa_core.store.state import SessionState

Ending = Literal["estimate", "target", "budget", "frames", "finish"]
""""frames" means that no frame is left to ask for."""

_MIN_SAMPLE = 20
"""Frames in the sample that a target's cost is worked out from, before there is a real one."""


class Outlook(NamedTuple):
    by_round: list[Estimate | None]
    """For each round that is over."""
    estimate: Estimate | None
    frames_left: int | None
    ended_by: Ending | None
    finish: str


def read_outlook(
    state: SessionState,
    settings: Settings,
    classes: list[str],
    forecasts: dict[int, Forecast],
    is_done: bool,
) -> Outlook:
    """`forecasts` are by round. With a target, the estimate is that of the random frames."""
    drawn, by_round = list(samples(state)), list[Estimate | None]()
    for number, sample in enumerate(drawn, 1):
        expected = forecasts[number].estimate(classes) if number in forecasts else None
        if settings.target_f1 or (not expected and len(sample) >= DEFAULTS.errors.min_frames):
            expected = estimate(sample, expected.classes if expected else {})
        by_round.append(expected)
    forecast, sample = forecasts.get(len(drawn)), drawn[-1] if drawn else []
    if drawn and state.outdates(state.rounds[len(drawn) - 1]):
        forecast, by_round[-1] = None, None
    latest = by_round[-1] if by_round and len(state.reviews) < state.frames else None
    if any(review.unreviewed_classes for review in state.incomplete.values()) and state.due_again():
        forecast = latest = None
    if is_done:
        ended_by = _ending(state, settings, latest, forecast)
        return Outlook(by_round, latest, 0, ended_by, _ended(ended_by, settings))
    left = _frames_left(state, settings, sample, forecast)
    finish = f"It ends {settings.goal(state.frames)}."
    if left and settings.target_f1 and 2 * (left + len(state.reviews)) > state.frames:
        finish += " That would take most of the footage."
    elif (
        forecast and settings.target == AUTO and (poor := poor_classes(forecast).nonzero()[0]).size
    ):
        finish += f" Still poor: {listed([classes[label] for label in poor])}."
    return Outlook(by_round, latest, left, None, finish)


def _frames_left(
    state: SessionState, settings: Settings, sample: list[Counts], forecast: Forecast | None
) -> int | None:
    due = {*(state.open_round.waiting if state.open_round else ()), *state.due_again()}
    waiting = len(due)
    if finished_by(state, settings):
        return waiting - len(state.due_again())
    most = waiting + max(0, settings.budget_frames(state.frames) - len(state.asked))
    most = min(most, state.frames - len(state.reviews.keys() - due))
    if not settings.target:
        return most
    if not forecast:
        return None
    if settings.target_f1:
        needed = _frames_to_prove(settings.target_f1, sample, forecast)
    else:
        needed = frames_worth_asking(forecast)
    return min(most, max(waiting, needed - (len(state.reviews) - forecast.reviews)))


def _frames_to_prove(target: float, sample: list[Counts], forecast: Forecast) -> int:
    """With the labels as they are, or after improving them to halfway from the target to 1."""
    most, better = forecast.unreviewed, (1 + target) / 2
    boxes = max(1, round(sum(forecast.checked) / forecast.reviews))
    wrong = round((1 - better) * boxes * _MIN_SAMPLE)
    errors = [(wrong + frame) // _MIN_SAMPLE for frame in range(_MIN_SAMPLE)]
    later = frames_to_confirm([Counts(boxes - n, n, n) for n in errors], target, most)
    improved = most if later is None else frames_to_reach(forecast, better) + _MIN_SAMPLE + later
    return min(improved, frames_to_confirm(sample, target, most) or most)


def _ending(
    state: SessionState, settings: Settings, quality: Estimate | None, forecast: Forecast | None
) -> Ending:
    if finished_by(state, settings):
        return "finish"
    if quality and settings.target_f1 and quality.f1.low >= settings.target_f1:
        return "target"
    if len({*state.asked, *state.reviews}) >= state.frames:
        return "frames"
    is_enough = settings.target == AUTO and forecast and not frames_worth_asking(forecast)
    return "estimate" if is_enough else "budget"


def _ended(ended_by: Ending, settings: Settings) -> str:
    target = settings.target_f1
    return {
        "estimate": "The labels are good, and another round would cost more work than it saves.",
        "target": f"The target is reached: the lower bound on F1 is at least {target}.",
        "budget": f"The budget is used{', and the target is not reached' if target else ''}.",
        "frames": "No frame is left to ask for.",
        "finish": "It was finished early. To go on, raise `budget` or `target` in isa.toml.",
    }[ended_by]
