"""The names of a data set's class numbers: a plain list, or Ultralytics' YAML."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from exchange.clutter import YAML_SUFFIXES
from exchange.errors import BadFile, cause_prefix
from exchange.formats.label_file import FileSet, LabelFile
from exchange.formats.values import FIX
from exchange.limits import MAX_CLASS_LIST_BYTES
from exchange.names import class_key


class ClassList(NamedTuple):
    name: str
    names: dict[str, str]
    """By their number from 0, as text."""
    keypoints: tuple[int, ...] = ()
    """Ultralytics' `kpt_shape`: how many points follow a box, and how many values each has."""
    task: str = ""


def class_list(file: LabelFile) -> ClassList | None:
    """The class list that applies to a label file."""
    return file.submitted.cached(_for_folder, file.path.parent)


def _for_folder(files: FileSet, folder: PurePosixPath) -> ClassList | None:
    lists = [files.cached(_parse, file.path, file.content) for file in files.lists_for(folder)]
    if not lists:
        return None
    longest = max(lists, key=lambda one: len(one.names))
    for other in lists:
        if any(class_key(longest.names.get(n, "")) != class_key(s) for n, s in other.names.items()):
            raise BadFile(
                f"{longest.name} and {other.name} number the classes differently.",
                "Remove the list that these labels were not made with.",
            )
    return longest._replace(
        keypoints=max(one.keypoints for one in lists), task=max(one.task for one in lists)
    )


def _parse(_: FileSet, path: PurePosixPath, content: bytes) -> ClassList:
    if len(content) > MAX_CLASS_LIST_BYTES:
        raise BadFile(f"{path.name} is too large for a list of classes.", "Remove it.")
    import yaml  # slow to import

    try:
        with cause_prefix(f"its class list {path.name} cannot be read: "):
            text = LabelFile(path, content).text
        if not path.name.lower().endswith(YAML_SUFFIXES):
            return ClassList(str(path), _numbered(text.strip().splitlines()))
        data = yaml.load(text, yaml.BaseLoader)  # builds only text, lists and dicts
        names = data["names"]
        pairs = enumerate(names) if isinstance(names, list) else names.items()
        points = tuple(int(side) for side in data.get("kpt_shape", ()))
        task = data.get("task", "").strip()
        return ClassList(str(path), {str(n): name.strip() for n, name in pairs}, points, task)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise BadFile(
            f"{path.name} is not valid YAML (line {line}: {error.problem}).", FIX
        ) from error
    except (yaml.YAMLError, ValueError, LookupError, TypeError, AttributeError, RecursionError):
        raise BadFile(f"`names` in {path.name} is not a list of class names.", FIX) from None


def _numbered(lines: list[str]) -> dict[str, str]:
    """Lines may bring their own numbers, as in `0: car`."""
    own = [re.fullmatch(rf"\s*{n}[\s:,]+([^\W\d].*)", line) for n, line in enumerate(lines)]
    names = [found[1] for found in own if found] if all(own) else lines
    return {str(number): name.strip() for number, name in enumerate(names)}
