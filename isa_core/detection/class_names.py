"""Matching the session's class names to the detector's labels."""

import re
from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.names import class_key

_MIN_SCORE = 0.05

_SYNONYMS = (
    {"person", "people", "pedestrian", "human"},
    {"motorcycle", "motorbike"},
    {"bicycle", "bike"},
    {"car", "automobile"},
    {"truck", "lorry"},
    {"airplane", "aeroplane", "plane", "aircraft"},
    {"boat", "ship"},
    {"couch", "sofa"},
    {"tv", "television", "tv monitor"},
    {"cell phone", "mobile phone", "phone", "smartphone"},
    {"sports ball", "ball"},
    {"dining table", "table"},
    {"refrigerator", "fridge"},
    {"cow", "cattle"},
)
_BROADER = {"vehicle": {"car", "truck", "bus"}}


def counterparts(classes: Sequence[str], labels: Sequence[str]) -> list[list[int]]:
    """For each class, the detector's labels that mean it. Empty if it must be learnt.

    A label serves one class only, and an exact name match takes precedence.
    """
    keys = [_normalise(label) for label in labels]
    found: list[list[int]] = [[] for _ in classes]
    free = set(range(len(labels)))
    for label, name in enumerate(classes):  # "C" and "C++" differ only here
        found[label] = sorted(c for c in free if class_key(labels[c]) == class_key(name))
        free -= set(found[label])
    for meanings in (_singulars, _synonyms, _narrower):
        for label, name in enumerate(classes):
            if not found[label]:
                wanted = meanings(_normalise(name))
                found[label] = sorted(column for column in free if keys[column] in wanted)
                free -= set(found[label])
    return found


def find_labels(spellings: Sequence[Sequence[str]], labels: Sequence[str]) -> list[list[int]]:
    """The `counterparts` of each class, by the first of its names that has any."""
    best = [
        next((name for name in names if counterparts([name], labels)[0]), names[0])
        for names in spellings
    ]
    return counterparts(best, labels)


def to_classes(xyxy: Array, probabilities: Array, columns: list[list[int]]) -> Boxes:
    """The detector's boxes under the session's classes: a row for each likely class of each."""
    scores = np.stack([probabilities[:, c].sum(1, dtype=np.float64) for c in columns], axis=1)
    rows, labels = np.nonzero(scores >= _MIN_SCORE)
    return Boxes.of(xyxy[rows], label=labels, score=scores[rows, labels].clip(max=1))


def _normalise(name: str) -> str:
    """Without word separators. Signs and marks stay: "A+" is not "A", nor ป่า ป้า."""
    return re.sub(r"[ _./'-]", "", class_key(name)) or name


def _singulars(key: str) -> set[str]:
    return {key, key.removesuffix("s"), key.removesuffix("es")} - {""}


def _synonyms(key: str) -> set[str]:
    groups = ({_normalise(word) for word in group} for group in _SYNONYMS)
    return {word for group in groups if group & _singulars(key) for word in group}


def _narrower(key: str) -> set[str]:
    return {word for form in _singulars(key) for word in _BROADER.get(form, ())}
