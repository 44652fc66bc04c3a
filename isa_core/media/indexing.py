"""Reading new footage once, to count and measure its frames."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TypeVar

from exchange.errors import IsaError, explain
from exchange.words import counted, listed
from isa_core.media.clip import Clip, Frame, Kind, Scale, check_unchanged, fingerprint
from isa_core.media.discovery import natural_order
from isa_core.media.extensions import RAW_SUFFIXES
from isa_core.media.images import ImageIndex, former_scale, has_pages, index_image
from isa_core.media.omissions import Omissions
from isa_core.media.scaling import with_scales
from isa_core.media.similarity import look_consecutive
from isa_core.media.stream_choice import choose_streams
from isa_core.media.video import index_video
from isa_core.progress import Progress
from isa_core.threads import ahead

T = TypeVar("T")
_Stills = list[tuple[Frame, ImageIndex]]


class Indexer:
    """Its new clips have no number or names yet. It leaves out what the `known` clips hold."""

    def __init__(
        self, known: Sequence[Clip], folders: Kind | None, progress: Progress, omissions: Omissions
    ) -> None:
        self._folders, self._progress, self._omissions = folders, progress, omissions
        self._at = {clip.path.resolve(): clip for clip in known}
        self._same: dict[str | None, list[Clip]] = {}
        for clip in known:
            self._same.setdefault(clip.fingerprint, []).append(clip)

    def video(self, path: Path) -> list[Clip]:
        """A clip for each of its streams."""
        self._check_known(path)
        return self._attempt(path, lambda: list(self._streams(path))) or []

    def images(self, folder: Path, files: list[Path]) -> list[Clip]:
        """The folder's clip if it is new or has grown, and one for each file of several images."""
        old = self._at.get(folder.resolve())
        had = {frame.file: frame for frame in old.frames} if old else {}
        due = [file for file in files if self._is_due(file, had.get(file.name))]
        stills: _Stills = []
        stacks = []
        for file, identity, index in self._read(folder, due):
            count, size = len(index.frames), index.frames[0][:2]
            same = (c for c in self._same.get(identity, []) if c.frames[0][:2] == size)
            if twin := next((clip for clip in same if len(clip) >= count), None):
                self._say_copy(file, twin)
            elif count > 1 or (file.name in had and had[file.name][:2] != size):
                stacks.append(self._stack(file, identity, index))
            elif file.name not in had:
                stills.append(
                    (index.frames[0]._replace(file=file.name, fingerprint=identity), index)
                )
        own = self._grown(old, stills) if old else self._folder(folder, stills)
        return [own, *stacks] if own else stacks

    def _streams(self, path: Path) -> Iterator[Clip]:
        if path.suffix.lower() in RAW_SUFFIXES:
            raise IsaError(
                f"{path}: isa does not read raw camera files. Convert it to TIFF or MP4."
            )
        identity, (streams, unused) = fingerprint(path), choose_streams(path)
        had = {clip.stream: clip for clip in self._same.get(identity, [])}
        if not (due := [stream for stream in streams if stream not in had]):
            self._say_copy(path, had[streams[0]])
        elif unused:
            self._omissions.parts[path] = listed(list(dict.fromkeys(unused.values())))
        for stream in due:
            frames, landmarks = index_video(path, self._progress, stream)
            yield Clip(0, "", "", path, "video", frames, identity, landmarks, stream)

    def _is_due(self, file: Path, had: Frame | None) -> bool:
        """Session format 4 took only a file's first page, which may be its thumbnail, and one
        tile of a HEIF."""
        if had:
            check_unchanged(file, had.fingerprint)
            return had.page is None and has_pages(file)
        known = self._check_known(file)
        return not known or len(known) == 1

    def _check_known(self, path: Path) -> Clip | None:
        if clip := self._at.get(path.resolve()) if self._at else None:
            check_unchanged(clip.path, clip.fingerprint)
        return clip

    def _say_copy(self, path: Path, clip: Clip) -> None:
        if path.resolve() not in self._at:
            self._progress.say(f"{path}: left out, as it is a copy of {clip.source}.")

    def _read(self, folder: Path, files: list[Path]) -> Iterator[tuple[Path, str, ImageIndex]]:
        def read(file: Path, progress: Progress) -> tuple[Path, str, ImageIndex] | None:
            return self._attempt(
                file, lambda: (file, fingerprint(file), index_image(file, progress))
            )

        results: Iterable[tuple[Path, str, ImageIndex] | None]
        if len(files) > 1:
            results = ahead(lambda file: read(file, Progress()), files)
            results = self._progress.track(results, f"Reading {folder.name}", len(files))
        else:
            results = (read(file, self._progress) for file in files)
        for file, identity, index in filter(None, results):
            if index.unused:
                self._omissions.parts[file] = index.unused
            if index.damaged:
                count = counted(len(index.frames), "image")
                self._progress.say(f"{file} is damaged or cut off. Using the {count} that decode.")
            yield file, identity, index

    def _stack(self, file: Path, identity: str, index: ImageIndex) -> Clip:
        alike = len({frame[:2] for frame in index.frames}) == 1
        tracked = index.is_animation or (self._folders == "frames" if self._folders else alike)
        frames = with_scales(index.frames, index.levels)
        return Clip(0, "", "", file, "video" if tracked else "images", frames, identity)

    def _folder(self, folder: Path, stills: _Stills) -> Clip | None:
        if not (frames := _scaled(stills)):
            return None
        odd = next((frame for frame in frames if frame[:2] != frames[0][:2]), None)
        if self._folders == "frames" and odd:
            raise IsaError(
                f"{folder / str(odd.file)}: its size differs from that of {frames[0].file}, so "
                "they are not one clip. Move it out of the folder, or use --folders images."
            )
        clip = Clip(0, "", "", folder, self._folders or "images", frames)
        if self._folders is None and not odd and look_consecutive(clip):
            return replace(clip, kind="frames")
        return clip

    def _grown(self, clip: Clip, stills: _Stills) -> Clip | None:
        last, fitting = natural_order(Path(str(clip.frames[-1].file))), []
        for frame, index in stills:
            file = clip.path / str(frame.file)
            if clip.tracked and (frame[:2] != clip.frames[0][:2] or natural_order(file) < last):
                self._omissions.faults.append(
                    f"{file}: {clip.source} is one clip, so a new frame must have its size and "
                    "come after its last by name. Put the new images in a folder of their own."
                )
            else:
                fitting.append((frame, index))
        known = _scales_of(clip) if any(index.levels[0] for _, index in fitting) else []
        frames = _scaled(fitting, known)
        if known and (apart := [str(f.file) for f in frames if f.scale and f.scale not in known]):
            self._progress.say(
                f"{clip.source}: its grey scale would leave {listed(apart)} flat, so a second "
                "scale is used there."
            )
        return replace(clip, frames=(*clip.frames, *frames)) if frames else None

    def _attempt(self, path: Path, read: Callable[[], T]) -> T | None:
        try:
            str(path).encode()
            return read()
        except UnicodeEncodeError:
            self._omissions.faults.append(f"{str(path)!r}: its path is not UTF-8. Rename it.")
        except (IsaError, OSError) as error:
            self._omissions.faults.append(explain(error))
        return None


def _scaled(stills: _Stills, known: Sequence[Scale] = ()) -> tuple[Frame, ...]:
    return with_scales([f for f, _ in stills], [index.levels[0] for _, index in stills], known)


def _scales_of(folder: Clip) -> list[Scale]:
    """The latest first, so that a clip's brightness does not jump where it has grown."""
    scales = list(dict.fromkeys(frame.scale for frame in reversed(folder.frames) if frame.scale))
    last = folder.path / str(folder.frames[-1].file)
    return scales or ([scale] if last.exists() and (scale := former_scale(last)) else [])
