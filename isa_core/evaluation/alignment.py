"""Lining two label files up: frames by source and index or by name, classes by name."""

import unicodedata
from collections.abc import Hashable
from dataclasses import replace
from pathlib import PureWindowsPath

import numpy as np

from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.names import class_key
from exchange.places import shared_tail, telling


def with_classes(document: Document, classes: list[str]) -> Document:
    """The same boxes under `classes`, followed by whichever of its own names they lack."""
    names = {class_key(name): name for name in classes}
    for name in document.classes:
        names.setdefault(class_key(name), name)
    numbers = {key: number for number, key in enumerate(names)}
    labels = np.array([numbers[class_key(name)] for name in document.classes], np.int64)
    pictures = [
        replace(p, boxes=p.boxes.but(label=labels[p.boxes.label])) for p in document.pictures
    ]
    return Document(list(names.values()), pictures)


def counterparts(wanted: list[Picture], among: list[Picture]) -> list[Picture | None]:
    """For each of `wanted`, the same frame in `among`."""
    numbered = all(p.source and p.frame_index is not None for p in [*wanted, *among])
    names = [[_parts(p) for p in side] for side in (wanted, among)]
    bare_names_differ = all(len({parts[-1:] for parts in side}) == len(side) for side in names)

    def key(picture: Picture) -> Hashable:
        if numbered:
            return picture.source, picture.frame_index
        return _parts(picture)[-1:] if bare_names_differ else _parts(picture)

    found: dict[Hashable, Picture] = {}
    for picture in among:
        if found.setdefault(key(picture), picture) is not picture:
            raise BadFile(f"it lists the frame {picture.file_name} twice. Keep one version of it.")
    pairs = ((picture, found.get(key(picture))) for picture in wanted)
    return [b if b and (numbered or _may_be_one(a, b)) else None for a, b in pairs]


def _parts(picture: Picture) -> tuple[str, ...]:
    return PureWindowsPath(unicodedata.normalize("NFC", picture.file_name)).parts


def _may_be_one(a: Picture, b: Picture) -> bool:
    """`day/1.png` may be `1.png`, but is not `night/1.png`."""
    ours, theirs = (telling(_parts(picture)[:-1])[-1:] for picture in (a, b))
    return not (ours and theirs) or shared_tail(ours, theirs) > 0
