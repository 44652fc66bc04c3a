"""Looking through the exchange folder for what people have submitted."""

import shlex
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.folder import Inventory, RoundFolder, outside_rounds, post_notes
from exchange.stability import signature, wait_until_stable
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review import holding
from isa_core.review.accepting import find_unconfirmed
from isa_core.review.ingest import Ingested, Ingester, may_be_export
from isa_core.review.outcomes import Outcome, OutcomeCache, Outcomes
from isa_core.review.storing import name_of, printable
from isa_core.review.validation import Counting
from isa_core.store.records import Problem, Role, Round, Sender
from isa_core.store.workspace import Workspace

_FILES_NAMED = 3


class RoundSubmission(NamedTuple):
    """`isa submit` with no file: as if the folder held a `DONE`."""

    round: int
    annotator: str | None
    partial: bool
    """Its untouched frames are not accepted."""
    confirmed: bool


class _Share(NamedTuple):
    """The files in a round's own folder, or in one annotator's."""

    round: Round
    annotator: str | None
    accepts_all: bool
    outcomes: Outcomes


class Inbox:
    """Remembers each file, so that `watch` reads it again only if it or the session changed."""

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._cache, self._ingester = OutcomeCache(), Ingester(workspace)

    def scan(self, hand_in: RoundSubmission | None = None) -> dict[Path, str]:
        """Ingests everything new in the exchange folder. Returns the refused files."""
        self._ingester = Ingester(self._workspace)
        with self._workspace.reading() as tables:
            rounds, classes, held = tables.rounds(), tables.classes(), tables.held()
            self._cache.session = len(rounds), tables.newest_answer(), repr(classes)
        refused = self._scan_held(held)
        shares = [share for round_ in rounds for share in self._scan_round(round_, hand_in)]
        for outcomes in (self._scan_strays(rounds), *(share.outcomes for share in shares)):
            refused |= {path: found.refusal for path, found in outcomes.items() if found.refusal}
        notices: list[Problem] = []
        for share in shares:
            confirmed = bool(hand_in and hand_in.confirmed and hand_in.round == share.round.number)
            if not any(blocks(self._workspace, path, *share[:2]) for path in refused):
                notices += self._accept(share, confirmed)
        refused |= {Path(problem.path): problem for problem in notices if problem.is_refusal}
        for round_ in rounds:
            if round_ != rounds[-1] or round_.cut_short or not self._waiting(round_):
                own = (share.outcomes for share in shares if share.round is round_)
                notices += self._about_drafts({p: o.taken for one in own for p, o in one.items()})
        problems = [*refused.values(), *(one for one in notices if not one.is_refusal)]
        with self._workspace.reading() as tables:
            changed = tables.problems() != problems
        if changed:
            with self._workspace.writing() as tables:
                tables.replace_problems(problems)
        return {path: problem.advice for path, problem in refused.items()}

    def _scan_held(self, held: dict[str, Sender]) -> dict[Path, Problem]:
        senders = {self._workspace.held / name: sender for name, sender in held.items()}

        def take(copy: Path) -> Ingested:
            return self._ingester.handed_in(holding.read_held(copy, senders[copy]), senders[copy])

        refused = {}
        outcomes = self._take_new(list(senders), "held", take)
        for copy, sender in senders.items():
            if copy in outcomes and (problem := outcomes[copy].refusal):
                note = f"(a copy of {sender.sent_as}; delete it to give it up)"
                refused[copy] = problem._replace(cause=f"{note} {problem.cause}")
            else:
                holding.release(self._workspace, copy)
        return refused

    def _scan_round(self, round_: Round, hand_in: RoundSubmission | None) -> Iterator[_Share]:
        """The round's own folder comes last, as its `DONE` stands for everyone's frames."""
        top = self._workspace.folder(round_.number)

        def counting(annotator: str | None) -> Counting:
            if self._is_handed_in(top.share(annotator), round_):
                return "changes"
            if hand_in and hand_in[:2] == (round_.number, annotator):
                return "edits" if hand_in.partial else "changes"
            return "marks"

        for_all = "changes" if round_.handed_in else counting(None)
        outcomes = self._scan_folder(top.inventory(round_.annotators), None, for_all)
        for annotator in round_.annotators:
            own, files = counting(annotator), top.share(annotator).inventory()
            found = self._scan_folder(files, annotator, for_all if own == "marks" else own)
            yield _Share(round_, annotator, own == "changes", found)
        yield _Share(round_, None, for_all == "changes", outcomes)

    def _scan_folder(self, files: Inventory, annotator: str | None, counting: Counting) -> Outcomes:
        def returned(path: Path) -> Ingested:
            return self._ingester.in_done(path, self._sender(path, annotator))

        def saved(path: Path) -> Ingested:
            return self._ingester.in_place(path, self._sender(path, annotator), counting)

        outcomes = self._take_new(files.returns, "done", returned)
        return _posted(outcomes | self._take_new(files.in_place, counting, saved), files)

    def _scan_strays(self, rounds: list[Round]) -> Outcomes:
        """Such as `exchange/round-001.zip` and `exchange/round-001 (1)/`."""
        files = outside_rounds(self._workspace.exchange, [round_.number for round_ in rounds])
        paths = list(filter(may_be_export, files.in_place))
        for folder in files.returns:
            inner = RoundFolder(folder).inventory()
            files.unreachable |= inner.unreachable
            if any(map(may_be_export, [*inner.returns, *inner.in_place])):
                paths.append(folder)

        def take(path: Path) -> Ingested:
            return self._ingester.stray(path, self._sender(path, None))

        return _posted(self._take_new(paths, "stray", take), files)

    def _sender(self, path: Path, annotator: str | None) -> Sender:
        return Sender(name_of(path, self._workspace), annotator)

    def _take_new(self, paths: list[Path], how: str, take: Callable[[Path], Ingested]) -> Outcomes:
        outcomes = self._cache.take_new(paths, how, take)
        frames = {path: one.taken.frames for path, one in outcomes.items() if one.taken.frames}
        name = partial(name_of, workspace=self._workspace)
        if len(frames) > _FILES_NAMED:
            files = f"{len(frames)} files in {name(next(iter(frames)).parent)}"
            self._progress.say(f"Ingested {counted(sum(frames.values()), 'frame')} from {files}.")
        else:
            for path, count in frames.items():
                self._progress.say(f"Ingested {counted(count, 'frame')} from {name(path)}.")
        return outcomes

    def _accept(self, share: _Share, confirmed: bool) -> list[Problem]:
        """Stores the untouched frames as proposed. Returns what kept any from it."""
        workspace, round_, annotator = self._workspace, share.round, share.annotator
        request = workspace.folder(round_.number).share(annotator).request
        left = {key for found in share.outcomes.values() for key in found.taken.accepts}
        if share.accepts_all:
            left |= {key for key, name in round_.frames.items() if annotator in (None, name)}
        if not left or not (left := left & self._waiting(round_)) or not request.exists():
            return []
        doubts, problems = find_unconfirmed(workspace, round_, annotator), []
        if share.accepts_all and doubts.omitted and not confirmed:
            left -= set(doubts.omitted)
            submit = ["isa", "submit", str(workspace.root), "--round", str(round_.number), "--yes"]
            cause, remedy = doubts.about_omitted(workspace), "To accept the proposals: "
            problems.append(
                Problem("notice", str(request.parent), cause, remedy + shlex.join(submit))
            )
        parts: dict[Role, set[FrameKey]] = {"accepted": left - set(doubts.unseen)}
        parts["unseen"] = left & set(doubts.unseen)
        try:
            for role, keys in filter(lambda part: part[1], parts.items()):
                if frames := self._ingester.accept(
                    request, keys, self._sender(request, annotator), role
                ).frames:
                    note = " Nothing was saved or ticked, so the quality estimate leaves them out."
                    self._progress.say(
                        f"Accepted {counted(frames, 'untouched frame')} as proposed."
                        + note * (role == "unseen")
                    )
        except BadFile as error:
            problems += filter(None, [Outcome.refused(request, error).refusal])
        return problems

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
        return self._ingester.is_edited(folder.request)

    def _about_drafts(self, files: dict[Path, Ingested]) -> Iterator[Problem]:
        """Of a round that is over."""
        if paths := [path for path, taken in files.items() if taken.drafts]:
            more = f" (so have {len(paths) - 1} more files there)" if len(paths) > 1 else ""
            submit = shlex.join(["isa", "submit", str(self._workspace.root), str(paths[0])])
            cause = f"it has edits that were never submitted, and its round is over{more}."
            remedy = f"To use them, tick it as reviewed or run {submit}. Otherwise delete it."
            yield Problem("draft", *map(printable, (str(paths[0]), cause, remedy)))
        for path, taken in files.items():
            if taken.fault:
                cause = f"it was never submitted, its round is over, and {taken.fault.cause}"
                yield Problem("draft", *map(printable, (str(path), cause, taken.fault.remedy)))


def blocks(workspace: Workspace, refused: Path, round_: Round, annotator: str | None) -> bool:
    """Whether a refused file may hold corrections to these frames, which accepting their
    proposals would pass over. Only one in another annotator's folder cannot."""
    top = workspace.folder(round_.number)
    others = (top.share(name).path for name in round_.annotators if annotator not in (None, name))
    return not any(map(refused.is_relative_to, others))


def _posted(outcomes: Outcomes, files: Inventory) -> Outcomes:
    for path, cause in files.unreachable.items():
        outcomes[path] = Outcome.refused(path, BadFile(cause))
    post_notes({path: o.refusal.advice for path, o in outcomes.items() if o.refusal}, files.notes)
    return outcomes
