"""Reading new footage once, to count and measure its frames."""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TypeVar

from exchange.errors import IsaError, explain
from exchange.words import counted, listed
from isa_core.media.clip import Clip, Frame, Kind, Scale, check_unchanged, fingerprint
from isa_core.media.discovery import natural_order
from isa_core.media.excerpts import Excerpt, cut, overlap
from isa_core.media.extensions import RAW_SUFFIXES
from isa_core.media.images import ImageIndex, animation_rate, format_4_scale, has_pages, index_image
from isa_core.media.omissions import Omissions
from isa_core.media.scaling import with_scales
from isa_core.media.similarity import look_consecutive
from isa_core.media.streams import choose_streams, damaged
from isa_core.media.video import frame_at, frame_rate, index_video
from isa_core.progress import Progress
from isa_core.threads import ahead

T = TypeVar("T")
_Stills = list[tuple[Frame, ImageIndex]]
_Indexed = tuple[Path, str, ImageIndex]  # with the fingerprint


class Indexer:
    """Its new clips have no number or names yet. It leaves out what the `known` clips hold."""

    def __init__(
        self,
        known: Sequence[Clip],
        folders: Kind | None,
        progress: Progress,
        omissions: Omissions,
        excerpt: Excerpt | None = None,
    ) -> None:
        self._folders, self._progress, self._omissions = folders, progress, omissions
        self._excerpt, self._excerpts = excerpt, [clip for clip in known if clip.span]
        known = [clip for clip in known if len(clip) and not clip.span]
        self._by_path = {clip.path.resolve(): clip for clip in known}
        self._by_fingerprint: dict[str | None, list[Clip]] = {}
        for clip in known:
            self._by_fingerprint.setdefault(clip.fingerprint, []).append(clip)

    def video(self, path: Path) -> list[Clip]:
        """A clip for each of its streams."""
        self._check_known(path)
        return self._unless_known(self._attempt(path, lambda: list(self._streams(path))) or [])

    def images(self, folder: Path, files: list[Path]) -> list[Clip]:
        """The folder's clip if it is new or has grown, and one for each file of several images."""
        old = self._by_path.get(folder.resolve())
        indexed = {frame.file: frame for frame in old.frames} if old else {}
        pending = [file for file in files if self._needs_reading(file, indexed.get(file.name))]
        stills: _Stills = []
        stacks = []
        for file, digest, index in self._read(folder, pending):
            count, size = len(index.frames), index.frames[0][:2]
            same = (c for c in self._by_fingerprint.get(digest, []) if c.frames[0][:2] == size)
            if original := next((clip for clip in same if len(clip) >= count), None):
                self._report_copy(file, original)
            elif count > 1 or (file.name in indexed and indexed[file.name][:2] != size):
                stacks.append(self._stack(file, digest, index))
            elif file.name not in indexed:
                frame = index.frames[0]._replace(file=file.name, fingerprint=digest)
                stills.append((frame, index))
        own = self._grown(old, stills) if old else self._folder(folder, stills)
        clips = [own, *stacks] if own else stacks
        if self._excerpt:
            clips = [c for clip in clips if (c := self._attempt(folder, partial(self._cut, clip)))]
        return self._unless_known(clips)

    def _cut(self, clip: Clip) -> Clip:
        """Of a folder, or of a file with several images."""

        def rate() -> Fraction:
            if clip.is_folder or not (found := animation_rate(clip.path)):
                raise IsaError(f"{clip.path}: its images have no times. Give frame numbers.")
            return found

        if clip.source:
            raise IsaError(
                f"{clip.path}: the session has this folder whole. Add its new images without "
                "--from, --to and --every."
            )
        assert self._excerpt
        return cut(clip, self._excerpt.frames(lambda seconds: math.ceil(seconds * rate()), rate))

    def _unless_known(self, clips: list[Clip]) -> list[Clip]:
        """A frame in two clips would be labelled twice, and could be on both sides of a split."""
        kept = []
        for clip in clips:
            if other := next((one for one in self._excerpts if overlap(clip, one)), None):
                self._progress.say(
                    f"{clip.path}: left out, as {other.source} has its frames {other.indices[0]} "
                    f"to {other.indices[-1]}. Name others with --from and --to."
                )
            else:
                kept.append(clip)
        return kept

    def _streams(self, path: Path) -> Iterator[Clip]:
        if path.suffix.lower() in RAW_SUFFIXES:
            raise IsaError(
                f"{path}: isa does not read raw camera files. Convert it to TIFF or MP4."
            )
        digest, (streams, unused) = fingerprint(path), choose_streams(path)
        indexed = {clip.stream: clip for clip in self._by_fingerprint.get(digest, [])}
        if not (pending := [stream for stream in streams if stream not in indexed]):
            self._report_copy(path, indexed[streams[0]])
        elif unused:
            self._omissions.parts[path] = listed(list(dict.fromkeys(unused.values())))
        for stream in pending:
            wanted = slice(0, None)
            if self._excerpt:
                rate = frame_rate(path, stream) or Fraction(25)
                wanted = self._excerpt.frames(
                    partial(frame_at, path, stream), partial(Fraction, rate)
                )
            most = None if wanted.stop is None else wanted.stop + 1  # to see whether more follow
            frames, seek_points = index_video(path, self._progress, stream, most)
            yield cut(Clip(0, "", "", path, "video", frames, digest, seek_points, stream), wanted)

    def _needs_reading(self, file: Path, indexed: Frame | None) -> bool:
        """Also true for a known file with several pages. Session format 4 read only the first,
        which may be a thumbnail, or one tile of a HEIF."""
        if indexed:
            check_unchanged(file, indexed.fingerprint)
            return indexed.page is None and has_pages(file)
        known = self._check_known(file)
        return not known or len(known) == 1

    def _check_known(self, path: Path) -> Clip | None:
        if clip := self._by_path.get(path.resolve()) if self._by_path else None:
            check_unchanged(clip.path, clip.fingerprint)
        return clip

    def _report_copy(self, path: Path, clip: Clip) -> None:
        if path.resolve() not in self._by_path:
            self._progress.say(f"{path}: left out, as it is a copy of {clip.source}.")

    def _read(self, folder: Path, files: list[Path]) -> Iterator[_Indexed]:
        def read(file: Path, report: Progress) -> _Indexed | None:
            return self._attempt(file, lambda: (file, fingerprint(file), index_image(file, report)))

        results: Iterable[_Indexed | None]
        if len(files) > 1:
            results = ahead(lambda file: read(file, Progress()), files)
            results = self._progress.track(results, f"Reading {folder.name}", len(files))
        else:
            results = (read(file, self._progress) for file in files)
        for file, digest, index in filter(None, results):
            if index.unused:
                self._omissions.parts[file] = index.unused
            if index.damaged:
                self._progress.say(damaged(file, counted(len(index.frames), "image")))
            yield file, digest, index

    def _stack(self, file: Path, digest: str, index: ImageIndex) -> Clip:
        alike = len({frame[:2] for frame in index.frames}) == 1
        tracked = index.is_animation or (self._folders == "frames" if self._folders else alike)
        frames = with_scales(index.frames, index.levels)
        return Clip(0, "", "", file, "video" if tracked else "images", frames, digest)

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
        rescaled = [str(f.file) for f in frames if f.scale and f.scale not in known]
        if known and rescaled:
            self._progress.say(
                f"{clip.source}: its grey scale would leave {listed(rescaled)} flat, so a second "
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
    return scales or ([scale] if last.exists() and (scale := format_4_scale(last)) else [])
