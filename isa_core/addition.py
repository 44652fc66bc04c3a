"""`isa add`: more footage for a session. No frame that it has ever changes its number."""

from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError
from exchange.words import counted
from isa_core.media.clip import Kind
from isa_core.media.finding import find_footage
from isa_core.media.omissions import Omissions
from isa_core.media.sources import describe_clip, index_clips
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace


def add_footage(
    workspace: Workspace, sources: Sequence[Path], folders: Kind | None, progress: Progress
) -> None:
    omissions = Omissions()
    paths, settings = find_footage(sources, progress, omissions), workspace.settings()
    if own := next((path for path in paths if workspace.owns(path.resolve())), None):
        raise IsaError(f"{own}: the session wrote this itself. Name the footage.")
    with workspace.reading():
        known = workspace.clips
    changed = index_clips(paths, folders, progress, known, omissions)
    if not changed:
        progress.say("The session has all of that already.")
        return
    before = [len(known[clip.number]) if clip.number < len(known) else 0 for clip in changed]
    added = sum(map(len, changed)) - sum(before)
    frames = added + sum(map(len, known))
    message = f"Added {counted(added, 'frame')}, which makes {frames:,}."
    with workspace.writing() as tables:
        if workspace.clips != known:
            raise IsaError(f"{workspace.root}: other footage was added meanwhile. Run this again.")
        tables.footage.add(changed, workspace.root)
        for event in (*omissions.events(), message):
            tables.log(event)
    for clip, had in zip(changed, before, strict=True):
        more = counted(len(clip) - had, "more image")
        grown = f"{clip.source}: {more}, after the {had:,} that it had."
        progress.say(grown if had else describe_clip(clip, judged=folders is None))
    progress.say(f"{message} It ends {settings.goal(frames)}.")
