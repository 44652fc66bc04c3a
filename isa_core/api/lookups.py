"""Finding sessions, and checking the inputs of a new one. Quick, and without torch."""

import os
import re
from collections import deque
from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError
from exchange.words import counted
from isa_core.detection.detectors.names import is_adapted
from isa_core.media.discovery import by_source, find_footage

_MAX_DEPTH = 3
_MAX_FOLDERS = 2000
"""A home folder or a data disk must not be searched for minutes."""


def is_session(path: Path) -> bool:
    return os.path.isfile(path / "session.db")  # noqa: PTH113 (no error without permission)


def find_sessions(folder: Path) -> list[Path]:
    """The nearest first. Hidden folders and links to folders are not entered."""
    found, queue = [], deque([(folder.resolve(), 0)])
    for _ in range(_MAX_FOLDERS):
        if not queue:
            break
        path, depth = queue.popleft()
        if is_session(path):
            found.append(path)
        elif depth < _MAX_DEPTH:
            inner = next((folders for _, folders, _ in os.walk(path)), [])
            shown = (path / name for name in sorted(inner) if not name.startswith("."))
            queue.extend((entry, depth + 1) for entry in shown if not entry.is_symlink())
    return found


def check_session_path(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise IsaError(f"{path}: already exists. Give the session a new or an empty folder.")


def suggest_session_path(source: Path) -> Path:
    """In the current folder, named after the footage."""
    named = source.resolve()
    return Path(f"{named.name if named.is_dir() else named.stem}-isa")


def describe_footage(source: Path) -> str:
    found = by_source(find_footage([source]))
    folders = sum(path.is_dir() for path in found)
    counts = {"video": len(found) - folders, "image folder": folders}
    return " and ".join(counted(count, kind) for kind, count in counts.items() if count)


def check_device(name: str) -> None:
    """Checks the syntax only. Whether the machine has it is checked when the session is made."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise IsaError("Name auto, cpu, cuda, cuda:N or mps.")


def known_classes(names: Sequence[str], model: str) -> list[bool] | None:
    """Which of them the detector knows. None if its class list is unavailable."""
    from isa_core.detection.class_names import find_labels, split_pairs
    from isa_core.detection.detectors.download import label_names  # slow to import
    from isa_core.training.card import read_card

    labels = read_card(Path(model)).classes if is_adapted(model) else label_names(model)
    if labels is None:
        return None
    names, pairs = split_pairs(names, labels)
    return list(map(bool, find_labels([[name] for name in names], labels, pairs)))
