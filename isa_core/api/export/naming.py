"""File names for the formats that pair a label file with its image by name."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath

from exchange.names import frame_token
from isa_core.media.clip import Clip, FrameKey

Names = dict[FrameKey, PurePosixPath]


def pairing_names(clips: Sequence[Clip], folders: bool) -> Names:
    """For every frame, exported or not, so that no label can pass for that of a namesake.

    An image keeps its name. With `folders`, it is under that of its source if two sources share
    a name. Where names are still alike but for their endings, they are the frames' tokens.
    """
    tokens: Names = {}
    names: Names = {}
    for clip in clips:
        for position, frame in enumerate(clip.frames):
            key, own = FrameKey(clip.number, position), PurePosixPath(frame.file or "frame.jpg")
            names[key] = tokens[key] = PurePosixPath(frame_token(clip.slug, position) + own.suffix)
            if frame.file and frame.file.isprintable():
                names[key] = own
    owners = Counter(stem for stem, _ in {(_stem(name), key.clip) for key, name in names.items()})
    if folders and max(owners.values()) > 1:
        homes = list(map(_folder, clips))
        names = {key: homes[key.clip] / name for key, name in names.items()}
    while True:  # a token may be another image's own name
        uses = Counter(map(_stem, names.values()))
        alike = [k for k, name in names.items() if uses[_stem(name)] > 1 and name != tokens[k]]
        if not alike:
            return names
        names |= {key: tokens[key] for key in alike}


def _stem(name: PurePosixPath) -> str:
    """As file systems that ignore case and Unicode form see it."""
    return unicodedata.normalize("NFC", str(name).removesuffix(name.suffix)).casefold()


def _folder(clip: Clip) -> PurePosixPath:
    """Ultralytics finds a label by replacing the last `images` in a path, and sees nothing in
    hidden folders."""
    parts = PurePosixPath(clip.source.lstrip("/") if clip.is_folder else "").parts
    return PurePosixPath(*(f"_{p}" if p == "images" or p.startswith(".") else p for p in parts))
