"""Finding the sessions under a folder."""

import os
from collections import deque
from pathlib import Path

_DEPTH = 3
_MOST_FOLDERS = 2000
"""A home folder or a data disk must not be searched for minutes."""


def is_session(path: Path) -> bool:
    return os.path.isfile(path / "session.db")  # noqa: PTH113 (false, and no error, if closed)


def find_sessions(folder: Path) -> list[Path]:
    """The nearest first. Hidden folders and links to folders are not entered."""
    found, queue = [], deque([(folder.resolve(), 0)])
    for _ in range(_MOST_FOLDERS):
        if not queue:
            break
        path, depth = queue.popleft()
        if is_session(path):
            found.append(path)
        elif depth < _DEPTH:
            inner = next((folders for _, folders, _ in os.walk(path)), [])
            shown = (path / name for name in sorted(inner) if not name.startswith("."))
            queue.extend((entry, depth + 1) for entry in shown if not entry.is_symlink())
    return found
