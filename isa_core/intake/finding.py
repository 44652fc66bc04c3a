"""Which frame of the footage a picture of someone else's data set is."""

import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import PureWindowsPath

from exchange.document import Picture
from exchange.errors import BadFile, IsaError
from exchange.names import find_token, frame_token, stem
from exchange.returns import Member
from isa_core.media.clip import Clip, FrameKey

# What Label Studio puts before a name, and Roboflow after it.
_DECORATION = re.compile(r"^[0-9a-f]{8}(-|__)|_[a-z]{3,4}\.rf\.[0-9a-z]+$")


class Finder:
    """By source and index, by token, by a picture's own name, or by the number in its name."""

    def __init__(
        self, clips: Sequence[Clip], source: str | None, first_frame: int | None, lenient: bool
    ) -> None:
        """`source` says which clip the labels are of. `lenient` passes over other pictures."""
        self._first_frame, self._lenient, self._named = first_frame, lenient, source is not None
        self._clips = [c for c in clips if source in (None, c.source, c.slug, c.path.name)]
        if source is not None and len(self._clips) != 1:
            sources = ", ".join(clip.source for clip in clips[:20])
            raise IsaError(f"{source!r} is not one source of this session. Name one of: {sources}.")
        self._sources = {clip.source: clip for clip in self._clips}
        self._tokens: dict[str, FrameKey] = {}
        self._stems: dict[str, list[FrameKey]] = defaultdict(list)
        self._all = clips
        for clip in self._clips:
            for position, frame in enumerate(clip.frames):
                key = self._tokens[frame_token(clip.slug, position)] = FrameKey(
                    clip.number, position
                )
                if frame.file:
                    self._stems[stem(frame.file).casefold()].append(key)

    def prepare(self, members: list[Member]) -> None:
        """Numbers in names count from 0 if one of them is 0. Otherwise someone must say."""
        names = (p.file_name for member in members for p in member.document.pictures)
        if self._first_frame is None and 0 in map(_number, names):
            self._first_frame = 0

    def locate(self, picture: Picture, member: Member) -> FrameKey | None:
        key = self._by_source(picture) or self._by_name(picture) or self._by_number(picture, member)
        if key and 0 <= key.position < len(self._all[key.clip]):
            return key
        if self._lenient:
            return None
        clip = self._all[key.clip] if key else None
        cause = f"{clip.source} has only {len(clip)} frames" if clip else "it is not in the footage"
        raise BadFile(
            f"it lists {picture.file_name[-200:]!r}, but {cause}. If the labels are of one video, "
            "name it with --source. To leave out such pictures, add --skip-unknown."
        )

    def _by_source(self, picture: Picture) -> FrameKey | None:
        clip = self._sources.get(picture.source or "")
        # Pictures added to a folder since would have shifted its indices, but not its names.
        if clip is None or picture.frame_index is None:
            return None
        own_name = clip.kind != "video" and self._by_name(picture, clip)
        return own_name or FrameKey(clip.number, picture.frame_index)

    def _by_name(self, picture: Picture, within: Clip | None = None) -> FrameKey | None:
        name = stem(picture.file_name).casefold()
        keys = self._stems.get(name) or self._stems.get(_DECORATION.sub("", name), [])
        keys = [key for key in keys if within is None or key.clip == within.number]
        if not keys:
            token = find_token(picture.file_name, self._tokens)
            return self._tokens[token] if token else None
        path = PureWindowsPath(picture.file_name)
        if len(keys) > 1:
            keys = [k for k in keys if _is_under(self._all[k.clip], path.parts)] or keys
        if len(keys) > 1:
            keys = [k for k in keys if self._all[k.clip].frames[k.position].file == path.name]
        if len(keys) != 1:
            raise BadFile(
                f"several pictures of the footage could be {picture.file_name!r}. Import the "
                "labels of one folder at a time, and name it with --source."
            )
        return keys[0]

    def _by_number(self, picture: Picture, member: Member) -> FrameKey | None:
        """Only where nothing suggests that the labels are of other footage."""
        parts = [*member.path.parts, *PureWindowsPath(picture.file_name).parts]
        clips = [clip for clip in self._clips if clip.tracked]
        if len(clips) > 1:
            clips = [clip for clip in clips if _is_under(clip, parts)]
        if len(clips) != 1 or (picture.source and not self._named):
            return None
        (clip,) = clips
        if picture.frame_index is not None:
            return FrameKey(clip.number, picture.frame_index)
        number = _number(picture.file_name)
        prefix = re.sub(r"[\W_]*(frame|f)?[\W_]*\d+$", "", _plain(picture.file_name))
        fits = self._named or prefix in ("", clip.slug, clip.path.stem.casefold())
        if number is None or not fits or (clip.kind != "video" and not self._named):
            return None
        if self._first_frame is None:
            raise BadFile(
                f"it lists {picture.file_name!r}, and does not say whether frames count from 0 "
                "(as in CVAT) or from 1 (as from ffmpeg). Add --first-frame 0 or --first-frame 1."
            )
        return FrameKey(clip.number, number - self._first_frame)


def _plain(file_name: str) -> str:
    return _DECORATION.sub("", stem(file_name).casefold()[-255:])


def _number(file_name: str) -> int | None:
    found = re.search(r"(?<!\d)\d{1,9}$", _plain(file_name))
    return int(found[0]) if found else None


def _is_under(clip: Clip, parts: Sequence[str]) -> bool:
    """Whether a path names the clip, as a MOT sequence's folder does."""
    source = PureWindowsPath(clip.source).parts
    runs = (tuple(parts[start : start + len(source)]) for start in range(len(parts)))
    return source in runs or (len(source) == 1 and bool({clip.slug, stem(clip.source)} & {*parts}))
