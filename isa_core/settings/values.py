"""Parsing single settings as people type them. Each check raises `ValueError`."""

import math
import re
import unicodedata
from fractions import Fraction
from typing import Final, Literal

from exchange.names import class_key

AUTO: Final = "auto"

_LONGEST_NAME = 60
_JOINERS = "\u200c\u200d"
"""Part of the spelling of Persian and Indic names. HFS+ ignores them."""
_NAME_PUNCTUATION = " @.'\u2019-\u00b7\u30fb\u0f0b"
_ROUND_FILES = ("done", "done.txt", "readme.txt", "request.json")


def check_budget(value: object) -> str:
    text = "".join(str(value).split())
    share = re.fullmatch(r"\d{1,3}(\.\d{1,9})?%", text) and 0 < float(text[:-1]) <= 100
    if not share and not (re.fullmatch(r"\d{1,9}", text) and int(text) > 0):
        raise ValueError(f"{value!r} is neither a share such as 15% nor a frame count such as 200")
    return text


def check_batch_size(value: object) -> str:
    return "auto" if str(value).strip().lower() == "auto" else check_budget(value)


def check_size(value: object) -> str:
    text = " ".join(str(value).split())
    if text.lower() != "auto":
        bytes_in(text)
    return text


def bytes_in(text: str) -> int:
    found = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) ?([KMGT])(I?)B?", text.upper())
    if not found:
        raise ValueError(f'{text!r} is neither a size with its unit, such as "50 GB", nor "auto"')
    return int(Fraction(found[1]) * (1024 if found[3] else 1000) ** (1 + "KMGT".index(found[2])))


def check_cluster(value: object) -> str:
    text = str(value).strip()
    if text.lower() in ("", "none", "local", "auto"):
        return text.lower() or "none"
    address = re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):([0-9]{1,5})", text)
    if not (address and 0 < int(address[2]) < 2**16):
        raise ValueError(
            f"{value!r} is not none, local, auto, or the HOST:PORT that `ray start --head` prints"
        )
    return text


def count_of(amount: str, frames: int) -> int:
    """How many of the `frames` a share such as "15%" or a count is."""
    if amount.endswith("%"):
        return max(1, math.floor(Fraction(amount[:-1]) * frames / 100))
    return min(frames, int(amount))


def check_target(value: object) -> float | Literal["auto"]:
    """0.95 and "95%" are the same. 0 means no target."""
    if isinstance(value, float) and 0 <= value < 1:
        return value
    text = "".join(str(value).split())
    if text.lower() == AUTO:
        return AUTO
    if re.fullmatch(r"\d{0,3}\.?\d{1,9}%?", text):
        target = float(Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        if target < 1:
            return target
    raise ValueError(f"{value!r} is neither auto nor an F1 under 1, such as 0.95 or 95%")


def check_annotators(value: object) -> tuple[str, ...]:
    """Returns them in NFC. Each names a folder, so they must differ beyond case and form."""
    if not isinstance(value, str | list | tuple):
        raise ValueError(f"{value!r} is not a list of names")
    listed = value.split(",") if isinstance(value, str) else value
    folders: dict[str, str] = {}
    for name in filter(None, (unicodedata.normalize("NFC", str(n).strip()) for n in listed)):
        folder = unicodedata.normalize("NFD", class_key(re.sub(f"[{_JOINERS}]", "", name)))
        if folder in _ROUND_FILES:
            raise ValueError(f"{name!r} is the name of a file in each round. Choose another")
        if not _is_a_name(name):
            raise ValueError(
                f"{name!r} cannot be a folder's name. Use up to {_LONGEST_NAME} letters and "
                "digits of any script, with a comma between two names"
            )
        if folder in folders:
            raise ValueError(
                f"{name!r} is named twice: it would share {folders[folder]!r}'s folder"
            )
        folders[folder] = name
    return tuple(folders.values())


def _is_a_name(name: str) -> bool:
    """Accents, and the vowels of Indic scripts and Thai, are marks, which `isalnum` leaves out."""
    letters = "".join(c for c in name if unicodedata.category(c)[0] != "M" and c not in _JOINERS)
    shaped = re.fullmatch(rf"\w([\w{re.escape(_NAME_PUNCTUATION)}]*\w)?", letters)
    return bool(shaped) and name[0].isalnum() and len(name) <= _LONGEST_NAME
