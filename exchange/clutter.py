"""Telling label files from what comes along with them, in a folder or in an archive."""

import json
import re
from pathlib import Path, PurePath

from exchange.limits import MAX_CLASS_LIST_BYTES
from exchange.names import names_a_frame

NOTE_SUFFIX = ".PROBLEM.txt"
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".bmp", ".webp", ".tif", ".tiff", ".gif", ".jp2"),
    *(".pgm", ".ppm", ".pbm", ".pnm", ".avif", ".heic", ".heif", ".tga"),
)
VIDEO_SUFFIXES = (
    *(".mp4", ".mov", ".avi", ".mkv", ".webm", ".m4v", ".mpg", ".mpeg", ".mts", ".m2ts", ".wmv"),
    *(".flv", ".ogv", ".3gp", ".mxf", ".h264"),
)
YAML_SUFFIXES = (".yaml", ".yml")

_MARKERS = ("done", "done.txt")
_NEVER_LABELS = (
    *IMAGE_SUFFIXES,
    *VIDEO_SUFFIXES,
    *(".tmp", ".bak", ".part", ".partial", ".filepart", ".crdownload", ".download", "~"),
    *(".cache", ".pt", ".pth", ".onnx", ".weights", ".safetensors", "thumbs.db", "desktop.ini"),
    NOTE_SUFFIX.lower(),
)
_CLASS_LIST = re.compile(
    r".*\.(names|labels|ya?ml)|classes"
    r"|((.*[\W_])?(class(es)?|labels?|names|categories)([\W_]?(names?|list))?)( ?\(\d+\))?\.txt"
)
_COMPANION_NAMES = ("notes.json", "frames.txt", "seqinfo.ini")
_METADATA = re.compile(
    r"(default|train|trainval|val|valid|validation|test)\.txt|label_?map\.(pb)?txt|.*\.data"
    r"|dataset_meta\.json|manifest\.jsonl|label-config\.xml|readme.*"
)
_METADATA_KEYS = {"categories", "info", "labels", "label_map", "segmentation_colors", "background"}
_NUMBER = r"-?\d+(\.\d+)?(e[-+]?\d+)?"
_LABEL_LINE = re.compile(
    rf'<\?xml|<annotations?\b|\[\s*\{{|\{{\s*"|\d+\s+\d*\.\d|(.*?[\s,;])?({_NUMBER}[\s,;]+){{3}}-?\d',
    re.IGNORECASE,
)


def is_marker(name: str) -> bool:
    """`DONE`, or `DONE.txt`: on macOS and Windows, `DONE` would be the folder `done`."""
    return name.lower() in _MARKERS


def is_hidden(name: str) -> bool:
    """rsync's and editors' temporary names start with a dot, and Excel's with `~$`.

    COCO Annotator saves its exports in `.exports`.
    """
    return name not in ("..", ".exports") and name.lower().startswith((".", "~$", "__macosx"))


def is_clutter(name: str) -> bool:
    """Whether a file is skipped without being read."""
    return is_hidden(name) or name.lower().endswith(_NEVER_LABELS)


def names_a_class_list(name: str) -> bool:
    return bool(_CLASS_LIST.fullmatch(name.lower())) and not names_a_frame(name)


def names_a_companion(name: str) -> bool:
    """Companions hold no labels, but are needed to read the `.txt` files near them."""
    return names_a_class_list(name) or name.lower() in _COMPANION_NAMES


def may_hold_labels(name: str) -> bool:
    """Whether the name alone makes it a label file. For any other name, the content decides."""
    usual = names_a_companion(name) or (
        _METADATA.fullmatch(name.lower()) and not names_a_frame(name)
    )
    return not (is_clutter(name) or is_marker(name) or usual)


def holds_labels(path: PurePath, content: bytes) -> bool:
    """Whether a file must be used or refused. The start of its content is enough."""
    name = path.name.lower()
    if is_clutter(name):
        return False
    if may_hold_labels(name) and not ("ImageSets" in path.parts and name.endswith(".txt")):
        return True
    content = content[:MAX_CLASS_LIST_BYTES]
    text = content.decode(json.detect_encoding(content), "replace").strip()
    if not text:  # YOLO's file for an image named test.png that has no objects
        is_listing = name.endswith(".txt") and not (is_marker(name) or names_a_companion(name))
        return is_listing and any(map(is_label_folder, path.parts[-3:-1]))
    if name.endswith(YAML_SUFFIXES):
        return names_a_frame(text) and not has_names_key(text)
    if name.endswith(".json"):
        return not _is_metadata(text)
    if name == "manifest.jsonl":
        return not text.startswith('{"version"')
    if name.endswith(".xml"):
        return "<View" not in text
    first = text[:200] if text[0] in "[{" else text[:400].splitlines()[0]
    return bool(_LABEL_LINE.match(first) or re.search(r"(?i)bbox[\s_-]?x\W", text[:4096]))


def is_label_file(path: Path) -> bool:
    """Whether a loose file may hold labels, so that it must be used or refused."""
    if is_clutter(path.name) or may_hold_labels(path.name):
        return may_hold_labels(path.name)
    try:
        if not path.is_file():  # reading a pipe would wait for ever
            return False
        with path.open("rb") as file:
            return holds_labels(path, file.read(MAX_CLASS_LIST_BYTES))
    except OSError as error:
        return isinstance(error, PermissionError) and not is_marker(path.name)


def is_label_folder(name: str) -> bool:
    """Where YOLO, Darknet, DOTA and MOT data sets keep their text files."""
    return name.lower() in ("labels", "labeltxt", "gt", "det") or name.startswith("obj_")


def has_names_key(yaml_text: str) -> bool:
    return bool(re.search(r"""(^|[\r\n{,])[ \t]*["']?names["']?[ \t]*:""", yaml_text))


def _is_metadata(text: str) -> bool:
    """As Label Studio's `notes.json` and Datumaro's `dataset_meta.json` are."""
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        return False
    keys = {key.removesuffix("_label") for key in data} if isinstance(data, dict) else None
    return keys is not None and keys <= _METADATA_KEYS and not names_a_frame(text)
