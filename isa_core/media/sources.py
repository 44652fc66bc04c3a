"""From the paths that a user names to the session's clips."""

from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError
from exchange.names import clip_slug
from isa_core.media.clip import Clip, Frame, Kind, fingerprint
from isa_core.media.pictures import look_consecutive, natural_order, read_picture
from isa_core.media.video import index_video
from isa_core.progress import Progress

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".h264", ".m2ts", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


def find_footage(sources: Sequence[Path]) -> list[Path]:
    """Every video file and every folder of pictures in or under `sources`, once each."""
    if not sources:
        raise IsaError("No footage was named. Name a video, or a folder of videos or pictures.")
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise IsaError(f"{source}: no such file or folder. Check the path.")
        if source.is_file() and source.suffix.lower() in PICTURE_SUFFIXES:
            raise IsaError(f"{source}: this is a single picture. Name the folder that holds it.")
        inside = _search(source, set()) if source.is_dir() else [source]
        if not inside:
            raise IsaError(f"{source}: holds no videos or pictures. Name a folder that does.")
        for path in inside:
            # A link keeps its own name, which is the one that the user knows the clip by.
            named = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
            found.setdefault(path.resolve(), named)
    return list(found.values())


def index_clips(paths: Sequence[Path], folders: Kind | None, progress: Progress) -> list[Clip]:
    """`folders` says what a folder of pictures is. Unset, the pictures decide."""
    clips: list[Clip] = []
    slugs: set[str] = set()
    for number, (path, source) in enumerate(zip(paths, _distinct_names(paths), strict=True)):
        slug = clip_slug(path.name if path.is_dir() else path.stem, slugs)
        slugs.add(slug)
        if path.is_dir():
            clips.append(Clip(number, source, slug, path, *_index_folder(path, folders, progress)))
        else:
            frames = index_video(path, progress)
            clips.append(Clip(number, source, slug, path, "video", frames, fingerprint(path)))
    return clips


def _entries(folder: Path) -> list[Path]:
    shown = (p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=natural_order)


def _is_picture(path: Path) -> bool:
    return path.suffix.lower() in PICTURE_SUFFIXES and path.is_file()


def _search(folder: Path, visited: set[Path]) -> list[Path]:
    if folder.resolve() in visited or (folder / "session.db").exists():
        return []
    visited.add(folder.resolve())
    entries = _entries(folder)
    videos = {entry for entry in entries if entry.suffix.lower() in VIDEO_SUFFIXES}
    # Up to one picture for each video is a thumbnail, and not footage.
    found = [folder] if sum(map(_is_picture, entries)) > len(videos) else []
    for entry in entries:
        if entry.is_dir():
            found += _search(entry, visited)
        elif entry in videos:
            found.append(entry)
    return found


def _distinct_names(paths: Sequence[Path]) -> list[str]:
    """Each path's own name, with as many parent folders as it takes to tell it from the rest."""
    namesakes: dict[str, list[Path]] = {}
    for path in paths:
        namesakes.setdefault(path.name, []).append(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        depth = 1
        while len({path.parts[-depth:] for path in group}) < len(group):
            depth += 1
        names |= {path: Path(*path.parts[-depth:]).as_posix() for path in group}
    return [names[path] for path in paths]


def _index_folder(
    folder: Path, kind: Kind | None, progress: Progress
) -> tuple[Kind, tuple[Frame, ...]]:
    files = list(filter(_is_picture, _entries(folder)))
    frames = []
    for file in progress.track(files, f"Reading {folder.name}", len(files)):
        height, width = read_picture(file).shape[:2]
        frames.append(Frame(width, height, file.name, fingerprint(file)))
    odd = next((frame for frame in frames if frame[:2] != frames[0][:2]), None)
    if kind == "frames" and odd:
        raise IsaError(
            f"{folder / str(odd.file)}: its size differs from that of {frames[0].file}, so they "
            "are not frames of one clip. Move it out of the folder, or use --folders images."
        )
    if kind is None:
        kind = "frames" if not odd and look_consecutive(files) else "images"
    return kind, tuple(frames)
