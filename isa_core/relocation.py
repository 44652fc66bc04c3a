"""`isa relocate`: finding footage that has moved, by its content."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from isa_core.media.clip import Clip, fingerprint
from isa_core.media.finding import by_source, find_footage
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace

_NAMED = 10


def relocate(workspace: Workspace, places: Sequence[Path], progress: Progress) -> None:
    """Points each clip that is found in the `places` there. Refuses if none is."""
    sources = by_source(find_footage(places, progress))
    videos: dict[str, Path] = {}
    for path in (path for path, files in sources.items() if not files):
        with suppress(OSError):
            videos.setdefault(fingerprint(path), path)
    folders = [path for path, files in sources.items() if files]
    found = {}
    for clip in workspace.clips:
        same = (folder for folder in folders if _holds(folder, clip))
        if place := videos.get(str(clip.fingerprint)) if clip.kind == "video" else next(same, None):
            found[clip.number] = place
    if not found:
        raise IsaError(
            f"{', '.join(map(str, places))}: none of the session's footage is there, unchanged. "
            "Name the original files or a folder above them: a converted copy has other frames."
        )
    message = f"Found {len(found)} of {len(workspace.clips)} source(s) in their new place."
    with workspace.writing() as tables:
        tables.footage.move(found, workspace.root)
        tables.log(message)
    progress.say(message)
    with workspace.reading():
        lost = [clip.source for clip in workspace.clips if not clip.path.exists()]
    if lost:
        progress.say(f"Still missing: {', '.join(lost[:_NAMED])}{', ...' * (len(lost) > _NAMED)}")


def _holds(folder: Path, clip: Clip) -> bool:
    try:
        return all(fingerprint(folder / str(f.file)) == f.fingerprint for f in clip.frames)
    except OSError:
        return False
