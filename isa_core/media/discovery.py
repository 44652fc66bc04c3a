"""The videos and the folders of images under the paths that a user names."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from exchange.errors import IsaError
from isa_core.media.clip import Clip
from isa_core.media.extensions import (
    IMAGE_SUFFIXES,
    PREVIEW_SUFFIXES,
    VIDEO_SUFFIXES,
    are_thumbnails,
    may_be_footage,
)
from isa_core.media.omissions import Omissions, Reason
from isa_core.progress import Progress


def find_footage(
    sources: Sequence[Path], progress: Progress | None = None, omissions: Omissions | None = None
) -> list[Path]:
    """The files among `sources`, and every video and folder of images under the rest.

    Whatever else may be footage is noted in `omissions`.
    """
    if not sources:
        raise IsaError("No footage was named. Name a video, or a folder of videos or images.")
    found: dict[Path, Path] = {}
    skipped: dict[Path, Reason] = {}
    for source in sources:
        inside, others = _classify(list(walk(source, progress or Progress())))
        if not source.is_dir():
            inside, others = [source], {}
        if not inside:
            causes = "".join(f"\n{line}" for line in Omissions(skipped=others).summary())
            raise IsaError(
                f"{source}: holds no videos or images that isa reads. Name a folder that "
                f"does.{causes}"
            )
        for path in inside:
            found.setdefault(path.resolve(), whole_path(path))
        skipped |= others
    if omissions is not None:
        omissions.skipped |= {p: why for p, why in skipped.items() if p.resolve() not in found}
    return list(found.values())


def by_source(paths: Sequence[Path]) -> dict[Path, list[Path]]:
    """Each video, and each folder with those of its images that `paths` select."""
    sources: dict[Path, set[Path]] = {}
    for path in paths:
        if path.is_dir():
            sources.setdefault(path, set()).update(filter(_is_image, _entries(path)))
        elif _is_image(path):
            sources.setdefault(path.parent, set()).add(path)
        else:
            sources[path] = set()
    return {path: sorted(files, key=natural_order) for path, files in sources.items()}


def are_among(sources: Sequence[Path], clips: Sequence[Clip]) -> bool:
    """Whether each video and each folder of images under the `sources` has a clip."""
    own = {clip.path.resolve() for clip in clips}
    found = by_source(find_footage(sources)).items()
    return all(any(p.resolve() in own for p in (path, *files)) for path, files in found)


def walk(source: Path, progress: Progress) -> Iterator[tuple[Path, bool]]:
    """(path, is a folder) for the source and all under it, except sessions and hidden files."""
    if not source.exists():
        raise IsaError(f"{source}: no such file or folder. Check the path.")
    if source.is_dir():
        yield from _walk(source, set(), progress)
    else:
        yield source, False


def whole_path(path: Path) -> Path:
    """A link keeps its own name, which is the one that the user knows the clip by."""
    return path.resolve() if path.name in ("", "..") else path.parent.resolve() / path.name


def natural_order(path: Path) -> tuple[list[str | int], str]:
    """A sort key that puts `frame2` before `frame10`."""
    parts = re.split(r"(\d+)", path.name.casefold())
    return [int(part) if position % 2 else part for position, part in enumerate(parts)], path.name


def _entries(folder: Path) -> list[Path]:
    shown = (p for p in folder.iterdir() if not p.name.startswith((".", "__MACOSX")))
    return sorted(shown, key=natural_order)


def _is_image(path: Path) -> bool:
    if path.suffix.lower() not in IMAGE_SUFFIXES or not _is_file(path):
        return False
    if path.suffix.lower() == ".hdr":  # ENVI and Analyze headers share it with Radiance images
        with suppress(OSError), path.open("rb") as file:
            return file.read(2) == b"#?"
    return True


def _is_file(path: Path) -> bool:
    """A broken link counts, so that it is named when it cannot be read."""
    return path.is_file() or not path.exists()


def _walk(folder: Path, visited: set[Path], progress: Progress) -> Iterator[tuple[Path, bool]]:
    if folder.resolve() in visited or (folder / "session.db").exists():
        return
    visited.add(folder.resolve())
    entries = _entries(folder)  # an unreadable folder must fail before it is yielded
    yield folder, True
    for entry in entries:
        if _is_file(entry):
            yield entry, False
        elif entry.is_dir():
            try:
                yield from _walk(entry, visited, progress)
            except PermissionError:
                progress.say(f"Set aside: {entry}: no permission to read this folder.")


def _classify(paths: list[tuple[Path, bool]]) -> tuple[list[Path], dict[Path, Reason]]:
    """The videos and the folders of images, and the other files that may be footage."""
    images, videos = defaultdict[Path, list[Path]](list), defaultdict[Path, list[Path]](list)
    skipped: dict[Path, Reason] = {}
    for file in (path for path, is_folder in paths if not is_folder):
        if file.suffix.lower() in VIDEO_SUFFIXES:
            videos[file.parent].append(file)
        elif _is_image(file):
            images[file.parent].append(file)
        elif file.suffix.lower() in PREVIEW_SUFFIXES:
            skipped[file] = "thumbnail"
        elif may_be_footage(file):
            skipped[file] = "extension"
    footage = {video for own in videos.values() for video in own}
    for folder, own in images.items():
        if are_thumbnails(own, videos[folder]):
            skipped |= dict.fromkeys(own, "thumbnail")
        else:
            footage.add(folder)
    return [path for path, _ in paths if path in footage], skipped
