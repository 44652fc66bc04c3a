"""Matching the folders in a label's path to the folder of its image."""

import posixpath
import re
from collections.abc import Sequence
from functools import lru_cache
from pathlib import PureWindowsPath
from typing import NamedTuple

from exchange.clutter import VIDEO_SUFFIXES
from exchange.document import ImageLabels
from exchange.names import name_key
from exchange.returns import Member

Folders = tuple[str, ...]

_LAYOUT = re.compile(
    r"images?|imgs?1?|jpegimages|frames|data|obj|default|labels?|labeltxt|annotations?|anns?|xmls?"
    r"|gt|det|done|round-\d+|\.*|[a-z]:|.*[\\/]"
)
_SPLIT = re.compile(r"(train|training|trainval|val|test|testing|dev)\d*")
_ENDING = re.compile(
    rf"(\.tar)?(\.(zip|tar|t?gz|bz2|xz)|{'|'.join(map(re.escape, VIDEO_SUFFIXES))})$"
)


class Place(NamedTuple):
    """Where a label file says that an image is."""

    location: Folders
    """The label file's own folders."""
    stated: Folders
    """The folders in the image's name, or else its `source`."""
    hint: Folders
    """A subset, a folder that an editor noted, or the label file's own name."""
    within: bool
    """`stated` is relative to `location`."""
    portable: bool
    """`stated` belongs to the data set's own layout, and not a path on another machine."""
    sidecar: bool
    """The label file is for one image, and so lies with it."""

    @classmethod
    def of(cls, image: ImageLabels, member: Member) -> "Place":
        is_own_name = image.file_name == str(member.path)
        sidecar = is_own_name or image.name_field is not None
        stated = "" if is_own_name else posixpath.dirname(image.file_name.replace("\\", "/"))
        source = image.source if image.source and image.frame_index is not None else ""
        subset = "" if sidecar else member.path.stem.removeprefix("instances_")
        home = posixpath.dirname(f"{member.home or ''}/{member.path}")
        is_video = source.lower().endswith(VIDEO_SUFFIXES)
        return _place(home, stated, "" if is_video else source, image.folder or subset, sidecar)

    @property
    def path(self) -> Folders:
        """The best guess at the image's folder, without the hint."""
        if self.within:
            return distinctive((*self.location, *self.stated))
        return distinctive(self.stated) or distinctive(self.location)

    def fit(self, folder: Folders) -> tuple[int, int]:
        """How many trailing names it shares with a folder: of the distinctive ones, and of all."""
        paths = [(*self.location, *self.stated), (*self.location, *self.hint, *self.stated)]
        if not self.within:
            paths += [self.location, (*self.location, *self.hint)]
        return max(
            (shared_tail(distinctive(path), distinctive(folder)), shared_tail(path, folder))
            for path in paths
        )


@lru_cache(maxsize=1024)
def _place(home: str, stated: str, source: str, hint: str, sidecar: bool) -> Place:
    location, parts = tuple(filter(None, home.split("/"))), PureWindowsPath(stated or source).parts
    within = bool(stated) and not re.match(r"[\\/]|\w+:|\.\.", stated)
    portable = within or (not stated and bool(source))
    return Place(location, parts, PureWindowsPath(hint).parts, within, portable, sidecar)


@lru_cache(maxsize=4096)
def distinctive(parts: Folders) -> Folders:
    """The distinctive folders: without those that any data set has, such as `images`."""
    return tuple(part for part in parts if not _LAYOUT.fullmatch(folder_key(part)))


def shared_tail(a: Sequence[str], b: Sequence[str]) -> int:
    """How many names two paths have in common at their ends."""
    pairs = zip(map(folder_key, reversed(a)), map(folder_key, reversed(b)), strict=False)
    return next((at for at, (x, y) in enumerate(pairs) if x != y), min(len(a), len(b)))


def is_split(part: str) -> bool:
    """An export may put any image into any split, so these folders are weak evidence."""
    return bool(_SPLIT.fullmatch(folder_key(part)))


@lru_cache(maxsize=4096)
def folder_key(part: str) -> str:
    """An archive or a video stands for the folder of its name. Our exports write `_images`."""
    key = re.sub(r"^obj_(.+)_data$", r"\1", _ENDING.sub("", name_key(part).lstrip("_")))
    return "val" if key in ("valid", "validation") else key
