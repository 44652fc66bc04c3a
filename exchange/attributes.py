"""A box's attributes, such as `occluded`. `Boxes` holds them as JSON text, empty for none."""

import json
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any

from exchange.errors import BadFile
from exchange.limits import MAX_ATTRIBUTE_CHARACTERS

OCCLUDED = "occluded"
_NOT_ATTRIBUTES = {"track_id", "rotation", "iscrowd", "keyframe", "outside", "score"}
"""Editors keep these among the attributes, and they are read as part of the box."""
_BOOLEANS = {"true": True, "false": False}


def pack(values: Mapping[str, Any]) -> str:
    """One text for equal attributes. Those with no value are left out."""
    kept = {
        k: v for k, v in values.items() if k and k not in _NOT_ATTRIBUTES and v not in (None, "")
    }
    try:
        text = json.dumps(kept, sort_keys=True, allow_nan=False) if kept else ""
    except ValueError:
        raise BadFile("a box has an attribute that is NaN.", "Correct or remove it.") from None
    if len(text) > MAX_ATTRIBUTE_CHARACTERS:
        raise BadFile(
            f"a box's attributes are longer than the limit of {MAX_ATTRIBUTE_CHARACTERS:,} "
            "characters.",
            "Shorten or remove the long ones.",
        )
    return text


def unpack(text: str) -> dict[str, Any]:
    return json.loads(text) if text else {}


def from_xml(pairs: Iterable[tuple[str | None, str | None]]) -> dict[str, Any]:
    """XML has only text, in which a checkbox is `true` or `false`."""
    texts = {name or "": (value or "").strip() for name, value in pairs}
    return {name: _BOOLEANS.get(value.lower(), value) for name, value in texts.items()}


def as_text(value: Any) -> str:
    """For XML, which cannot hold control characters, and for people."""
    if isinstance(value, float) and value.is_integer():
        value = int(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return "".join(char for char in text if char.isprintable() or char == "\n")


@lru_cache(4096)
def meaning(text: str) -> frozenset[tuple[str, str]]:
    """Equal however an editor has written them: 3 is "3" and 3.0, and false is the same as none."""
    pairs = (
        (name, as_text(value).strip().removesuffix(".0")) for name, value in unpack(text).items()
    )
    return frozenset(pair for pair in pairs if pair[1].lower() != "false")


def names_in(texts: Iterable[str]) -> set[str]:
    return {name for text in set(texts) for name in unpack(text)}
