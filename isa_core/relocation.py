"""`isa relocate`: finding footage that has moved, by its content."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from exchange.words import counted, listed
from isa_core.media.clip import Clip, fingerprint
from isa_core.media.finding import walk, whole_path
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace

_NAMED = 10


def relocate(workspace: Workspace, places: Sequence[Path], progress: Progress) -> None:
    """Points each clip that is found in the `places` there. Refuses if none is."""
    paths = dict(found for place in places for found in walk(place, progress))
    sizes = {str(clip.fingerprint).partition("-")[0] for clip in workspace.clips}
    files: dict[str, Path] = {}
    for path in (path for path, is_folder in paths.items() if not is_folder):
        with suppress(OSError):
            if str(path.stat().st_size) in sizes:
                files.setdefault(fingerprint(path), path)
    folders = dict.fromkeys(path if is_folder else path.parent for path, is_folder in paths.items())
    found = {}
    for clip in workspace.clips:
        same = (folder for folder in folders if _holds(folder, clip))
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
        lost = [clip.source for clip in workspace.clips if not clip.path.exists()]
    if lost:
        progress.say(f"Still missing: {listed(lost, _NAMED)}.")


def _holds(folder: Path, clip: Clip) -> bool:
    try:
        return all(fingerprint(folder / str(f.file)) == f.fingerprint for f in clip.frames)
    except OSError:
        return False
