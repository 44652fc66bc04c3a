"""Making and undoing decisions. Each is one short transaction, and safe beside the engine."""

from collections.abc import Collection, Hashable
from pathlib import Path

from exchange.errors import IsaError
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review.storing import name_of
from isa_core.store.decisions import builds_on, overlapping
from isa_core.store.edits import same
from isa_core.store.labels import clip_labels
from isa_core.store.records import Decision
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace


class Decider:
    """`Session.decide`. Each method returns a message that says what it did.

    A frame is named by its token. `seen` is the `Footage.version` that the person looked at: if
    the labels have changed since, track ids may mean other objects, and nothing is done.
    """

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress

    def accept(self, frame: str, seen: Hashable = None) -> str:
        """Makes a frame reviewed, with the boxes that it has now."""
        workspace, key = self._workspace, self._workspace.key(frame)
        with workspace.writing() as tables:
            state = self._state(tables, seen)
            if key in state.reviews:
                raise IsaError(f"{workspace.token(key)} is reviewed already.")
            if not state.has_boxes(key):
                raise IsaError("Nothing is proposed yet. Wait for the engine to label this frame.")
            boxes = clip_labels(workspace.clips, tables, state)[key.clip]
            boxes = boxes[boxes.frame == key.position]
            summary = f"Accepted {workspace.token(key)} with its {counted(len(boxes), 'box')}."
            return self._store(tables, state, Decision("accept", summary, *key, boxes))

    def ask(self, frame: str) -> str:
        """Puts a frame into the next round, even if the budget is used."""
        key = self._workspace.key(frame)
        token = self._workspace.token(key)
        with self._workspace.writing() as tables:
            state = SessionState.read(tables)
            for round_ in (round_ for round_ in state.rounds if key in round_.frames):
                folder = self._workspace.folder(round_.number).path
                raise IsaError(f"{token} is in round {round_.number}. Correct it in {folder}.")
            if key in state.reviews or key in state.requested_frames():
                what = "reviewed" if key in state.reviews else "asked for"
                raise IsaError(f"{token} is {what} already.")
            return self._store(tables, state, Decision("ask", f"Asked for {token}.", *key))

    def delete_track(self, track: int, seen: Hashable = None) -> str:
        return self._change_track(track, None, seen)

    def relabel_track(self, track: int, name: str, seen: Hashable = None) -> str:
        return self._change_track(track, name, seen)

    def settle(
        self, file: str | Path, annotator: str | None = None, frames: Collection[str] = ()
    ) -> str:
        """Lets `file` win its conflicts, or only those on `frames`. Its other frames stay as they
        are. `file` is its path, its name in the conflict's message, or its copy in `returns/`."""
        workspace = self._workspace
        names, keys = {str(file), name_of(Path(file), workspace)}, set(map(workspace.key, frames))
        with workspace.writing() as tables:
            state, winners = SessionState.read(tables), []
            for key, review in state.reviews.items():
                own = [
                    answer
                    for answer in (review.answer, *review.conflicting)
                    if names & {answer.file.sent_as, f"returns/{answer.file.copy}"}
                    and annotator in (None, answer.annotator)
                ]
                if review.conflicting and (not keys or key in keys):
                    if len(own) > 1 and not all(same(a.boxes, own[0].boxes) for a in own):
                        raise IsaError(
                            f"{file}: it has both sides. Name the annotator who is right, or the "
                            "copy in returns/ that `isa status` names."
                        )
                    winners += [answer.number for answer in own[:1]]
            if not winners:
                raise IsaError(f"{file}: not in any conflict. Name a file as `isa status` does.")
            winner = annotator or Path(file).name
            summary = f"Settled {counted(len(winners), 'frame')} for {winner}."
            return self._store(tables, state, Decision("settle", summary, answers=tuple(winners)))

    def undo(self, number: int | None = None) -> str:
        """Undoes the newest decision in effect, or the one with this number in `standing()`."""
        with self._workspace.writing() as tables:
            state = SessionState.read(tables)
            found = [d for d in state.decisions if number in (None, d.number)]
            if not found:
                which = (
                    "There is no decision" if number is None else f"No decision {number} is active"
                )
                raise IsaError(f"{which}, so there is nothing to undo.")
            decision = found[-1]
            for later in (other for other in state.decisions if builds_on(other, decision)):
                raise IsaError(
                    f"Decision {later.number} changed the same track afterwards. Undo that first."
                )
            tables.undo_decision(decision.number, _changes_training_set(decision, state))
            message = f"Undone: {decision.summary}"
            if decision.kind == "ask" and decision[2:4] in state.proposals:
                message += " Its round has begun, so the frame stays in it."
            return self._report(tables, message)

    def standing(self) -> dict[int, str]:
        """The decisions in effect by number: not undone, nor overruled by a later answer."""
        return {d.number: d.summary for d in self._workspace.state().decisions}

    def _change_track(self, track: int, name: str | None, seen: Hashable) -> str:
        with self._workspace.writing() as tables:
            state, classes = self._state(tables, seen), tables.classes()
            label = 0 if name is None else classes.find(name)
            for clip, labels in enumerate(clip_labels(self._workspace.clips, tables, state)):
                boxes = labels.objects[labels.objects.track == track]
                if len(boxes) and self._workspace.clips[clip].tracked:
                    first = self._workspace.token(FrameKey(clip, int(boxes.frame[0])))
                    was = classes.names[boxes.label[0]]
                    what = f"track {track} ({was}, {counted(len(boxes), 'box')} from {first})"
                    summary, beside = f"Deleted {what}.", overlapping(boxes, labels)
                    decision = Decision("delete", summary, clip, boxes=boxes, beside=beside)
                    if name is not None:
                        summary = f"Relabelled {what} as {classes.names[label]}."
                        decision = decision._replace(kind="relabel", summary=summary, label=label)
                    return self._store(tables, state, decision)
        raise IsaError(f"There is no track {track}. `isa footage` lists the tracks.")

    def _state(self, tables: Tables, seen: Hashable) -> SessionState:
        if seen not in (None, tables.version()):
            raise IsaError("The labels changed just now, so nothing was done. Look, and try again.")
        return SessionState.read(tables)

    def _store(self, tables: Tables, state: SessionState, decision: Decision) -> str:
        decision = decision._replace(after_answer=tables.newest_answer())
        tables.add_decision(decision, _changes_training_set(decision, state))
        return self._report(tables, decision.summary)

    def _report(self, tables: Tables, message: str) -> str:
        tables.log(message)
        self._progress.say(message)
        return message


def _changes_training_set(decision: Decision, state: SessionState) -> bool:
    if decision.kind in ("delete", "relabel"):
        return any((decision.clip, at) in state.reviews for at in decision.boxes.frame.tolist())
    return decision.kind != "ask"
