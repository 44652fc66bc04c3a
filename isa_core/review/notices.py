"""Notices about missing sources, and about the boxes that were skipped in otherwise valid files."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping

from exchange.words import counted, listed
from isa_core.media.clip import FrameKey
from isa_core.store.records import Problem
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def find_notices(workspace: Workspace, state: SessionState) -> list[Problem]:
    return [*_missing(workspace, state), *_skipped(workspace, state)]


def _missing(workspace: Workspace, state: SessionState) -> Iterator[Problem]:
    for clip in (state.clips[number] for number in sorted(state.missing)):
        yield Problem(
            "notice",
            str(clip.path),
            "this footage is missing, so its labels stay as they are and none of it is asked for.",
            f"Put it back, or run {workspace.command('relocate', 'PLACE')} or "
            f"{workspace.command('remove', clip.source)}",
        )


def _skipped(workspace: Workspace, state: SessionState) -> list[Problem]:
    """One notice for each file, until it is corrected or another round's answers are all in."""
    over = state.rounds[: -1 if state.open_round else None]
    newest = (review for round_ in over[-1:] for review in state.reviews_in(round_).values())
    since = min((review.answer.number for review in newest), default=0)
    causes: dict[str, Counter[str]] = defaultdict(Counter)
    frames: dict[str, list[FrameKey]] = defaultdict(list)
    for key, (answer, *_) in state.reviews.items():
        if answer.skipped and answer.number >= since:
            causes[answer.file.sent_as].update(answer.skipped)
            frames[answer.file.sent_as].append(key)
    return [
        Problem(
            "notice",
            str(workspace.root / name),
            f"skipped {by_cause(own, 'box')} on {workspace.name_frames(frames[name])}.",
            "If an object is missing there, draw it again and submit the file once more.",
        )
        for name, own in causes.items()
    ]


def by_cause(counts: Mapping[str, int], noun: str) -> str:
    causes = [f"{counted(count, noun)} ({cause})" for cause, count in counts.items() if count]
    return listed(causes, len(causes))
