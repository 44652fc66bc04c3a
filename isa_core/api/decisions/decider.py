"""`Session.decide`: the decisions about frames, tracks and answers, and the end of the session."""

from collections.abc import Collection, Hashable, Sequence
from os import PathLike
from pathlib import Path

from exchange.errors import IsaError
from exchange.instructions import read_guide
from exchange.words import counted
from isa_core.api.decisions.answers import settling, withdrawing
from isa_core.api.decisions.log import Log
from isa_core.api.decisions.tracks import Tracks
from isa_core.engine.finishing import finished_by, terms_of
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review.inbox import Inbox
from isa_core.review.requests import add_to_open_round, update_request
from isa_core.review.suspects import read_suspects
from isa_core.store.labels import clip_labels
from isa_core.store.records import Decision
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

Frame = str | int
"""Its token, its image's name, or its number if the session has one clip."""


class Decider:
    """Each method returns a message that says what it did.

    `seen` is the `Footage.version` that the person looked at: if the labels have changed since,
    nothing is done.
    """

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress, self._log = workspace, progress, Log(workspace, progress)

    def accept(self, frame: Frame, seen: Hashable = None) -> str:
        """Makes a frame reviewed, with the boxes that it has now. A reviewed one that is suspect,
        or is asked for again, is confirmed."""
        key = self._workspace.key(frame)
        with self._log.entry(seen) as entry:
            state, token = entry.state, self._workspace.token(key)
            if (review := state.reviews.get(key)) and review.is_complete:
                if not (_is_waiting(key, state) or key in read_suspects(entry.tables, state)):
                    raise IsaError(f"{token} is reviewed already.")
                return entry.add(
                    Decision("confirm", f"Confirmed {token} as it was reviewed.", *key)
                )
            if not (review or state.has_boxes(key)):
                raise IsaError("Nothing is proposed yet. Wait for the engine to label this frame.")
            boxes = clip_labels(state.clips, entry.tables, state)[key.clip]
            boxes, scope = (
                boxes[boxes.frame == key.position],
                state.history.amendments.scope(key.clip),
            )
            summary = f"Accepted {token} with its {counted(len(boxes), 'box')}."
            return entry.add(Decision("accept", summary, *key, boxes, text=scope.as_text()))

    def ask(self, frame: Frame) -> str:
        """Puts any frame into the open round, or else into the next, even if the budget is used."""
        key = self._workspace.key(frame)
        with self._log.entry() as entry:
            state, token = entry.state, self._workspace.token(key)
            if state.open_round and key in state.open_round.waiting:
                folder = self._workspace.folder(number := state.open_round.number).path
                raise IsaError(f"{token} is in round {number}. Correct it in {folder}.")
            if key in state.requested_frames():
                raise IsaError(f"{token} is asked for already.")
            entry.tables.add_decision(Decision("ask", f"Asked for {token}.", *key), None)
            why = add_to_open_round(self._workspace, entry.tables, key)
            where = (
                f"{why}, so it comes in the next."
                if why
                else f"It is in round {len(state.rounds)} now."
            )
            message = entry.report(f"Asked for {token}. {where}")
        update_request(self._workspace)
        return message

    def delete_track(self, track: int, seen: Hashable = None) -> str:
        with self._log.entry(seen) as entry:
            return entry.add(Tracks(entry).delete(track))

    def relabel_track(self, track: int, name: str, seen: Hashable = None) -> str:
        with self._log.entry(seen) as entry:
            return entry.add(Tracks(entry).relabel(track, name))

    def merge_tracks(self, tracks: Sequence[int], seen: Hashable = None) -> str:
        """They are one object, which keeps the id of the track that starts first."""
        with self._log.entry(seen) as entry:
            return entry.add(Tracks(entry).merge(tracks))

    def split_track(self, track: int, frame: Frame, seen: Hashable = None) -> str:
        """From that frame on it is another object, with a new id."""
        with self._log.entry(seen) as entry:
            return entry.add(Tracks(entry).split(track, frame))

    def swap_tracks(self, first: int, second: int, frame: Frame, seen: Hashable = None) -> str:
        """From that frame on, each has the other's boxes."""
        with self._log.entry(seen) as entry:
            return entry.add(Tracks(entry).swap(first, second, frame))

    def settle(
        self, file: str | Path, annotator: str | None = None, frames: Collection[str] = ()
    ) -> str:
        """Lets `file` win its conflicts, or only those on `frames`. Its other frames stay as they
        are. `file` is its path, its name in the conflict's message, or its copy in `returns/`."""
        keys = set(map(self._workspace.key, frames))
        with self._log.entry() as entry:
            return entry.add(settling(entry, file, annotator, keys))

    def withdraw(
        self,
        frames: Frame | Collection[Frame] = (),
        *,
        round: int | None = None,
        annotator: str | None = None,
        file: str | Path | None = None,
    ) -> str:
        """Takes back the answers that meet all the given conditions. A frame with no other answer
        is unreviewed again, and the next training starts from a new model."""
        keys = set(map(self._workspace.key, [frames] if isinstance(frames, str | int) else frames))
        with self._log.entry() as entry:
            decision = withdrawing(entry, keys, round, annotator, file)
            entry.add(decision)
            before, after = entry.state.reviews, SessionState.read(entry.tables).reviews
            entry.report(f"Unreviewed again: {counted(len(before) - len(after), 'frame')}.")
            return " ".join(entry.messages)

    def guide(self, file: str | PathLike[str]) -> str:
        """Puts this text file at the top of the README of the open round and of every later one."""
        text = read_guide(Path(file))
        with self._log.entry() as entry:
            message = entry.add(guide_decision(Path(file), text))
        update_request(self._workspace)
        return message

    def finish(self) -> str:
        """Asks for no more frames. `Session.finish` also brings the labels up to date."""
        Inbox(self._workspace, self._progress).scan()
        with self._log.entry() as entry:
            state, settings = entry.state, self._workspace.settings()
            if finished_by(state, settings) and not (state.open_round or state.requested_frames()):
                return "The session is finished already."
            summary, round_ = (
                f"Finished with {counted(len(state.reviews), 'reviewed frame')}.",
                state.open_round,
            )
            if round_:
                summary += (
                    f" Round {round_.number} ends without {counted(len(round_.waiting), 'frame')}."
                )
            number, terms = round_.number if round_ else 0, terms_of(state, settings)
            return entry.add(Decision("finish", summary, position=number, text=terms))

    def undo(self, number: int | None = None) -> str:
        """Undoes the newest decision in effect, or the one with this number in `standing()`."""
        with self._log.entry() as entry:
            found = [d for d in entry.state.decisions if number in (None, d.number)]
            if not found:
                which = (
                    "There is no decision" if number is None else f"No decision {number} is active"
                )
                raise IsaError(f"{which}, so there is nothing to undo.")
            message = entry.undo(found[-1])
        update_request(self._workspace)
        return message

    def standing(self) -> dict[int, str]:
        """The decisions in effect by number: not undone, nor overruled by a later answer."""
        return {d.number: d.summary for d in self._workspace.state().decisions}


def guide_decision(file: Path, text: str) -> Decision:
    return Decision("guide", f"Put {file.name} at the top of every round's README.", text=text)


def _is_waiting(key: FrameKey, state: SessionState) -> bool:
    return state.open_round is not None and key in state.open_round.waiting
