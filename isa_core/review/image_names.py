"""Finding an image of a folder source by its name, which other folders may also have."""

import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from exchange import clutter
from exchange.document import ImageLabels
from exchange.errors import BadFile, IsaError
from exchange.names import (
    base_name,
    clip_slug,
    has_digest,
    is_latin,
    letters,
    name_key,
    stem,
    without_prefixes,
    without_roboflow,
)
from exchange.places import Folders, Place, distinctive, folder_key, is_split, shared_tail
from exchange.words import listed
from isa_core.media.clip import Clip, FrameKey, fingerprint
from isa_core.media.extensions import IMAGE_SUFFIXES

_Candidates = dict[int, list[FrameKey]]
"""By clip."""


class NotInSession(BadFile):
    """A label is not for any frame of the session. `--skip-unknown` counts it under `kind`."""

    def __init__(self, cause: str, remedy: str = "", *, kind: str = "not in the footage") -> None:
        super().__init__(cause, f"{remedy} To leave out such images, add --skip-unknown.".lstrip())
        self.kind = kind


class ImageNames:
    def __init__(self, clips: Sequence[Clip], chosen: Clip | None) -> None:
        """`chosen` is the clip that the user says the labels are of."""
        self._clips, self._chosen = clips, chosen
        self._folders = [clip for clip in clips if clip.is_folder]
        self._fit = cache(self._fit_of)
        self._ranked = cache(self._rank)
        self._sources = {clip.source: clip.number for clip in self._folders}
        self._best: dict[FrameKey, int] = defaultdict(int)
        self._claims: dict[int, int] = defaultdict(int)
        self.matched: set[int] = set()
        """The clips of which the file names any image."""

    def observe(self, images: Iterable[tuple[str, Place]]) -> None:
        """A file's other images are evidence: if one of its folders is a clip's, others are not."""
        places, seen = set(), set()
        for name, place in images:
            if (keys := self.candidates(name)) and id(keys) not in seen:
                seen.add(id(keys))
                self.matched.update(keys)
            for key in self._nearest(keys, place):
                self._best[key] = max(self._best[key], self._fit(place, key.clip)[0])
                places.add((place, key.clip))
        for place, clip in places:
            shared = shared_tail(place.path, distinctive(self._clips[clip].path.parts))
            self._claims[clip] = max(self._claims[clip], shared)

    def candidates(self, file_name: str) -> _Candidates:
        """VOC may give a name with dots and no ending, and uploads change names."""
        if not self._folders:
            return {}
        whole, bare = name_key(base_name(file_name)), name_key(stem(file_name))
        if found := self._stems.get(whole) or self._stems.get(bare):
            return found
        if bare.endswith(tuple(IMAGE_SUFFIXES)) and (found := self._stems.get(stem(bare))):
            return found  # an export gives a.heic as a.heic.png
        plain = without_prefixes(without_roboflow(bare))
        for name in plain:
            if name in self._stems:
                return self._stems[name]
        return self._letters.get(letters(plain[-1]), {}) if plain[-1] != bare else {}

    def find(self, name: str, image: ImageLabels, place: Place) -> FrameKey | None:
        """None if no image has that name. Raises `NotInSession` if it is of another folder."""
        found, own = self.candidates(name), self._sources.get(image.source or "")
        if own is not None and image.frame_index is not None:
            keys = found.get(own, [])
        else:
            own = None
            keys = self._nearest(found, place) or [key for some in found.values() for key in some]
        if not keys:
            return None
        if self._chosen and not (keys := [key for key in keys if key.clip == self._chosen.number]):
            raise NotInSession(f"it lists {name!r}, which is not of {self._chosen.source}.")
        key = self._narrow(keys, name, image, place)
        if own is None and (other := self._other_folder(key, place)):
            source = shlex.quote(self._clips[key.clip].source)
            raise NotInSession(
                f"it lists {base_name(name)!r} of the folder {other}, and the session's "
                f"{self._describe(key)} is of another folder.",
                f"If they are one image, import that folder's labels alone with --source {source}.",
                kind="of another folder",
            )
        return key

    def check_absent(self, name: str, place: Place) -> None:
        """Names the cause if the image is in a source's folder, and not in the session."""
        plain = without_prefixes(without_roboflow(name_key(stem(name))))
        found = [pair for key in (*plain, name_key(base_name(name))) for pair in self._absent[key]]
        for clip, image in sorted(found, key=lambda pair: self._fit(place, pair[0]))[-1:]:
            add = f"Add it with isa add SESSION {shlex.quote(str(self._clips[clip].path))}."
            if error := read_error(image):
                cause = f"it lists {image.name!r}, which was set aside: {error}"
                raise NotInSession(cause, kind="set aside as unreadable")
            raise NotInSession(f"it lists {image.name!r}, which is not in the session.", add)

    def _nearest(self, found: _Candidates, place: Place) -> list[FrameKey]:
        """Those whose folder the place fits best, if it fits any."""
        for clips in self._ranked(place) if found else ():
            if keys := [key for clip in clips for key in found.get(clip, ())]:
                return keys
        return []

    def _rank(self, place: Place) -> list[list[int]]:
        """The clips that it fits, in groups of equal fit, the best first."""
        names = map(folder_key, (*place.location, *place.hint, *place.stated))
        groups = defaultdict(list)
        for clip in sorted({clip for name in names for clip in self._by_folder.get(name, ())}):
            groups[self._fit(place, clip)[0]].append(clip)
        return [groups[fit] for fit in sorted(groups, reverse=True) if fit]

    def _narrow(
        self, keys: list[FrameKey], name: str, image: ImageLabels, place: Place
    ) -> FrameKey:
        """By the folder, then the size, then the exact name."""

        def similarity(key: FrameKey) -> tuple[object, ...]:
            frame = self._clips[key.clip].frames[key.position]
            file, sized = str(frame.file), frame[:2] == (image.width, image.height)
            spelt = name_key(file) == name_key(base_name(name)), stem(file) == stem(name)
            return self._fit(place, key.clip), sized and not image.relative, spelt

        if len(keys) > 1:
            most = max(map(similarity, keys))
            keys = [key for key in keys if similarity(key) == most]
        if len(keys) > 1:
            remedy = (
                "Import the labels of one folder at a time, and name it with --source."
                if len({key.clip for key in keys}) > 1
                else "Use a format that gives each image's whole name, such as COCO."
            )
            could = listed([self._describe(key) for key in keys])
            raise BadFile(f"several images could be {name!r}: {could}.", remedy)
        return keys[0]

    def _other_folder(self, key: FrameKey, place: Place) -> str | None:
        """The folder that the label is for, where it is not the frame's."""
        clip, fit, path = self._clips[key.clip], self._fit(place, key.clip)[0], place.path
        ours = distinctive(clip.path.parts)
        if fit < self._best[key]:
            return "/".join((distinctive(place.stated) or distinctive(place.hint) or path)[-1:])
        shared = shared_tail(path, ours)
        if fit > shared or shared >= min(len(path), len(ours)):
            return None
        theirs, has_better_match = path[-1 - shared], self._claims[key.clip] > shared
        if self._chosen and not has_better_match:
            return None
        beside = _swapped(clip.path, ours[-1 - shared], theirs)
        if is_other_image(beside / str(clip.frames[key.position].file), clip, key.position):
            return theirs
        is_stated = len(distinctive(place.stated)) > shared
        if is_split(theirs) or not (is_stated or place.sidecar):
            return None
        is_source = folder_key(theirs) in self._source_names - set(map(folder_key, ours))
        return (
            theirs
            if has_better_match or is_source or (is_stated and place.portable and not fit)
            else None
        )

    def _fit_of(self, place: Place, number: int) -> tuple[int, int]:
        """An export of ours has a folder for each clip, named by its slug."""
        clip = self._clips[number]
        fit = place.fit(clip.path.parts)
        by_slug = not place.sidecar and place.location[-1:] == (clip.slug,) and not place.stated
        return max(fit, (1, 1)) if by_slug else fit

    def _describe(self, key: FrameKey) -> str:
        clip = self._clips[key.clip]
        return f"{clip.source}/{clip.frames[key.position].file}"

    @cached_property
    def _stems(self) -> dict[str, _Candidates]:
        return self._index(name_key)

    @cached_property
    def _letters(self) -> dict[str, _Candidates]:
        return self._index(letters)

    def _index(self, spelling: Callable[[str], str]) -> dict[str, _Candidates]:
        found: dict[str, _Candidates] = {}
        for clip in self._folders:
            for position, frame in enumerate(clip.frames):
                if name := spelling(stem(str(frame.file))):
                    keys = found.setdefault(name, {}).setdefault(clip.number, [])
                    keys.append(FrameKey(clip.number, position))
        return found

    @cached_property
    def _by_folder(self) -> dict[str, list[int]]:
        found: dict[str, list[int]] = {}
        for clip in self._folders:
            for name in (*distinctive(clip.path.parts)[-1:], clip.slug):
                found.setdefault(folder_key(name), []).append(clip.number)
        return found

    @cached_property
    def _absent(self) -> dict[str, list[tuple[int, Path]]]:
        found = defaultdict(list)
        for clip in self._folders:
            for image in not_in_session(clip):
                found[name_key(image.stem)].append((clip.number, image))
        return found

    @cached_property
    def _source_names(self) -> set[str]:
        parts: Iterable[Folders] = (distinctive(Path(clip.source).parts) for clip in self._folders)
        return {folder_key(part) for source in parts for part in source}


def _swapped(path: Path, old: str, new: str) -> Path:
    at = max(at for at, part in enumerate(path.parts) if part == old)
    return Path(*path.parts[:at], new, *path.parts[at + 1 :])


def not_in_session(clip: Clip) -> list[Path]:
    """The images in a clip's folder that are not among its frames."""
    known = {frame.file for frame in clip.frames}
    with suppress(OSError):
        images = (p for p in clip.path.iterdir() if p.suffix.lower() in clutter.IMAGE_SUFFIXES)
        return [p for p in images if p.name not in known and not clutter.is_hidden(p.name)]
    return []


def read_error(image: Path) -> str | None:
    """Why the image cannot be read, in which case `init` and `add` set it aside."""
    from isa_core.media.images import read_image  # the decoders are slow to import

    try:
        read_image(image)
    except IsaError as error:
        return str(error)
    return None


def is_other_image(image: Path, clip: Clip, position: int) -> bool:
    """Whether the file exists, and is not a copy of that frame."""
    with suppress(OSError):
        return image.is_file() and fingerprint(image) != clip.frames[position].fingerprint
    return False


def by_slug(clips: Sequence[Clip]) -> dict[str, Clip]:
    """Under their own slugs, and under those that a new session would give them."""
    renamed = [
        (clip_slug(base_name(clip.source) if clip.is_folder else stem(clip.source), ()), clip)
        for clip in filter(_has_legacy_slug, clips)
    ]
    uses = Counter(slug for slug, _ in renamed)
    return {s: clip for s, clip in renamed if uses[s] == 1} | {clip.slug: clip for clip in clips}


def has_ambiguous_slug(clip: Clip) -> bool:
    """Whether another session may have given its slug to other footage."""
    return _has_legacy_slug(clip) and not is_latin(base_name(clip.source))


def _has_legacy_slug(clip: Clip) -> bool:
    """Older sessions kept only Latin letters, so that 東口 and 西口 are `clip` and `clip-2`."""
    return not base_name(clip.source).isascii() and not has_digest(clip.slug)
