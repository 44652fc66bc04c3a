"""Which frame of the footage a label is for, in a return or in an import."""

import json
import shlex
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path

from exchange import timelines
from exchange.companions import REQUEST
from exchange.document import ImageLabels
from exchange.errors import BadFile
from exchange.names import base_name, name_key, stem, token_parts, without_roboflow
from exchange.places import Place, distinctive, shared_tail
from exchange.returns import Member
from exchange.words import counted
from isa_core.media.clip import Clip, FrameKey
from isa_core.review.image_names import ImageNames, NotInSession, by_slug, has_ambiguous_slug
from isa_core.review.numbering import NoClip, Numbering, Series, split_number, unroll
from isa_core.store.frame_names import find_source
from isa_core.store.workspace import Workspace

NUMBERED = (
    "its frames are numbered, as in a video, and not named as the images were.",
    "Export it as COCO or as CVAT for images. Labels of a whole video are taken here if they are "
    "an edited export of this session. For others, use `isa import`.",
)
_ASPECT_TOLERANCE = 0.02
_LEFT_OUT = -(2**40)
"""The position of a source's frame that an excerpt lacks, or of a source that was removed."""


class FrameFinder:
    """By source and index, by token, by an image's own name, or by the number in its name."""

    def __init__(
        self,
        workspace: Workspace,
        source: str | None = None,
        first_frame: int | None = None,
        skip_unknown: bool = False,
        is_return: bool = False,
    ) -> None:
        """`source` names the clip that the labels are of, and `skip_unknown` skips other images.
        A return names its frames, and is of this session."""
        self._workspace, self._clips = workspace, workspace.clips
        self._first_frame, self._skip_unknown, self._is_return = (
            first_frame,
            skip_unknown,
            is_return,
        )
        self._chosen = (
            None if source is None else find_source([c for c in self._clips if len(c)], source)
        )
        self._names = ImageNames(self._clips, self._chosen)
        self._numbering = Numbering([clip for clip in self._clips if len(clip)], self._chosen)
        self._slugs = by_slug(self._clips)
        self._session_at = cache(_session_at)
        self._from_zero: set[int] = set()
        self._unrolled: dict[int, FrameKey] = {}
        self.skipped = Counter[str]()
        """How many images were skipped, by cause."""

    def prepare(self, members: list[Member], approximate: bool) -> list[Member]:
        """Gathers evidence from the whole import, and expands its timelines into images.

        `approximate` allows a box to be a frame off.
        """
        images = [(p, Place.of(p, m)) for m in members for p in m.document.pictures]
        self._names.observe((image.file_name, place) for image, place in images)
        series = [_series(t.image, m) for m in members for t in m.document.timelines]
        from_zero = []
        for image, place in images:
            with suppress(NotInSession):  # which `locate` raises again
                if not self._names.candidates(image.file_name) and (found := _numbered(image)):
                    series.append(Series.of(found[0], place))
                    from_zero += series[-1:] if found[1] == 0 else []
        self._numbering.observe(series)
        clips = map(self._numbering.clip_of, from_zero)
        self._from_zero = {clip.number for clip in clips if isinstance(clip, Clip)}
        return [self._unroll(m, approximate) if m.document.timelines else m for m in members]

    def locate(self, image: ImageLabels, member: Member) -> FrameKey | None:
        if self._is_return:
            return self._in_return(image, member)
        try:
            key = (
                self._unrolled.get(id(image))
                or self._by_names(image, member)
                or self._by_number(image, member)
            )
            clip = self._clips[key.clip]
            if key.position == _LEFT_OUT:
                self.skipped["not among the session's frames"] += 1
                return None
            if not 0 <= key.position < len(clip):
                raise NotInSession(
                    f"it lists {_shown(image)}, but {clip.source} has only "
                    f"{counted(len(clip), 'frame')}.",
                    kind="past the end of the footage",
                )
            if self._chosen is None:
                _check_shape(image, clip, key.position)
        except NotInSession as error:
            self._skip(error, 1)
            return None
        return key

    def by_own_name(self, image: ImageLabels, member: Member) -> FrameKey | None:
        """For an image that need not be in the session."""
        with suppress(BadFile):
            key = self._by_names(image, member)
            return key if key and 0 <= key.position < len(self._clips[key.clip]) else None
        return None

    def is_numbered(self, member: Member) -> bool:
        """Whether it gives frames by number, as the tools for video do."""
        named = (p for p in member.document.pictures[:1] if p.file_name.startswith("frame"))
        return bool(member.document.timelines) or any(
            not self.by_own_name(p, member) and not token_parts(p.file_name) for p in named
        )

    def _in_return(self, image: ImageLabels, member: Member) -> FrameKey | None:
        session, ours = member.document.session, (None, self._workspace.id)
        if session not in ours:
            raise BadFile("it was made for another session.", "Submit it to that one.")
        folder = member.home and (member.home / member.path).parent
        if folder and not session and self._session_at(folder) not in ours:
            raise BadFile(
                "it lies in a round's folder whose request.json is of another session.",
                "Submit it to that one, or move it out of that folder if it is of this one.",
            )
        key = None
        with suppress(NotInSession):
            key = self._by_names(image, member)
        if key and not len(self._clips[key.clip]):
            return None
        if key is None or not 0 <= key.position < len(self._clips[key.clip]):
            raise BadFile(
                f"it lists {_shown(image)}, which is no frame of this session.",
                "Keep the images' names as they were, and export only those images.",
            )
        source = self._clips[key.clip].source
        if _has_source(image) and image.source != source:
            raise BadFile(
                f"it was made for another session: its {_shown(image)} is of {image.source}, and "
                f"this session's is of {source}.",
                "Submit it to that one.",
            )
        return key

    def _by_names(self, image: ImageLabels, member: Member) -> FrameKey | None:
        """A file for one image names it twice: inside, and by its own name."""
        place, own = Place.of(image, member), member.path.name
        key = self._by_name(image.file_name, image, place, member)
        if not image.name_field or name_key(stem(own)) == name_key(stem(image.file_name)):
            return key
        try:
            named = self._by_name(own, image, place._replace(stated=(), within=False), member)
        except BadFile:
            return key
        if named is None or named == key:
            return key
        # Editors pair files by their names, but labelme then opens the image that is named inside.
        ours = distinctive(self._clips[named.clip].path.parts)
        is_beside = shared_tail(distinctive(place.location), ours) == len(ours) > 0
        if (is_beside or self._chosen) and (key is None or image.name_field == "<filename>"):
            return named
        raise BadFile(
            f"{own} says inside, in {image.name_field}, that it belongs to "
            f"{base_name(image.file_name)}.",
            f"Correct {image.name_field}, or give the file its own name back.",
        )

    def _by_name(
        self, name: str, image: ImageLabels, place: Place, member: Member
    ) -> FrameKey | None:
        """A request's images have only tokens. A source's own image may have a name like one."""
        if self._is_return:
            return self._by_token(name, member) or self._names.find(name, image, place)
        if key := self._names.find(name, image, place):
            return key
        if _has_source(image):
            return None
        return self._by_token(name, member)

    def _by_token(self, name: str, member: Member) -> FrameKey | None:
        for slug, position in token_parts(name):
            if (clip := self._slugs.get(slug)) is None:
                continue
            is_ours = self._is_return or member.document.session == self._workspace.id
            if slug == clip.slug and not is_ours and has_ambiguous_slug(clip):
                if self._chosen is None:
                    raise BadFile(
                        f"it lists {base_name(name)!r}, and in an older session {slug!r} may "
                        "stand for any source whose name is not in Latin letters.",
                        f"Name the source with --source (here, it is {clip.source}), and add "
                        "--skip-unknown if the file is of several.",
                    )
                if clip is not self._chosen:
                    return None
            if self._chosen and clip is not self._chosen:
                raise NotInSession(f"it lists {name!r}, which is not of {self._chosen.source}.")
            return _key(clip, position)
        return None

    def _by_number(self, image: ImageLabels, member: Member) -> FrameKey:
        place = Place.of(image, member)
        self._names.check_absent(image.file_name, place)
        name, number = _numbered(image) or ("", None)
        clip = self._numbering.clip_of(Series.of(name, place))
        has_folders = any(clip.is_folder for clip in self._clips)
        if isinstance(clip, NoClip) and number is not None and not has_folders:
            raise NotInSession(f"it lists {_shown(image)}, {clip.cause}", clip.remedy)
        if isinstance(clip, NoClip) or number is None or not self._is_numbered(clip, image):
            raise NotInSession(
                f"it lists {_shown(image)}, but it is not in the footage.",
                "Give the images their own names, or name with --source the one clip whose "
                "frames they number.",
            )
        if image.frame_index is not None:
            return _key(clip, number)
        first = self._first_frame
        if first is None and clip.number in self._from_zero:
            first = 0
        if first is None:
            raise BadFile(
                f"it lists {_shown(image)}, and does not say whether frames count from 0 (as in "
                "CVAT) or from 1 (as from ffmpeg).",
                "Add --first-frame 0 or --first-frame 1.",
            )
        return _key(clip, number - first)

    def _is_numbered(self, clip: Clip, image: ImageLabels) -> bool:
        """Images that have names are not found by number while the file uses those names."""
        if not clip.is_folder:
            return True
        is_meant = self._chosen is not None or image.source == clip.source
        return clip.tracked and is_meant and clip.number not in self._names.matched

    def _unroll(self, member: Member, approximate: bool) -> Member:
        images = []
        for timeline in member.document.timelines:
            clip = self._numbering.clip_of(_series(timeline.image, member))
            if isinstance(clip, NoClip):
                what = timeline.image.source or member.path
                error = NotInSession(f"it has the frames of {what}, {clip.cause}", clip.remedy)
                self._skip(error, max(1, timelines.end(timeline)))
                continue
            placed, lost = unroll(timeline, clip, self._first_frame, approximate)
            for image, position in placed:
                if position is not None:
                    self._unrolled[id(image)] = _key(clip, position)
                    images.append(image)
            if lost and not clip.span:
                kept = sum(position is not None for _, position in placed)
                self._skip(lost, max(1, timelines.end(timeline) - kept))
            if gone := sum(map(len, timeline.gaps)):
                self.skipped["not in the export"] += gone
        document = member.document
        unrolled = replace(document, pictures=[*document.pictures, *images], timelines=[])
        return member._replace(document=unrolled)

    def _skip(self, error: NotInSession, images: int) -> None:
        if not self._skip_unknown:
            raise error
        self.skipped[error.kind] += images


def _key(clip: Clip, index: int) -> FrameKey:
    """For a frame's number in its source. In a whole clip, it may be past the end."""
    position = index if len(clip) and not clip.span else clip.position(index)
    return FrameKey(clip.number, _LEFT_OUT if position is None else position)


def _check_shape(image: ImageLabels, clip: Clip, position: int) -> None:
    """Data sets are resized evenly, or made square. A rotated image has a message of its own."""
    width, height = clip.frames[position][:2]
    wide, high, bare = image.width, image.height, stem(image.file_name)
    if not wide or not high or wide == high or (high, wide) == (width, height):
        return
    is_stretched = abs(wide * height / (high * width) - 1) > _ASPECT_TOLERANCE + 1 / min(wide, high)
    if is_stretched and without_roboflow(bare) == bare:
        raise NotInSession(
            f"it gives {_shown(image)} as {wide}x{high}, and in {clip.source} it is "
            f"{width}x{height}, so it is another image of that name, or a cropped one.",
            f"If it was only stretched, add --source {shlex.quote(clip.source)}.",
            kind="of another size",
        )


def _has_source(image: ImageLabels) -> bool:
    """Other tools have their own uses for `source` alone."""
    return bool(image.source) and image.frame_index is not None


def _numbered(image: ImageLabels) -> tuple[str, int] | None:
    if image.frame_index is not None:
        return image.source or "", image.frame_index
    return split_number(image.file_name)


def _series(video: ImageLabels, member: Member) -> Series:
    place = Place.of(replace(video, file_name="", source=None), member)
    return Series.of(video.source or "", place)


def _session_at(folder: Path) -> str | None:
    """The session whose round's folder this is, or is in."""
    for above in (folder, *folder.parents):
        with suppress(OSError, ValueError, LookupError, TypeError):
            if above.name.startswith("round-") and (request := above / REQUEST).is_file():
                with request.open("rb") as file:  # `info` is all of the first line
                    line = file.readline(1024).rstrip().removesuffix(b",")
                return str(json.loads(line + b"}")["info"]["isa_session"])
    return None


def _shown(image: ImageLabels) -> str:
    return repr(image.file_name[-200:])
