"""Taking in what people hand in."""

import hashlib
import re
from pathlib import Path

from exchange.errors import BadFile
from exchange.files import write_whole
from exchange.returns import read_content
from exchange.stability import Signature, signature, wait_until_stable
from isa_core.progress import Progress
from isa_core.rounds.edits import EXACT, edited, same
from isa_core.rounds.reading import read_return
from isa_core.store.records import Return, Round
from isa_core.store.workspace import Workspace


class Intake:
    """Safe beside a running engine: each file goes in by one short transaction."""

    def __init__(self, workspace: Workspace, progress: Progress) -> None:
        self._workspace, self._progress = workspace, progress
        self._seen: dict[Path, tuple[Signature, str | None]] = {}
        """What each file was like when last read, and why it was refused if it was."""

    def scan(self, handing_in: int | None = None, partial: bool = False) -> list[str]:
        """Takes in everything new in every round's folder. Returns a message for each refusal.

        The round numbered `handing_in` is taken whole, as if it held a `DONE`. With `partial`,
        its untouched frames are not accepted.
        """
        with self._workspace.reading() as tables:
            rounds = tables.rounds()
        messages = []
        for round_ in rounds:
            named = round_.number == handing_in
            refused = self._scan_round(round_, round_.handed_in or named, named and partial)
            self._workspace.folder(round_.number).post_notes(refused)
            messages += [_printable(f"{path}: {cause}") for path, cause in refused.items()]
        with self._workspace.reading() as tables:
            changed = tables.problems() != messages
        if changed:
            with self._workspace.writing() as tables:
                tables.replace_problems(messages)
        return messages

    def take(self, path: Path, overrules: bool = False, edited_only: bool = False) -> bool:
        """Stores the whole file, or raises `BadFile`. False: it holds nothing new."""
        workspace, content = self._workspace, read_content(path)
        digest, sent_as = hashlib.sha256(content).hexdigest(), self._name(path)
        copy = f"{digest[:12]}-{re.sub(r'[^A-Za-z0-9._-]', '_', path.name)[-80:]}"
        with workspace.writing() as tables:
            if not overrules and _is_known(digest, sent_as, tables.returns()):
                return False
            proposals = tables.proposals()
            frames = read_return(content, workspace, proposals)
            if edited_only:
                frames = edited(frames, proposals)
                if not frames:
                    return False
            # Of a file that was saved again, only the frames that changed are news.
            answers, revised = tables.answers(), 0
            for key in [] if overrules else list(frames):
                earlier = [a for a in answers.get(key, []) if a.file.sent_as == sent_as]
                if earlier and same(earlier[-1].boxes, frames[key], EXACT):
                    del frames[key]
                elif earlier:
                    revised += 1
            workspace.returns.mkdir(exist_ok=True)
            write_whole(workspace.returns / copy, content)
            tables.add_return(Return(sent_as, digest, copy, overrules), frames)
            message = f"Took in {len(frames)} frame(s) from {sent_as}."
            if revised:
                message += f" It replaces its earlier version on {revised}; both are in returns/."
            tables.log(message)
        self._progress.say(message)
        return True

    def _scan_round(self, round_: Round, whole: bool, partial: bool) -> dict[Path, str]:
        folder = self._workspace.folder(round_.number)
        # A copy of the folder may bring DONE a moment before the files that it speaks for.
        whole = whole or bool(wait_until_stable(folder.markers())) or self._went_quiet(round_)
        refused = self._take_new(folder.returns() + (folder.strays() if whole else []))
        # Accepting the proposals would pass over the corrections in a file that was refused.
        if whole and not refused and folder.request.exists():
            refused = self._take_new([folder.request], edited_only=partial)
        return refused

    def _take_new(self, paths: list[Path], edited_only: bool = False) -> dict[Path, str]:
        fresh = [p for p in paths if p not in self._seen or self._seen[p][0] != signature(p)]
        stable = wait_until_stable(fresh)
        for path, state in stable.items():
            try:
                self.take(path, edited_only=edited_only)
                self._seen[path] = state, None
            except BadFile as error:
                self._seen[path] = state, str(error)
        refused = {}
        for path in paths:
            if path in fresh and path not in stable:
                if path.exists():
                    refused[path] = "it is still being written. It goes in once it is complete."
            elif cause := self._seen[path][1]:
                refused[path] = cause
        return refused

    def _went_quiet(self, round_: Round) -> bool:
        """Whether `auto_submit` hands in this round's request.json."""
        request = self._workspace.folder(round_.number).request
        patience, state = self._workspace.settings().auto_submit, signature(request)
        if not patience or not state or state.quiet_seconds < patience:
            return False
        if request in self._seen and self._seen[request][0] == state:
            return True
        with self._workspace.reading() as tables:
            proposals = tables.proposals()
        try:
            frames = read_return(read_content(request), self._workspace, proposals)
        except BadFile:
            return True  # someone did edit it, and must hear what is wrong
        return bool(edited(frames, proposals))

    def _name(self, path: Path) -> str:
        """The same for a file in the session wherever the session is moved to."""
        path, root = path.parent.resolve() / path.name, self._workspace.root
        return _printable(
            path.relative_to(root).as_posix() if path.is_relative_to(root) else str(path)
        )


def _is_known(digest: str, sent_as: str, returns: list[Return]) -> bool:
    """A copy of a known file is no news. A file put back to its own earlier content is."""
    versions = [file.digest for file in returns if file.sent_as == sent_as]
    if versions:
        return versions[-1] == digest
    return any(file.digest == digest for file in returns)


def _printable(text: str) -> str:
    """A file's name need not be valid Unicode, and SQLite's text must be."""
    return text.encode(errors="backslashreplace").decode()
