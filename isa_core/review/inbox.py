"""Scanning the exchange folder for submissions."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

from exchange.errors import BadFile
from exchange.folder import Inventory, RoundFolder, outside_rounds, post_notes
from exchange.names import find_token
from exchange.stability import signature, wait_until_stable
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review.accepting import find_unconfirmed
from isa_core.review.ingest import Ingester, Outcome, OutcomeCache, Outcomes, may_be_export, refusal
from isa_core.review.storing import name_of, printable, read_held, release
from isa_core.review.validation import Counting
from isa_core.store.records import Problem, Role, Round, Sender
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

_FILES_NAMED = 3
_DATA_SET_FILES = 8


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
        self._tokens: Callable[[], set[str]] = set

    def scan(self, submission: RoundSubmission | None = None) -> dict[Path, str]:
        """Ingests everything new in the exchange folder. Returns the refused files."""
        self._ingester = Ingester(self._workspace)
        with self._workspace.reading() as tables:
            state, classes, held = SessionState.read(tables), tables.classes(), tables.held()
            self._cache.session, rounds = (tables.history(), repr(classes)), state.rounds
        self._tokens = cache(lambda: set(map(self._workspace.token, state.history.requests)))
        refused = self._scan_held(held)
        shares = [share for round_ in rounds for share in self._scan_round(round_, submission)]
        for outcomes in (self._scan_strays(rounds), *(share.outcomes for share in shares)):
            refused |= {path: found.refusal for path, found in outcomes.items() if found.refusal}
        notices: list[Problem] = []
        confirmed = submission.round if submission and submission.confirmed else None
        for share in shares:
            if not any(blocks(self._workspace, path, *share[:2]) for path in refused):
                notices += self._accept(share, share.round.number == confirmed)
        refused |= {Path(problem.path): problem for problem in notices if problem.is_refusal}
        for round_ in rounds:
            if round_ != rounds[-1] or round_.cut_short or not self._waiting(round_):
                own = (share.outcomes for share in shares if share.round is round_)
                notices += self._about_drafts({p: o for one in own for p, o in one.items()})
        problems = [*refused.values(), *(one for one in notices if not one.is_refusal)]
        with self._workspace.reading() as tables:
            changed = tables.problems() != problems
        if changed:
            with self._workspace.writing() as tables:
                tables.replace_problems(problems)
        return {path: problem.advice for path, problem in refused.items()}

    def _scan_held(self, held: dict[str, Sender]) -> dict[Path, Problem]:
        senders = {self._workspace.held / name: sender for name, sender in held.items()}

        def ingest(copy: Path) -> Outcome:
            return self._ingester.submitted(read_held(copy, senders[copy]), senders[copy])

        refused = {}
        outcomes = self._ingest_new(list(senders), "held", ingest)
        for copy, sender in senders.items():
            if copy in outcomes and (problem := outcomes[copy].refusal):
                note = f"(a copy of {sender.sent_as}; delete it to discard it)"
                refused[copy] = problem._replace(cause=f"{note} {problem.cause}")
            else:
                release(self._workspace, copy)
        return refused

    def _scan_round(self, round_: Round, submission: RoundSubmission | None) -> Iterator[_Share]:
        """The round's own folder comes last, as its `DONE` stands for everyone's frames."""
        top = self._workspace.folder(round_.number)

        def counting(annotator: str | None) -> Counting:
            if self._is_submitted(top.share(annotator), round_):
                return "changes"
            if submission and submission[:2] == (round_.number, annotator):
                return "edits" if submission.partial else "changes"
            return "ticks"

        for_all = "changes" if round_.handed_in else counting(None)
        outcomes = self._scan_folder(top.inventory(round_.annotators), None, for_all)
        for annotator in round_.annotators:
            own, files = counting(annotator), top.share(annotator).inventory()
            found = self._scan_folder(files, annotator, for_all if own == "ticks" else own)
            yield _Share(round_, annotator, own == "changes", found)
        yield _Share(round_, None, for_all == "changes", outcomes)

    def _scan_folder(self, files: Inventory, annotator: str | None, counting: Counting) -> Outcomes:
        def returned(path: Path) -> Outcome:
            return self._ingester.in_done(path, self._sender(path, annotator))

        def saved(path: Path) -> Outcome:
            return self._ingester.in_place(path, self._sender(path, annotator), counting)

        outcomes = self._ingest_new(self._with_data_sets_whole(files.returns), "done", returned)
        return _with_notes(outcomes | self._ingest_new(files.in_place, counting, saved), files)

    def _with_data_sets_whole(self, returned: list[Path]) -> list[Path]:
        """A folder in `done/` whose files are mostly not of requested frames is an edited export.
        Each on its own, its untouched files for the frames of a round would count as answers."""
        folders: dict[Path, list[Path]] = {}
        for path in returned:
            tops = (inner for inner in (path, *path.parents) if inner.parent.name.lower() == "done")
            folders.setdefault(next(tops, path), []).append(path)
        paths = []
        for folder, files in folders.items():
            is_large = len(files) >= _DATA_SET_FILES
            asked = sum(bool(find_token(file.name, self._tokens())) for file in files * is_large)
            paths += [folder] if is_large and 2 * asked < len(files) else files
        return paths

    def _scan_strays(self, rounds: list[Round]) -> Outcomes:
        """Such as `exchange/round-001.zip` and `exchange/round-001 (1)/`."""
        files = outside_rounds(self._workspace.exchange, [round_.number for round_ in rounds])
        paths = list(filter(may_be_export, files.in_place))
        for folder in files.returns:
            inner = RoundFolder(folder).inventory()
            files.unreachable |= inner.unreachable
            if any(map(may_be_export, [*inner.returns, *inner.in_place])):
                paths.append(folder)

        def ingest(path: Path) -> Outcome:
            return self._ingester.stray(path, self._sender(path, None))

        return _with_notes(self._ingest_new(paths, "stray", ingest), files)

    def _sender(self, path: Path, annotator: str | None) -> Sender:
        return Sender(name_of(path, self._workspace), annotator)

    def _ingest_new(
        self, paths: list[Path], how: str, ingest: Callable[[Path], Outcome]
    ) -> Outcomes:
        outcomes = self._cache.update(paths, how, ingest)
        frames = {path: one.frames for path, one in outcomes.items() if one.frames}
        name = partial(name_of, workspace=self._workspace)
        if len(frames) > _FILES_NAMED:
            files = f"{len(frames)} files in {name(next(iter(frames)).parent)}"
            self._progress.say(f"Ingested {counted(sum(frames.values()), 'frame')} from {files}.")
        else:
            for path, count in frames.items():
                self._progress.say(f"Ingested {counted(count, 'frame')} from {name(path)}.")
        for note in (note for outcome in outcomes.values() for note in outcome.notes):
            self._progress.say(note)
        return outcomes

    def _accept(self, share: _Share, confirmed: bool) -> list[Problem]:
        """Stores the untouched frames as proposed. Returns what prevented that for any."""
        workspace, round_, annotator = self._workspace, share.round, share.annotator
        request = workspace.folder(round_.number).share(annotator).request
        left = {key for found in share.outcomes.values() for key in found.accepts}
        if share.accepts_all:
            left |= {
                key for key, one in round_.requests.items() if annotator in (None, one.annotator)
            }
        if not left or not (left := left & self._waiting(round_)) or not request.exists():
            return []
        unconfirmed, problems = find_unconfirmed(workspace, round_, annotator), []
        if share.accepts_all and unconfirmed.omitted and not confirmed:
            left -= set(unconfirmed.omitted)
            submit = workspace.command("submit", "--round", round_.number, "--yes")
            cause = unconfirmed.about_omitted(workspace)
            remedy = f"To accept the proposals: {submit}"
            problems.append(Problem("notice", str(request.parent), cause, remedy))
        unseen, sender = left & set(unconfirmed.unseen), self._sender(request, annotator)
        parts: dict[Role, set[FrameKey]] = {"accepted": left - unseen, "unseen": unseen}
        note = " Nothing was saved or ticked, so the quality estimate leaves them out."
        try:
            for role, keys in parts.items():
                if keys and (frames := self._ingester.accept(request, keys, sender, role).frames):
                    message = f"Accepted {counted(frames, 'untouched frame')} as proposed."
                    self._progress.say(message + note * (role == "unseen"))
        except BadFile as error:
            problems.append(refusal(request, error))
        return problems

    def _waiting(self, round_: Round) -> set[FrameKey]:
        """As it is now. A round that is over has no more than it had."""
        if not round_.waiting:
            return set()
        return set(round_.waiting).intersection(
            self._workspace.state().rounds[round_.number - 1].waiting
        )

    def _is_submitted(self, folder: RoundFolder, round_: Round) -> bool:
        if markers := folder.markers():
            # A copy of the folder may bring DONE before the files that it submits.
            if self._waiting(round_):
                wait_until_stable([*markers, folder.path, folder.done])
            return True
        delay, state = self._workspace.settings().auto_submit, signature(folder.request)
        if not delay or not state or state.quiet_seconds < delay:
            return False
        return self._ingester.is_edited(folder.request)

    def _about_drafts(self, files: Outcomes) -> Iterator[Problem]:
        """For a round that is over."""
        if paths := [path for path, outcome in files.items() if outcome.drafts]:
            more = f" (also {counted(len(paths) - 1, 'other file')})" if len(paths) > 1 else ""
            submit = self._workspace.command("submit", paths[0])
            cause = f"it has edits that were never submitted{more}, and its round is over."
            remedy = f"To use them, tick it as reviewed or run {submit}. Otherwise delete it."
            yield Problem("draft", *map(printable, (str(paths[0]), cause, remedy)))
        for path, outcome in files.items():
            if error := outcome.draft_error:
                cause = f"it was never submitted, its round is over, and {error.cause}"
                yield Problem("draft", *map(printable, (str(path), cause, error.remedy)))


def blocks(workspace: Workspace, refused: Path, round_: Round, annotator: str | None) -> bool:
    """Whether a refused file may hold corrections to these frames, which accepting their
    proposals would lose. Only one in another annotator's folder cannot."""
    top = workspace.folder(round_.number)
    others = (top.share(name).path for name in round_.annotators if annotator not in (None, name))
    return not any(map(refused.is_relative_to, others))


def _with_notes(outcomes: Outcomes, files: Inventory) -> Outcomes:
    outcomes |= {p: Outcome(refusal=refusal(p, error)) for p, error in files.unreachable.items()}
    post_notes({path: o.refusal.advice for path, o in outcomes.items() if o.refusal}, files.notes)
    return outcomes
