"""Aligning two label files: frames by source and index or by name, classes by name."""

import unicodedata
from collections.abc import Hashable
from dataclasses import replace
from pathlib import Path, PureWindowsPath

import numpy as np

from exchange.document import Document, ImageLabels
from exchange.errors import BadFile, IsaError
from exchange.names import class_key
from exchange.places import distinctive, shared_tail


def with_classes(document: Document, classes: list[str]) -> Document:
    """The same boxes under `classes`, followed by whichever of its own names they lack."""
    names = {class_key(name): name for name in classes}
    for name in document.classes:
        names.setdefault(class_key(name), name)
    numbers = {key: number for number, key in enumerate(names)}
    labels = np.array([numbers[class_key(name)] for name in document.classes], np.int64)
    images = [replace(p, boxes=p.boxes.but(label=labels[p.boxes.label])) for p in document.pictures]
    return Document(list(names.values()), images)


def counterparts(wanted: list[ImageLabels], among: list[ImageLabels]) -> list[ImageLabels | None]:
    """For each of `wanted`, the same frame in `among`."""
    numbered = all(p.source and p.frame_index is not None for p in [*wanted, *among])
    names = [[_parts(p) for p in side] for side in (wanted, among)]
    bare_names_differ = all(len({parts[-1:] for parts in side}) == len(side) for side in names)

    def key(image: ImageLabels) -> Hashable:
        if numbered:
            return image.source, image.frame_index
        return _parts(image)[-1:] if bare_names_differ else _parts(image)

    found: dict[Hashable, ImageLabels] = {}
    for image in among:
        if found.setdefault(key(image), image) is not image:
            raise BadFile(f"it lists the frame {image.file_name} twice.", "Keep one version of it.")
    pairs = ((image, found.get(key(image))) for image in wanted)
    return [b if b and (numbered or _may_be_same(a, b)) else None for a, b in pairs]


def align(wanted: Document, among: Document, path: Path) -> list[ImageLabels | None]:
    """`counterparts`, with errors that name the `path` of `among`."""
    try:
        return counterparts(wanted.pictures, among.pictures)
    except BadFile as error:
        raise IsaError(f"{path}: {error}") from error


def _parts(image: ImageLabels) -> tuple[str, ...]:
    return PureWindowsPath(unicodedata.normalize("NFC", image.file_name)).parts


def _may_be_same(a: ImageLabels, b: ImageLabels) -> bool:
    """`day/1.png` may be `1.png`, but is not `night/1.png`."""
    ours, theirs = (distinctive(_parts(image)[:-1])[-1:] for image in (a, b))
    return not (ours and theirs) or shared_tail(ours, theirs) > 0
