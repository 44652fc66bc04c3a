"""Companion files: the class lists and metadata that text label files are read with."""

import json
import os
import time
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache
from pathlib import Path, PurePath
from typing import TypeVar

from exchange import clutter
from exchange.limits import MAX_CLASS_LIST_BYTES

P = TypeVar("P", bound=PurePath)

REQUEST = "request.json"
_LABEL_FOLDER_DEPTH = 5
_MTIME_RESOLUTION_NS = 2 * 10**9


def is_class_list(path: PurePath, content: bytes) -> bool:
    """A training run leaves YAML files that name no classes."""
    if not clutter.names_a_class_list(path.name) or clutter.holds_labels(path, content):
        return False
    text = content.decode(json.detect_encoding(content), "replace")
    is_yaml = path.name.lower().endswith(clutter.YAML_SUFFIXES)
    return clutter.has_names_key(text) if is_yaml else _lists_no_images(text.strip())


def _lists_no_images(text: str) -> bool:
    return bool(text) and not text.splitlines()[0].strip().lower().endswith(clutter.IMAGE_SUFFIXES)


def upwards(folder: P, is_round: Callable[[P], bool]) -> Iterator[P]:
    """A folder and those above it, short of a round's folder.

    A round's own `classes.txt` says nothing of the order in which an editor numbered its export.
    """
    yield folder
    for inner, outer in zip([folder, *folder.parents], folder.parents, strict=False):
        if inner.name.lower() == "done" or is_round(inner) or is_round(outer):
            return
        yield outer


def companions_near(folder: Path) -> list[Path]:
    """The companions in a folder and one up, or at the top of the data set that it is part of."""
    folders = list(upwards(Path(os.path.abspath(folder)), is_round))  # noqa: PTH100 (keeps links)
    inner = [
        depth
        for depth, one in enumerate(folders[:_LABEL_FOLDER_DEPTH])
        if clutter.is_label_folder(one.name)
    ]
    found, has_list = list[Path](), False
    for one in folders[: inner[0] + 3 if inner else 2]:
        lists = [] if has_list else class_lists(one)
        others = (path for path in _candidates(one) if not clutter.names_a_class_list(path.name))
        found += [*lists, *(p for p in others if p.is_file() and not clutter.is_label_file(p))]
        has_list = has_list or bool(lists)
    return found


def class_lists(folder: Path) -> list[Path]:
    return [path for path in _candidates(folder) if is_loose_class_list(path)]


def is_loose_class_list(path: Path) -> bool:
    """An unreadable one counts, so that the labels are refused instead of misread."""
    if not clutter.names_a_class_list(path.name) or not os.path.isfile(path):  # noqa: PTH113
        return False
    try:
        with path.open("rb") as file:
            return is_class_list(path, file.read(MAX_CLASS_LIST_BYTES))
    except OSError as error:
        return isinstance(error, PermissionError)


def is_round(folder: Path) -> bool:
    return os.path.isfile(folder / REQUEST)  # noqa: PTH113 (never raises)


def _candidates(folder: Path) -> list[Path]:
    """Called for each of thousands of label files, so an unchanged folder is listed once."""
    with suppress(OSError):
        changed = folder.stat().st_mtime_ns
        settled = time.time_ns() - changed > _MTIME_RESOLUTION_NS
        return (_listing if settled else _listing.__wrapped__)(folder, changed)
    return []


@lru_cache(maxsize=256)
def _listing(folder: Path, changed: int) -> list[Path]:
    names = filter(clutter.names_a_companion, os.listdir(folder))  # noqa: PTH208, for its speed
    return [folder / name for name in sorted(names) if not clutter.is_hidden(name)]
