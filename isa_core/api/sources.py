"""`isa add`, `isa remove` and `isa relocate`. Existing frames always keep their numbers."""

import shutil
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from exchange.words import counted, listed
from isa_core.api.decisions.log import Log
from isa_core.media.clip import Clip, fingerprint
from isa_core.media.discovery import find_footage, walk, whole_path
from isa_core.media.excerpts import Selection
from isa_core.media.omissions import Omissions
from isa_core.media.sources import describe_clip, index_clips
from isa_core.progress import Progress
from isa_core.review.requests import update_request
from isa_core.store.frame_names import find_source
from isa_core.store.records import Decision
from isa_core.store.workspace import Workspace


def add_footage(workspace: Workspace, footage: Selection, progress: Progress) -> None:
    """A whole source that was removed comes back, with the work on it."""
    (sources, folders, excerpt), omissions = footage, Omissions()
    paths, settings = find_footage(sources, progress, omissions), workspace.settings()
    if own := next((path for path in paths if workspace.owns(path.resolve())), None):
        raise IsaError(f"{own}: the session wrote this itself. Name the footage.")
    restored = not excerpt and _restore(workspace, sources, progress)
    with workspace.reading():
        known, stored = workspace.clips, workspace.stored_clips
    changed = index_clips(paths, folders, progress, known, omissions, excerpt)
    if not changed:
        if not restored:
            progress.say("The session has all of that already.")
        return
    before = [len(known[clip.number]) if clip.number < len(known) else 0 for clip in changed]
    added = sum(map(len, changed)) - sum(before)
    frames = added + sum(map(len, known))
    message = f"Added {counted(added, 'frame')}, which makes {frames:,}."
    with workspace.writing() as tables:
        if workspace.stored_clips != stored:
            raise IsaError(f"{workspace.root}: other footage was added meanwhile. Run this again.")
        tables.footage.add(changed, workspace.root)
        for event in (*omissions.events(), message):
            tables.log(event)
    for clip, had in zip(changed, before, strict=True):
        more = counted(len(clip) - had, "more image")
        grown = f"{clip.source}: {more}, after the {had:,} that it had."
        progress.say(grown if had else describe_clip(clip, judged=folders is None))
    progress.say(f"{message} It ends {settings.goal(frames)}.")


def remove_source(workspace: Workspace, source: str, progress: Progress) -> None:
    with Log(workspace, progress).entry() as entry:
        clips = [clip for clip in entry.state.clips if len(clip)]
        if clips == [clip := find_source(clips, source)]:
            raise IsaError(f"{clip.source} is the only source. Add another first.")
        reviewed = sum(key.clip == clip.number for key in entry.state.reviews)
        summary = f"Removed {clip.source}: {counted(len(clip), 'frame')}, {reviewed:,} reviewed."
        entry.add(Decision("remove_source", summary, clip.number))
    if not workspace.engine_is_running():
        for features in workspace.cache.glob(f"scan-*/{clip.slug}"):
            shutil.rmtree(features, ignore_errors=True)
    update_request(workspace)


def _restore(workspace: Workspace, sources: Sequence[Path], progress: Progress) -> bool:
    """Undoes the removal of each whole source that is named itself."""
    named = {path.resolve() for path in sources}
    removals = workspace.state().history.amendments.of_kind("remove_source")
    clips = workspace.stored_clips
    due = [d for d in removals if clips[d.clip].path.resolve() in named and not clips[d.clip].span]
    for decision in due:
        with Log(workspace, progress).entry() as entry:
            entry.undo(decision)
    return bool(due)


def relocate(workspace: Workspace, places: Sequence[Path], progress: Progress) -> None:
    """Updates the path of each clip that is found under `places`. Raises if none is."""
    paths = dict(found for place in places for found in walk(place, progress))
    sizes = {str(clip.fingerprint).partition("-")[0] for clip in workspace.clips}
    files: dict[str, Path] = {}
    for path in (path for path, is_folder in paths.items() if not is_folder):
        with suppress(OSError):
            if str(path.stat().st_size) in sizes:
                files.setdefault(fingerprint(path), path)
    folders = dict.fromkeys(path if is_folder else path.parent for path, is_folder in paths.items())
    found = {}
    for clip in workspace.stored_clips:
        same = (folder for folder in folders if _contains(folder, clip))
        if place := next(same, None) if clip.is_folder else files.get(str(clip.fingerprint)):
            found[clip.number] = whole_path(place)
    if not found:
        raise IsaError(
            f"{', '.join(map(str, places))}: none of the session's footage is there, unchanged. "
            "Name the original files or a folder above them: a converted copy has other frames."
        )
    message = f"Found {len(found)} of {counted(len(workspace.clips), 'source')} in a new place."
    with workspace.writing() as tables:
        tables.footage.move(found, workspace.root)
        tables.log(message)
    progress.say(message)
    with workspace.reading():
        lost = [clip.source for clip in workspace.clips if len(clip) and not clip.path.exists()]
    if lost:
        progress.say(f"Still missing: {listed(lost, 10)}.")


def _contains(folder: Path, clip: Clip) -> bool:
    try:
        return all(fingerprint(folder / str(f.file)) == f.fingerprint for f in clip.frames)
    except OSError:
        return False
