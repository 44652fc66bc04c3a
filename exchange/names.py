"""The token that names a frame in the exchange, such as `cam1_f000032`, and class names."""

import hashlib
import re
import unicodedata
from collections.abc import Collection
from pathlib import PureWindowsPath
from urllib.parse import unquote

_FRAME_NUMBER = re.compile(r"_f(\d{6,})", re.IGNORECASE)
_LONGEST_SLUG = 60
# Label Studio's hash or UUID, and the digest of a copy in returns/. A date, a word or a
# camera's reel, such as a001, is no hash.
_HASH = (
    r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|(?!(19|20)\d\d[01]\d[0-3]\d+[-_])[0-9a-f]{8,}"
    r"|(?=(\d*[a-f]){2})(?=([a-f]*\d){2})[0-9a-f]{4}"
)
_PREFIX = re.compile(rf"({_HASH})(-|__)|confirmed[-_ ]*|copy of |round-\d+[-_]+", re.IGNORECASE)
_ROBOFLOW = re.compile(r"(_[a-z]{3,4})?\.rf\.[0-9a-z]+$", re.IGNORECASE)


def clip_slug(name: str, taken: Collection[str]) -> str:
    """A name for a clip that survives any editor and file system, and is not in `taken`.

    Where letters are lost, a digest of the name keeps it apart from others, in every session.
    """
    name = unicodedata.normalize("NFC", name).lower()
    whole = re.sub(r"[^a-z0-9_]+", "-", _without_accents(name))
    base = whole[:_LONGEST_SLUG].strip("-_")
    if not base or not name.isascii() or len(whole) > _LONGEST_SLUG:
        digest = hashlib.sha256(name.encode(errors="backslashreplace")).hexdigest()
        base = f"{base or 'clip'}-{digest[:6]}"
    slug, copy = base, 1
    while slug in taken:
        copy += 1
        slug = f"{base}-{copy}"
    return slug


def has_digest(slug: str) -> bool:
    return bool(re.search(r"-[0-9a-f]{6}(-\d+)?$", slug))


def is_latin(name: str) -> bool:
    return all(char.isascii() for char in _without_accents(name) if char.isalnum())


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


def without_prefixes(name: str) -> list[str]:
    """The name, and what is left of it as each prefix that an editor adds is taken off."""
    names = [name]
    while (prefix := _PREFIX.match(names[-1])) and len(names) < 5:
        names.append(names[-1][prefix.end() :])
    return names


def without_roboflow(name: str) -> str:
    """Roboflow turns `a.png` into `a_png.rf.HASH.jpg`. `name` has no ending."""
    return _ROBOFLOW.sub("", name)


def name_key(name: str) -> str:
    """Equal for a file's name as Windows, macOS and Linux give it."""
    return unicodedata.normalize("NFC", name).casefold()


def letters(name: str) -> str:
    """What is left of a name after an upload, which replaces or drops spaces and punctuation."""
    return "".join(char for char in name_key(name) if unicodedata.category(char)[0] in "LMN")


def token_parts(file_name: str) -> list[tuple[str, int]]:
    """The slugs, longest first, and the frame that a file's name may give. An editor may have
    added any suffix, but only a known prefix: `north_gate_f000000` is no frame of `gate`."""
    name = re.split(r"[\\/]", unquote(file_name[-1024:]))[-1].lower()
    numbers = list(_FRAME_NUMBER.finditer(name))
    if not numbers or len(numbers[-1][1]) > 12:
        return []
    return [(slug, int(numbers[-1][1])) for slug in without_prefixes(name[: numbers[-1].start()])]


def find_token(file_name: str, tokens: Collection[str]) -> str | None:
    """The one of `tokens` that a file's name gives."""
    found = (frame_token(*parts) for parts in token_parts(file_name))
    return next((token for token in found if token in tokens), None)


def class_key(name: str) -> str:
    """Equal for two spellings of a class name that differ in case, spacing or Unicode form."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _without_accents(name: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKD", name) if not unicodedata.combining(c))
