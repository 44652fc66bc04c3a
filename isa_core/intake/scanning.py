"""Looking through the exchange folder for what people have handed in."""

import shlex
from collections.abc import Callable, Hashable
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

from exchange.errors import BadFile
from exchange.folder import RoundFolder, post_notes
from exchange.parcel import Parcel, companions
from exchange.stability import signature, wait_until_stable
from isa_core.intake import holding
from isa_core.intake.doubts import MaybeUnopened
from isa_core.intake.reading import UnknownClass
from isa_core.intake.statements import Counting
from isa_core.intake.storing import name_of, printable
from isa_core.intake.taking import Taken, Taker
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.store.records import Problem, Round, Sender
from isa_core.store.workspace import Workspace

_FILES_NAMED = 3
_HELD = "Once the session knows the class, this file goes in without being sent again."


class HandIn(NamedTuple):
    """`isa submit` with no file: as if the folder held a `DONE`."""

    round: int
    annotator: str | None
    partial: bool
    """Its untouched frames are not accepted."""


class _Outcome(NamedTuple):
    refusal: Problem | None = None
    drafts: frozenset[FrameKey] = frozenset()


class Intake:
    """Remembers each file, so that `watch` reads it again only if it or the session changed."""

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._seen: dict[Path, tuple[Hashable, Hashable, _Outcome]] = {}
        """What the file and the session were like when it was read, and what came of it."""
        self._session: Hashable = None
        self._taker = Taker(workspace)

    def scan(self, hand_in: HandIn | None = None) -> dict[Path, str]:
        """Takes in everything new in every round's folder. Returns the refused files."""
        self._taker = Taker(self._workspace)
        with self._workspace.reading() as tables:
            rounds, classes, held = tables.rounds(), tables.classes(), tables.held()
            self._session = len(rounds), tables.newest_answer(), repr(classes)
        refused, forgotten = self._scan_held(held), list[Problem]()
        blocked = bool(refused)
        for round_ in rounds:
            named = hand_in if hand_in and hand_in.round == round_.number else None
            outcomes = self._scan_round(round_, named, blocked)
            refused |= {path: found.refusal for path, found in outcomes.items() if found.refusal}
            drafts = [path for path, found in outcomes.items() if found.drafts]
            if drafts and (round_ != rounds[-1] or round_.cut_short or not self._waiting(round_)):
                forgotten.append(self._about_drafts(drafts))
        problems = [*refused.values(), *forgotten]
        with self._workspace.reading() as tables:
            changed = tables.problems() != problems
        if changed:
            with self._workspace.writing() as tables:
                tables.replace_problems(problems)
        return {path: problem.advice for path, problem in refused.items()}

    def _scan_held(self, held: dict[str, Sender]) -> dict[Path, Problem]:
        senders = {self._workspace.held / name: sender for name, sender in held.items()}

        def take(copy: Path) -> Taken:
            return self._taker.handed_in(holding.read_held(copy, senders[copy]), senders[copy])

        refused = {}
        outcomes = self._take_new(list(senders), "held", take)
        for copy, sender in senders.items():
            if copy in outcomes and (problem := outcomes[copy].refusal):
                note = f"(a copy of {sender.sent_as}; delete it to give it up)"
                refused[copy] = problem._replace(cause=f"{note} {problem.cause}")
            else:
                holding.release(self._workspace, copy)
        return refused

    def _scan_round(
        self, round_: Round, named: HandIn | None, blocked: bool
    ) -> dict[Path, _Outcome]:
        """Accepting the proposals would pass over the corrections in a file that was refused."""
        top = self._workspace.folder(round_.number)

        def counting(annotator: str | None) -> Counting:
            if self._is_handed_in(top.share(annotator), round_):
                return "changes"
            if named and named.annotator == annotator:
                return "edits" if named.partial else "changes"
            return "marks"

        for_all = "changes" if round_.handed_in else counting(None)
        outcomes, accepting = self._scan_folder(top, None, round_.annotators, for_all), []
        blocked = blocked or _any_refused(outcomes)
        for annotator in round_.annotators:
            own = counting(annotator)
            how = for_all if own == "marks" else own
            found = self._scan_folder(top.share(annotator), annotator, [], how)
            outcomes |= found
            if own == "changes" and not _any_refused(found):
                accepting.append(annotator)
        if not blocked:
            everyone = [None] if for_all == "changes" and not _any_refused(outcomes) else []
            for whose in (*accepting, *everyone):
                outcomes |= self._accept(round_, whose)
        return outcomes

    def _scan_folder(
        self, folder: RoundFolder, annotator: str | None, shares: list[str], counting: Counting
    ) -> dict[Path, _Outcome]:
        def sender(path: Path) -> Sender:
            return Sender(name_of(path, self._workspace), annotator)

        def returned(path: Path) -> Taken:
            return self._taker.handed_in(Parcel.read(path), sender(path))

        def saved(path: Path) -> Taken:
            return self._taker.in_place(path, sender(path), counting)

        files = folder.inventory(shares)
        outcomes = self._take_new(files.returns, "done", returned)
        outcomes |= self._take_new(files.in_place, counting, saved)
        post_notes(
            {path: o.refusal.advice for path, o in outcomes.items() if o.refusal}, files.notes
        )
        return outcomes

    def _take_new(
        self, paths: list[Path], how: str, take: Callable[[Path], Taken]
    ) -> dict[Path, _Outcome]:
        states = {path: (how, *map(signature, [path, *companions(path)])) for path in paths}
        outcomes = {
            path: self._seen[path][2] for path in paths if self._is_current(path, states[path])
        }
        fresh, taken = [path for path in paths if path not in outcomes], {}
        for path, state in wait_until_stable(fresh).items():
            try:
                taken[path] = take(path)
                outcomes[path] = _Outcome(None, taken[path].drafts)
            except BadFile as error:
                outcomes[path] = _refusal(path, error)
            self._seen[path] = (how, state, *states[path][2:]), self._session, outcomes[path]
        for path in fresh:
            if path not in outcomes and signature(path):
                outcomes[path] = _refusal(
                    path, BadFile("it is still being written. It goes in once complete.")
                )
        self._report({path: found.frames for path, found in taken.items() if found.frames})
        return {path: outcomes[path] for path in paths if path in outcomes}

    def _is_current(self, path: Path, state: Hashable) -> bool:
        was, session, outcome = self._seen.get(path, (None, None, _Outcome()))
        return was == state and (outcome == _Outcome() or session == self._session)

    def _accept(self, round_: Round, annotator: str | None) -> dict[Path, _Outcome]:
        request = self._workspace.folder(round_.number).share(annotator).request
        left = {key for key in self._waiting(round_) if annotator in (None, round_.frames[key])}
        if not left or not request.exists():
            return {}
        try:
            sender = Sender(name_of(request, self._workspace), annotator)
            if frames := self._taker.accept(request, left, sender).frames:
                self._progress.say(f"Accepted {frames} untouched frame(s) as proposed.")
        except BadFile as error:
            return {request: _refusal(request, error)}
        return {}

    def _waiting(self, round_: Round) -> set[FrameKey]:
        with self._workspace.reading() as tables:
            return round_.frames.keys() - tables.answered()

    def _is_handed_in(self, folder: RoundFolder, round_: Round) -> bool:
        if markers := folder.markers():
            # A copy of the folder may bring DONE before the files that it speaks for.
            if self._waiting(round_):
                wait_until_stable([*markers, folder.path, folder.done])
            return True
        patience, state = self._workspace.settings().auto_submit, signature(folder.request)
        if not patience or not state or state.quiet_seconds < patience:
            return False
        return self._taker.is_edited(folder.request)

    def _report(self, frames: dict[Path, int]) -> None:
        name = partial(name_of, workspace=self._workspace)
        if len(frames) > _FILES_NAMED:
            files = f"{len(frames)} files in {name(next(iter(frames)).parent)}"
            self._progress.say(f"Took in {sum(frames.values())} frame(s) from {files}.")
            return
        for path, count in frames.items():
            self._progress.say(f"Took in {count} frame(s) from {name(path)}.")

    def _about_drafts(self, paths: list[Path]) -> Problem:
        more = f" (so have {len(paths) - 1} more files there)" if len(paths) > 1 else ""
        submit = shlex.join(["isa", "submit", str(self._workspace.root), str(paths[0])])
        cause = f"it has edits that were never handed in, and its round is over{more}."
        remedy = f"To use them, tick it as reviewed or run {submit}. Otherwise delete it."
        return Problem("draft", *map(printable, (str(paths[0]), cause, remedy)))


def _refusal(path: Path, error: BadFile) -> _Outcome:
    where, cause, remedy = map(printable, (str(path), error.cause, error.remedy))
    if isinstance(error, UnknownClass):
        remedy += f"\n{_HELD}"
        return _Outcome(Problem("class", where, cause, remedy, error.name, error.nearest))
    kind: Literal["empty", "file"] = "empty" if isinstance(error, MaybeUnopened) else "file"
    return _Outcome(Problem(kind, where, cause, remedy))


def _any_refused(outcomes: dict[Path, _Outcome]) -> bool:
    return any(outcome.refusal for outcome in outcomes.values())
