"""The videos and the folders of pictures under the paths that a user names."""

from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError
from isa_core.media.pictures import natural_order
from isa_core.progress import Progress

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".h264", ".m2ts", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


def find_footage(sources: Sequence[Path], progress: Progress | None = None) -> list[Path]:
    """The files among `sources`, and every video and folder of pictures under the rest."""
    if not sources:
        raise IsaError("No footage was named. Name a video, or a folder of videos or pictures.")
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise IsaError(f"{source}: no such file or folder. Check the path.")
        inside = _search(source, set(), progress or Progress()) if source.is_dir() else [source]
        if not inside:
            raise IsaError(f"{source}: holds no videos or pictures. Name a folder that does.")
        for path in inside:
            # A link keeps its own name, which is the one that the user knows the clip by.
            named = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
            found.setdefault(path.resolve(), named)
    return list(found.values())


def by_source(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each video, and each folder with the pictures in it that are meant."""
    sources: dict[Path, set[Path]] = {}
    for path in paths:
        if path.is_dir():
            sources.setdefault(path, set()).update(filter(_is_picture, _entries(path)))
        elif _is_picture(path):
            sources.setdefault(path.parent, set()).add(path)
        else:
            sources[path] = set()
    return {path: sorted(files, key=natural_order) for path, files in sources.items()}


def _entries(folder: Path) -> list[Path]:
    shown = (p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=natural_order)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and path.is_file()


def _search(folder: Path, visited: set[Path], progress: Progress) -> list[Path]:
    if folder.resolve() in visited or (folder / "session.db").exists():
        return []
    visited.add(folder.resolve())
    entries = _entries(folder)
    videos = {entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES}
    # Up to one picture for each video is a thumbnail, and not footage.
    found = [folder] if sum(map(_is_picture, entries)) > len(videos) else []
    for entry in entries:
        if entry.is_dir():
            try:
                found += _search(entry, visited, progress)
            except PermissionError:
                progress.say(f"Set aside: {entry}: no permission to read this folder.")
        elif entry in videos:
            found.append(entry)
    return found
