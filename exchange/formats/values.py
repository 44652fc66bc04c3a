"""Checking the values in a file: numbers in text, and JSON against a model."""

import re
from typing import Annotated, Any, TypeVar

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from exchange.boxes import NO_TRACK
from exchange.errors import BadFile
from exchange.formats.shapes import check_count
from exchange.limits import MAX_PIXELS

M = TypeVar("M", bound=BaseModel)

FIX = "Fix it in the file, or export it from the editor again."

# 12,5 has a decimal comma. 1,250 may not, and is refused.
_DECIMAL_COMMA = re.compile(r"-?(0,\d+|\d+,(\d{1,2}|\d{4,}))")


def track(value: Any) -> int:
    """7, 7.0 and "7" are one id. Ids are only hints, so anything else is no id and no error."""
    text = str(value).strip().removesuffix(".0") if isinstance(value, int | float | str) else ""
    return int(text) if re.fullmatch(r"[0-9]{1,15}", text) else NO_TRACK


def _score(value: Any) -> Any:
    return 1.0 if value is None else value


def _not_crowded(shapes: Any) -> Any:
    check_count(len(shapes) if isinstance(shapes, list) else 0, "an image in it")
    return shapes


Capped = BeforeValidator(_not_crowded)
"""Applies the limit on boxes per frame to a list of shapes."""
Pixels = Annotated[float, Field(allow_inf_nan=False, ge=-MAX_PIXELS, le=MAX_PIXELS)]
Count = Annotated[int, Field(ge=0, le=10**9)]
Score = Annotated[float, Field(allow_inf_nan=False), BeforeValidator(_score)]
Track = Annotated[int, BeforeValidator(track)]


class Entry(BaseModel):
    """Keys that a model does not name are ignored."""

    model_config = ConfigDict(coerce_numbers_to_str=True)


def validated(model: type[M], data: Any, format_name: str) -> M:
    try:
        return model.model_validate(data)
    except ValidationError as error:
        first = error.errors()[0]
        place = "".join(f"[{p}]" if isinstance(p, int) else f".{p}" for p in first["loc"])
        raise BadFile(
            f"not a valid {format_name} file ({place.lstrip('.')}: {first['msg']}).", FIX
        ) from error


def number(text: str | None, what: str) -> float:
    """`what` says where in the file the value is."""
    text = (text or "").strip()
    try:
        value = float(text.replace(",", ".") if _DECIMAL_COMMA.fullmatch(text) else text)
    except ValueError:
        value = float("nan")
    if not abs(value) <= MAX_PIXELS:
        found = repr(text[:40]) if text else "missing"
        raise BadFile(f"{what} is {found}, and must be a finite number such as 12.5.", FIX)
    return value


def count(text: str | None, what: str) -> int:
    value = number(text, what)
    if value < 0 or not value.is_integer():
        raise BadFile(f"{what} is {text!r:.40}, and must be a whole number.", FIX)
    return int(value)


def size(text: str | None, what: str) -> int | None:
    """An image's width or height, which editors may leave out."""
    return count(text, what) if text and text.strip() else None


def is_yes(value: Any) -> bool:
    return isinstance(value, int | str) and str(value).strip().lower() in ("true", "yes", "1")


def as_text(value: float) -> str:
    """To a millionth, and a whole number without its point."""
    return f"{value:.6f}".rstrip("0").rstrip(".")
