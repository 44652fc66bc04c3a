"""Reading and writing `isa.toml`."""

import textwrap
import tomllib
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from exchange.errors import IsaError
from exchange.files import write_whole
from isa_core.settings.schema import Settings, validate_settings


def read_settings(path: Path, overrides: dict[str, Any]) -> Settings:
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError as error:
        raise IsaError(f"{path}: missing. Restore it; an empty file means defaults.") from error
    except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
        raise IsaError(
            f"{path}: not valid TOML ({error}). Correct it, with text values in quotes, "
            "and save it as UTF-8."
        ) from error
    return validate_settings(values | overrides, str(path))


def write_settings(path: Path, settings: Settings) -> None:
    lines = [
        "# Settings of this isa session. Safe to edit: the next step reads them.",
        "# A setting whose line is deleted has its default.",
        "",
    ]
    write_whole(path, "\n".join([*lines, *_lines(settings)]).encode())


def _lines(section: BaseModel) -> list[str]:
    import tomlkit  # slow to import, and only `init` writes

    lines = []
    for name, field in type(section).model_fields.items():
        lines += [f"# {line}" for line in textwrap.wrap(str(field.description), 78)]
        value = getattr(section, name)
        if isinstance(value, BaseModel):
            lines += [f"[{name}]", "", *_lines(value)]
        else:
            lines.append(tomlkit.dumps({name: value}))
    return lines
