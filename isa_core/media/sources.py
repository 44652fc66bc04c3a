"""From videos and folders of pictures to the session's clips."""

from collections.abc import Callable, Sequence, Set
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from exchange.errors import IsaError, explain
from exchange.names import clip_slug
from isa_core.media.clip import Clip, Frame, Kind, check_unchanged, fingerprint
from isa_core.media.finding import by_source
from isa_core.media.pictures import look_consecutive, natural_order, read_picture
from isa_core.media.video import index_video
from isa_core.progress import Progress
from isa_core.threads import ahead

T = TypeVar("T")


def index_clips(
    paths: Sequence[Path],
    folders: Kind | None,
    progress: Progress,
    known: Sequence[Clip] = (),
    set_aside: list[str] | None = None,
) -> list[Clip]:
    """The clips that are new beside the `known` ones, and those of them that have new pictures.

    `folders` says what a folder of pictures is. Unset, the pictures decide. A file that cannot be
    read is left out, with a message in `set_aside`, unless there is nothing else.
    """
    sources, old = by_source(paths), {clip.path.resolve(): clip for clip in known}
    videos = {clip.fingerprint: clip for clip in known}
    new = [path for path in sources if path.resolve() not in old]
    names = dict(zip(new, _distinct_names(new, {clip.source for clip in known}), strict=True))
    reader, slugs = _Reader(progress), {clip.slug for clip in known}
    clips: list[Clip] = []
    for path, files in sources.items():
        if clip := old.get(path.resolve()):
            if len(grown := _grown(clip, files, reader)) > len(clip):
                clips.append(grown)
        elif clip := reader.folder(path, files, folders) if files else reader.video(path):
            if not files and clip.fingerprint in videos:
                progress.say(
                    f"{path}: left out, as it is a copy of {videos[clip.fingerprint].source}."
                )
                continue
            slug = clip_slug(path.name if files else path.stem, slugs)
            clips.append(replace(clip, number=len(slugs), source=names[path], slug=slug))
            slugs.add(slug)
    if reader.faults and not clips:
        raise IsaError("\n".join(reader.faults))
    for fault in reader.faults:
        progress.say(f"Set aside: {fault}")
    if set_aside is not None:
        set_aside += reader.faults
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


class _Reader:
    """Its clips have no number or names yet."""

    def __init__(self, progress: Progress) -> None:
        self._progress, self.faults = progress, list[str]()

    def video(self, path: Path) -> Clip | None:
        def read() -> Clip:
            identity, (frames, landmarks) = fingerprint(path), index_video(path, self._progress)
            return Clip(0, "", "", path, "video", frames, identity, landmarks)

        return self._attempt(path, read)

    def folder(self, folder: Path, files: list[Path], kind: Kind | None) -> Clip | None:
        if not (frames := self.frames(folder, files)):
            return None
        odd = next((frame for frame in frames if frame[:2] != frames[0][:2]), None)
        if kind == "frames" and odd:
            raise IsaError(
                f"{folder / str(odd.file)}: its size differs from that of {frames[0].file}, so "
                "they are not one clip. Move it out of the folder, or use --folders images."
            )
        if kind is None:
            good = [folder / str(frame.file) for frame in frames]
            kind = "frames" if not odd and look_consecutive(good) else "images"
        return Clip(0, "", "", folder, kind, tuple(frames))

    def frames(self, folder: Path, files: list[Path]) -> list[Frame]:
        def read(file: Path) -> Frame:
            height, width = read_picture(file).shape[:2]
            return Frame(width, height, file.name, fingerprint(file))

        frames = ahead(lambda file: self._attempt(file, lambda: read(file)), files)
        return list(
            filter(None, self._progress.track(frames, f"Reading {folder.name}", len(files)))
        )

    def _attempt(self, path: Path, read: Callable[[], T]) -> T | None:
        try:
            str(path).encode()
            return read()
        except UnicodeEncodeError:
            self.faults.append(f"{str(path)!r}: its path is not UTF-8. Rename it.")
        except (IsaError, OSError) as error:
            self.faults.append(explain(error))
        return None


def _grown(clip: Clip, files: list[Path], reader: _Reader) -> Clip:
    if clip.kind == "video":
        check_unchanged(clip.path, clip.fingerprint)
        return clip
    had = {frame.file: frame for frame in clip.frames}
    for file in (file for file in files if file.name in had):
        check_unchanged(file, had[file.name].fingerprint)
    frames = reader.frames(clip.path, [file for file in files if file.name not in had])
    last = natural_order(Path(str(clip.frames[-1].file)))
    for frame in frames:
        file = clip.path / str(frame.file)
        if clip.tracked and (frame[:2] != clip.frames[0][:2] or natural_order(file) < last):
            raise IsaError(
                f"{file}: {clip.source} is one clip, so a new frame must have its size and come "
                "after its last by name. Put the new pictures in a folder of their own."
            )
    return replace(clip, frames=(*clip.frames, *frames))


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
