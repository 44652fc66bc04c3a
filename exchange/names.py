"""The token that names a frame in the exchange, such as `cam1_f000032`, and class names."""

import re
import unicodedata
from collections.abc import Collection
from pathlib import PureWindowsPath

_FRAME_NUMBER = re.compile(r"_f\d{6,}", re.IGNORECASE)


def clip_slug(name: str, taken: Collection[str]) -> str:
    """A name for a clip that survives any editor and file system, and is not in `taken`."""
    base = re.sub(r"[^a-z0-9_]+", "-", name.lower())[:60].strip("-_") or "clip"
    slug, copy = base, 1
    while slug in taken:
        copy += 1
        slug = f"{base}-{copy}"
    return slug


def frame_token(slug: str, index: int) -> str:
    return f"{slug}_f{index:06d}"


def names_a_frame(text: str) -> bool:
    """Whether there seems to be a token in it, of whichever session."""
    return bool(_FRAME_NUMBER.search(text))


def base_name(file_name: str) -> str:
    """Without folders, whichever slash an editor joined them with."""
    return PureWindowsPath(file_name).name


def stem(file_name: str) -> str:
    return PureWindowsPath(file_name).stem


def find_token(file_name: str, tokens: Collection[str]) -> str | None:
    """The longest of `tokens` in a file name that an editor may have prefixed or suffixed."""
    name = base_name(file_name).lower()[-255:]
    starts = [0, *(gap.end() for gap in re.finditer(r"[^a-z0-9]", name))]
    ends = [number.end() for number in _FRAME_NUMBER.finditer(name)]
    found = [name[start:end] for start in starts for end in ends if name[start:end] in tokens]
    return max(found, key=len, default=None)


def class_key(name: str) -> str:
    """Equal for two spellings of a class name that differ in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())
