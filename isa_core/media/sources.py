"""From the paths that a user names to the session's clips."""

from collections.abc import Sequence, Set
from dataclasses import replace
from itertools import count
from pathlib import Path

from exchange.errors import IsaError
from exchange.names import clip_slug
from isa_core.media.clip import Clip, Frame, Kind, check_unchanged, fingerprint
from isa_core.media.pictures import look_consecutive, natural_order, read_picture
from isa_core.media.video import index_video
from isa_core.progress import Progress
from isa_core.threads import ahead

PICTURE_SUFFIXES = {".bmp", ".jpeg", ".jpg", ".pgm", ".png", ".ppm", ".tif", ".tiff", ".webp"}
VIDEO_SUFFIXES = {
    *(".3gp", ".avi", ".flv", ".h264", ".m2ts", ".m4v", ".mjpeg", ".mkv", ".mov", ".mp4"),
    *(".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".webm", ".wmv"),
}


def find_footage(sources: Sequence[Path]) -> list[Path]:
    """The files among `sources`, and every video and folder of pictures under the rest."""
    if not sources:
        raise IsaError("No footage was named. Name a video, or a folder of videos or pictures.")
    found: dict[Path, Path] = {}
    for source in sources:
        if not source.exists():
            raise IsaError(f"{source}: no such file or folder. Check the path.")
        inside = _search(source, set()) if source.is_dir() else [source]
        if not inside:
            raise IsaError(f"{source}: holds no videos or pictures. Name a folder that does.")
        for path in inside:
            # A link keeps its own name, which is the one that the user knows the clip by.
            named = path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name
            found.setdefault(path.resolve(), named)
    return list(found.values())


def index_clips(
    paths: Sequence[Path], folders: Kind | None, progress: Progress, known: Sequence[Clip] = ()
) -> list[Clip]:
    """The clips that are new beside the `known` ones, and those of them that have new pictures.

    `folders` says what a folder of pictures is. Unset, the pictures decide.
    """
    sources, old = by_source(paths), {clip.path.resolve(): clip for clip in known}
    videos = {clip.fingerprint: clip for clip in known}
    new = [path for path in sources if path.resolve() not in old]
    names = dict(zip(new, _distinct_names(new, {clip.source for clip in known}), strict=True))
    clips, slugs, numbers = [], {clip.slug for clip in known}, count(len(known))
    for path, files in sources.items():
        if clip := old.get(path.resolve()):
            if len(grown := _grown(clip, files, progress)) > len(clip):
                clips.append(grown)
        elif not files and (clip := videos.get(fingerprint(path))):
            progress.say(f"{path}: left out, as it is a copy of {clip.source}.")
        else:
            slugs.add(slug := clip_slug(path.name if files else path.stem, slugs))
            start = next(numbers), names[path], slug, path
            if files:
                clips.append(Clip(*start, *_index_folder(path, files, folders, progress)))
            else:
                frames, landmarks = index_video(path, progress)
                clips.append(Clip(*start, "video", frames, fingerprint(path), landmarks))
    return clips


def describe_clip(clip: Clip, judged: bool) -> str:
    width, height = clip.frames[0][:2]
    if clip.kind == "images":
        hint = " (--folders frames would make them one clip)" if judged else ""
        return f"{clip.source}: {len(clip)} unrelated picture(s), so nothing is tracked{hint}."
    if clip.kind == "frames":
        hint = " (--folders images would keep them apart)" if judged else ""
        return f"{clip.source}: one clip of {len(clip)} frames, {width}x{height}{hint}."
    return f"{clip.source}: {len(clip)} frames, {width}x{height}."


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


def _grown(clip: Clip, files: list[Path], progress: Progress) -> Clip:
    if clip.kind == "video":
        check_unchanged(clip.path, clip.fingerprint)
        return clip
    had = {frame.file: frame for frame in clip.frames}
    for file in (file for file in files if file.name in had):
        check_unchanged(file, had[file.name].fingerprint)
    new = [file for file in files if file.name not in had]
    frames = _read_frames(clip.path, new, progress)
    last = natural_order(Path(str(clip.frames[-1].file)))
    for file, frame in zip(new, frames, strict=True):
        if clip.tracked and (frame[:2] != clip.frames[0][:2] or natural_order(file) < last):
            raise IsaError(
                f"{file}: {clip.source} is one clip, so a new frame must have its size and come "
                "after its last by name. Put the new pictures in a folder of their own."
            )
    return replace(clip, frames=(*clip.frames, *frames))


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


def _distinct_names(paths: Sequence[Path], taken: Set[str]) -> list[str]:
    """Each path's own name, with as many parent folders as it takes to tell it from the rest."""
    namesakes: dict[str, list[Path]] = {}
    for path in paths:
        namesakes.setdefault(path.name, []).append(path)
    names: dict[Path, str] = {}
    for group in namesakes.values():
        for depth in range(1, 1 + max(len(path.parts) for path in group)):
            names |= {path: Path(*path.parts[-depth:]).as_posix() for path in group}
            if len({names[path] for path in group} - taken) == len(group):
                break
    return [names[path] for path in paths]


def _read_frames(folder: Path, files: list[Path], progress: Progress) -> list[Frame]:
    def read(file: Path) -> Frame:
        height, width = read_picture(file).shape[:2]
        return Frame(width, height, file.name, fingerprint(file))

    return list(progress.track(ahead(read, files), f"Reading {folder.name}", len(files)))


def _index_folder(
    folder: Path, files: list[Path], kind: Kind | None, progress: Progress
) -> tuple[Kind, tuple[Frame, ...]]:
    frames = _read_frames(folder, files, progress)
    odd = next((frame for frame in frames if frame[:2] != frames[0][:2]), None)
    if kind == "frames" and odd:
        raise IsaError(
            f"{folder / str(odd.file)}: its size differs from that of {frames[0].file}, so they "
            "are not frames of one clip. Move it out of the folder, or use --folders images."
        )
    if kind is None:
        kind = "frames" if not odd and look_consecutive(files) else "images"
    return kind, tuple(frames)
