"""Telling label files from what comes along with them, in a folder or in a zip."""

from pathlib import Path, PurePath
from typing import TypeVar

from exchange.names import names_a_frame

P = TypeVar("P", bound=PurePath)

NOTE_SUFFIX = ".PROBLEM.txt"
CLASS_LISTS = ("classes.txt", "obj.names", "data.yaml", "dataset.yaml", "data.yml", "labels.txt")
COMPANIONS = (*CLASS_LISTS, "notes.json", "frames.txt", "seqinfo.ini")
"""Not labels themselves, but needed to read the `.txt` files near them."""

_MARKERS = ("done", "done.txt")
_LISTINGS = {
    *(f"{subset}.txt" for subset in ("default", "train", "trainval", "val", "valid", "test")),
    *("labelmap.txt", "obj.data", "dataset_meta.json", "manifest.jsonl", "label-config.xml"),
    *("thumbs.db", "desktop.ini"),
}
_ON_THE_WAY = (".tmp", ".bak", ".part", ".partial", ".filepart", ".crdownload", ".download", "~")
_MEDIA = (
    *(".jpg", ".jpeg", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".pgm", ".ppm"),
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".cache"),
)


def is_marker(name: str) -> bool:
    """`DONE`, or `DONE.txt`: on macOS and Windows, `DONE` would be the folder `done`."""
    return name.lower() in _MARKERS


def is_hidden(name: str) -> bool:
    """rsync's and editors' temporary names start with a dot, and Excel's with a tilde."""
    return name != ".." and name.lower().startswith((".", "~", "__macosx"))


def may_hold_labels(name: str) -> bool:
    name = name.lower()
    return not (
        is_hidden(name)
        or is_marker(name)
        or name in COMPANIONS
        or name in _LISTINGS
        or name.endswith((*_ON_THE_WAY, *_MEDIA, NOTE_SUFFIX.lower()))
        or (name.startswith("readme") and not names_a_frame(name))
    )


def is_label_file(path: Path) -> bool:
    """Whether a loose file may hold labels, so that it must be used or refused."""
    return may_hold_labels(path.name)


def companion_folders(path: P) -> list[P]:
    """Where a file's companions may be: beside it, or at the top of a data set's layout."""
    folders = [path.parent]
    for inner in path.parents[:2]:
        if inner.name.lower() in ("labels", "gt", "det") or inner.name.startswith("obj_"):
            folders += [inner, inner.parent, inner.parent.parent][: 2 + (inner == path.parent)]
    return list(dict.fromkeys(folders))
