"""Reading single settings as people type them. Each check raises `ValueError`."""

import math
import re
from fractions import Fraction

from exchange.names import class_key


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
    if not re.fullmatch(r"([\w.-]+|\[[\da-fA-F:]+\]):\d{1,5}", text):
        raise ValueError(
            f"{value!r} is not none, local, auto, or the HOST:PORT that `ray start --head` prints"
        )
    return text


def count_of(amount: str, frames: int) -> int:
    """How many of the `frames` a share such as "15%" or a count is."""
    if amount.endswith("%"):
        return max(1, math.floor(Fraction(amount[:-1]) * frames / 100))
    return min(frames, int(amount))


def check_target(value: object) -> float:
    """0.95 and "95%" are one target, and 0 is none."""
    text = "".join(str(value).split())
    if re.fullmatch(r"\d{0,3}\.?\d{1,9}%?", text):
        target = float(Fraction(text.removesuffix("%")) / (100 if text.endswith("%") else 1))
        if target < 1:
            return target
    raise ValueError(f"{value!r} is not an F1 under 1, such as 0.95 or 95%")


def check_annotators(value: object) -> tuple[str, ...]:
    """Each name becomes a folder, on any file system."""
    if not isinstance(value, str | list | tuple):
        raise ValueError(f"{value!r} is not a list of names")
    listed = value.split(",") if isinstance(value, str) else value
    names = tuple(filter(None, (str(name).strip() for name in listed)))
    for number, name in enumerate(names):
        usable = re.fullmatch(r"[^\W_]([\w @.'-]{0,58}\w)?", name)
        if not usable or name.lower() in ("done", "done.txt", "readme.txt", "request.json"):
            raise ValueError(f"{name!r} cannot be a folder's name. Use letters and digits")
        if class_key(name) in map(class_key, names[:number]):
            raise ValueError(f"{name!r} is named twice")
    return names
