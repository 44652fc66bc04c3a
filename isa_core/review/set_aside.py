"""`set-aside`: moving a file that is not to be used out of the exchange folder."""

import contextlib
import os
import shutil
from itertools import count
from pathlib import Path

from exchange.errors import BadFile, IsaError
from exchange.submission import Submission
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.review.inbox import Inbox
from isa_core.review.storing import name_of
from isa_core.store.records import ACCEPTANCES, Return
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def set_aside(workspace: Workspace, path: Path, progress: Progress) -> Path:
    """Nothing is deleted. A file that is in use is refused, as moving it would change nothing."""
    state = workspace.state()
    path = _find(workspace, state, path)
    name, digest = name_of(path, workspace), None
    with contextlib.suppress(BadFile):
        digest = Submission.read(path).digest()
    with workspace.reading() as tables:
        names = {file.sent_as for file in tables.copies(digest or "") if _is_answer(file)}

    def frames_of(names: set[str]) -> list[FrameKey]:
        return [
            key
            for key, review in sorted(state.reviews.items())
            if any(
                _is_answer(a.file) and a.file.sent_as in names
                for a in (review.answer, *review.conflicting)
            )
        ]

    if used := frames_of(names):
        raise IsaError(
            f"{path}: it is already ingested, and moving it would leave its boxes in use on "
            f"{workspace.name_frames(used)}. To replace them, submit the right boxes: "
            f"{workspace.command('submit', 'FILE', '--overrule')}. To end a conflict: "
            f"{workspace.command('decide settle', 'FILE')}"
        )
    workspace.aside.mkdir(exist_ok=True)
    targets = (workspace.aside / f"{number}-{path.name[-120:]}" for number in count(1))
    target = next(target for target in targets if not os.path.lexists(target))
    shutil.move(path, target)
    if earlier := frames_of({name}):
        frames = counted(len(earlier), "frame")
        progress.say(
            f"An earlier version of {path.name} was ingested, and stays in use on {frames}."
        )
    Inbox(workspace, progress).scan()
    return target


def _is_answer(file: Return) -> bool:
    return file.role not in ACCEPTANCES


def _find(workspace: Workspace, state: SessionState, path: Path) -> Path:
    """A file in `exchange/` or `held/`, also by way of a link, or a folder that is no round's."""
    real, exchange = path.parent.resolve() / path.name, workspace.exchange.resolve()
    rounds = [workspace.folder(round_.number) for round_ in state.rounds]
    if real.is_dir():
        if real.parent == exchange and real.name not in ("..", *(r.path.name for r in rounds)):
            return real
    elif os.path.lexists(real):
        linked = (folder.inventory() for folder in rounds)
        if (
            exchange in real.parents
            or workspace.held.resolve() in real.parents
            or any(
                file.parent.resolve() / file.name == real
                for files in linked
                for file in (*files.returns, *files.in_place)
            )
        ):
            return real
    raise IsaError(f"{path}: not a file in the session's exchange/ or held/. Check the path.")
