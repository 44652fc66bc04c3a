"""Lining two label files up: frames by source and index or by name, classes by name."""

from collections.abc import Hashable
from dataclasses import replace

import numpy as np

from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.names import base_name, class_key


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
    bare_names_differ = all(
        len({base_name(p.file_name) for p in side}) == len(side) for side in (wanted, among)
    )

    def key(picture: Picture) -> Hashable:
        if numbered:
            return picture.source, picture.frame_index
        return base_name(picture.file_name) if bare_names_differ else picture.file_name

    found: dict[Hashable, Picture] = {}
    for picture in among:
        if found.setdefault(key(picture), picture) is not picture:
            raise BadFile(f"it lists the frame {picture.file_name} twice. Keep one version of it.")
    return [found.get(key(picture)) for picture in wanted]
