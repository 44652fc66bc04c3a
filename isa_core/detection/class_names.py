"""Matching the session's class names to the detector's labels."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.errors import IsaError
from exchange.names import class_key
from isa_core.matching import match

_MIN_SCORE = 0.05
_MIN_F1 = 0.5
"""Of a label's boxes on the reviewed frames, for it to stand for a class of another name."""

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


def find_labels(
    spellings: Sequence[Sequence[str]], labels: Sequence[str], detected_as: Sequence[str] = ()
) -> list[list[int]]:
    """The `counterparts` of each class, by the first of its names that has any.

    `detected_as` has pairs such as "player=person", which take precedence and may share a label.
    """
    best = [
        next((name for name in names if counterparts([name], labels)[0]), names[0])
        for names in spellings
    ]
    found = counterparts(best, labels)
    for name, _, label in (pair.rpartition("=") for pair in detected_as):
        for own, names in enumerate(spellings):
            if class_key(name) in map(class_key, names):
                found[own] = counterparts([label], labels)[0] or found[own]
    return found


def split_pairs(given: Sequence[str], labels: Sequence[str]) -> tuple[list[str], list[str]]:
    """The class names, and the pairs such as "player=person" among what was `given`. A name such
    as "pH=7" stays whole, as the detector has no such label."""
    names, pairs = [], []
    for text in given:
        name, _, label = (part.strip() for part in text.rpartition("="))
        if name and label and counterparts([label], labels)[0]:
            pairs.append(f"{name}={label}")
        elif name and (near := get_close_matches(label.lower(), labels, 1, 0.8)):
            raise IsaError(f"{text!r}: the detector has no {label!r}. Write {name}={near[0]}.")
        else:
            name = text
        names.append(name)
    return names, pairs


def learn_counterparts(
    frames: Sequence[tuple[Array, Array, Boxes]], classes: int, min_score: float
) -> list[list[int]]:
    """For each class, the label whose confident boxes match its reviewed ones, if any does.

    `frames` has the detector's corners and probabilities, and the reviewed boxes.
    """
    hits, proposed, true = Counter[tuple[int, int]](), Counter[int](), Counter[int]()
    for xyxy, probabilities, reviewed in frames:
        rows, labels = np.nonzero(probabilities >= min_score)
        found, objects = Boxes.of(xyxy[rows], labels), reviewed.objects
        ours, theirs = match(objects, found, 0.5, same_class=False)
        hits.update(zip(objects.label[ours].tolist(), labels[theirs].tolist(), strict=True))
        proposed.update(labels.tolist())
        true.update(objects.label.tolist())
    learnt: list[list[int]] = [[] for _ in range(classes)]
    for (own, label), count in hits.most_common():
        if not learnt[own] and 2 * count >= _MIN_F1 * (true[own] + proposed[label]):
            learnt[own] = [label]
    return learnt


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
