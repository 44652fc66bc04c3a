"""What the app remembers between runs: the theme, and the sessions that were opened."""

import contextlib
from pathlib import Path

import click
from pydantic import BaseModel

from isa_core.api import find_sessions, is_session, write_whole

_MAX_RECENT = 20


class Preferences(BaseModel):
    theme: str | None = None
    recent: list[Path] = []


def load() -> Preferences:
    try:
        return Preferences.model_validate_json(_path().read_bytes())
    except (OSError, ValueError):
        return Preferences()


def remember(theme: str | None = None, session: Path | None = None) -> None:
    """Does nothing if the home folder is read-only."""
    kept = load()
    kept.theme = theme or kept.theme
    if session:
        kept.recent = list(dict.fromkeys([session.resolve(), *kept.recent]))[:_MAX_RECENT]
    with contextlib.suppress(OSError, ValueError):
        _path().parent.mkdir(parents=True, exist_ok=True)
        write_whole(_path(), kept.model_dump_json().encode())


def known_sessions() -> list[Path]:
    """Recently opened ones, and then the others under the current folder."""
    return list(dict.fromkeys([*filter(is_session, load().recent), *find_sessions(Path())]))


def _path() -> Path:
    return Path(click.get_app_dir("isa"), "app.json")
