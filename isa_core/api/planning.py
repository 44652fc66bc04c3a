"""Checking the parts of a new session one at a time, quickly and without torch."""

import re
from collections.abc import Sequence
from pathlib import Path

from exchange.errors import IsaError


def check_place(path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise IsaError(f"{path}: already exists. Give the session a new or an empty folder.")


def suggest_place(source: Path) -> Path:
    """In the current folder, named after the footage."""
    named = source.resolve()
    return Path(f"{named.name if named.is_dir() else named.stem}-isa")


def describe_footage(source: Path) -> str:
    from isa_core.media.discovery import by_source, find_footage  # the decoders are slow to import

    found = by_source(find_footage([source]))
    folders = sum(path.is_dir() for path in found)
    parts = ((len(found) - folders, "video(s)"), (folders, "folder(s) of images"))
    return " and ".join(f"{count} {kind}" for count, kind in parts if count)


def check_device(name: str) -> None:
    """By its form. Whether the machine has it shows when the session is made."""
    if not re.fullmatch(r"auto|cpu|mps|cuda(:\d+)?", name):
        raise IsaError("Name auto, cpu, cuda, cuda:N or mps.")


def known_classes(names: Sequence[str], model: str) -> list[bool] | None:
    """Which of them the detector knows. None if its list of classes cannot be had."""
    from isa_core.detection.class_names import counterparts
    from isa_core.detection.detectors.download import (
        label_names,  # the hub's client is slow to import
    )
    from isa_core.detection.detectors.names import is_adapted
    from isa_core.training.card import read_card

    labels = read_card(Path(model)).classes if is_adapted(model) else label_names(model)
    return None if labels is None else list(map(bool, counterparts(names, labels)))
