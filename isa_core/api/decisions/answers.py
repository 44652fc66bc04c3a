"""The decisions about people's answers: settling a conflict, and withdrawing bad work."""

from collections.abc import Collection
from pathlib import Path

from exchange.errors import IsaError
from exchange.names import class_key
from exchange.words import counted, listed
from isa_core.api.decisions.log import Entry
from isa_core.media.clip import FrameKey
from isa_core.review.storing import name_of
from isa_core.store.edits import same
from isa_core.store.records import Answer, Decision
from isa_core.store.workspace import Workspace


def settling(
    entry: Entry, file: str | Path, annotator: str | None, keys: Collection[FrameKey]
) -> Decision:
    names, winners = _names_of(file, entry.workspace), []
    for key, review in entry.state.reviews.items():
        sides = (review.answer, *review.conflicting)
        own = [a for a in sides if _is_from(a, names) and annotator in (None, a.annotator)]
        if review.conflicting and (not keys or key in keys):
            if len(own) > 1 and not all(same(a.boxes, own[0].boxes) for a in own):
                raise IsaError(
                    f"{file}: it has both sides. Name the annotator who is right, or the "
                    "copy in returns/ that `isa status` names."
                )
            winners += [answer.number for answer in own[:1]]
    if not winners:
        raise IsaError(f"{file}: not in any conflict. Name a file as `isa status` does.")
    summary = f"Settled {counted(len(winners), 'frame')} for {annotator or Path(file).name}."
    return Decision("settle", summary, answers=winners)


def withdrawing(
    entry: Entry,
    keys: Collection[FrameKey],
    round_: int | None,
    annotator: str | None,
    file: str | Path | None,
) -> Decision:
    """Of the answers that meet all the conditions that are given."""
    state, workspace = entry.state, entry.workspace
    if not keys and round_ is None and annotator is None and file is None:
        raise IsaError("Say what to withdraw: name frames, or give --round, --annotator or --file.")
    names = None if file is None else _names_of(file, workspace)

    def is_meant(answer: Answer) -> bool:
        return (
            round_ in (None, answer.shown and answer.shown.round)
            and (annotator is None or class_key(annotator) == class_key(_author(answer)))
            and (names is None or _is_from(answer, names))
        )

    reviews = {key: one for key, one in sorted(state.reviews.items()) if not keys or key in keys}
    answers = {a.number: key for key, one in reviews.items() for a in one.history if is_meant(a)}
    accepted = {
        decision.number: key
        for decision in state.history.amendments.of_kind("accept")
        if (key := FrameKey(decision.clip, decision.position)) in reviews
        and annotator is file is None
        and (round_ is None or key in state.history.by_round.get(round_, ()))
    }
    if not (frames := sorted({*answers.values(), *accepted.values()})):
        people = sorted({_author(a) for one in state.reviews.values() for a in one.history} - {""})
        known = f" The annotators are {listed(people, 20)}." if people and annotator else ""
        raise IsaError(
            f"No reviewed frame fits that, so nothing was withdrawn.{known} See `isa log`."
        )
    summary = (
        f"Withdrew the work on {counted(len(frames), 'frame')}: {workspace.name_runs(frames)}."
    )
    return Decision("withdraw", summary, answers=list(answers), cancels=list(accepted))


def _author(answer: Answer) -> str:
    """Whoever's folder the frame was in, if the file does not say."""
    return answer.annotator or (answer.shown and answer.shown.annotator) or ""


def _names_of(file: str | Path, workspace: Workspace) -> set[str]:
    """`file` is a path, a name from a message, or a copy in `returns/`."""
    return {str(file), name_of(Path(file), workspace)}


def _is_from(answer: Answer, names: set[str]) -> bool:
    """A folder stands for the files in it."""
    sent_as = answer.file.sent_as
    in_folder = (sent_as.startswith(f"{name.rstrip('/')}/") for name in names)
    return bool(names & {sent_as, f"returns/{answer.file.copy}"}) or any(in_folder)
