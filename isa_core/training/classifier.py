"""The second stage for unrelated images: a classifier on crops, for classes that differ in detail.

It is ridge regression on the crops' descriptors, whose leave-one-out predictions have a closed
form. A session has one only once the heads are seen to confuse its classes.
"""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
from safetensors.numpy import load, save_file
from scipy.special import log_softmax, softmax

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, nms
from isa_core.matching import match
from isa_core.media.clip import FrameKey
from isa_core.training.crops import CropDescriptors
from isa_core.training.model import TrainingSet
from isa_core.training.params import CropParams
from isa_core.training.ridge import fit_ridge

_FILE = "classifier.safetensors"
_SHARPNESSES = np.geomspace(1, 32, 11)


class CropClassifier(NamedTuple):
    weights: Array
    """(descriptor + 1, classes) for logits. The last row is the bias."""

    @classmethod
    def fit(
        cls, training_set: TrainingSet, crops: CropDescriptors, classes: int
    ) -> "CropClassifier":
        params, chosen = crops.params, _balanced(training_set, crops.params.max_boxes // classes)
        descriptors = np.concatenate([crops.of(key, boxes.xyxy) for key, boxes in chosen.items()])
        labels, mean = Boxes.concat(chosen.values()).label, descriptors.mean(axis=0)
        scale = np.sqrt(params.shares / ((descriptors - mean) ** 2).sum(2).mean(0).clip(1e-9))
        inputs = ((descriptors - mean) * scale[:, None]).reshape(len(labels), -1)
        weights, prior, left_out = fit_ridge(inputs, labels, classes, params.ridge)
        fits = [
            log_softmax(s * left_out, 1)[range(len(labels)), labels].sum() for s in _SHARPNESSES
        ]
        weights = weights * np.repeat(scale, mean.shape[1])[:, None]
        weights = np.vstack([weights, prior - mean.ravel() @ weights])
        return cls((_SHARPNESSES[np.argmax(fits)] * weights).astype(np.float32))

    def reclassify(self, key: FrameKey, heats: Boxes, crops: CropDescriptors) -> Boxes:
        """One box for each object among the heads' boxes, with its likeliest class. Its heat is
        that of all classes there, times the probability of that one."""
        params = crops.params
        objects, by_class = merge_classes(heats, self.weights.shape[1], params)
        likely = np.flatnonzero(by_class.sum(axis=1) >= params.min_heat)[: params.max_per_image]
        if not len(likely):
            return objects
        descriptors = crops.of(key, objects.xyxy[likely]).reshape(len(likely), -1)
        logits = descriptors @ self.weights[:-1] + self.weights[-1]
        chances = softmax(logits + params.head_weight * np.log(by_class[likely] + 0.05), axis=1)
        label, heat = objects.label.copy(), objects.score.copy()
        label[likely] = chances.argmax(axis=1)
        heat[likely] = by_class[likely].sum(axis=1).clip(max=0.99) * chances.max(axis=1)
        return objects.but(label=label, score=heat)

    def save(self, folder: Path) -> None:
        save_file({"weights": np.ascontiguousarray(self.weights)}, folder / _FILE)

    @classmethod
    def load(cls, folder: Path, columns: Sequence[int | None]) -> "CropClassifier | None":
        """`columns` has each class's index in the file. None if there is none, or it lacks one."""
        known = [column for column in columns if column is not None]
        if len(known) < len(columns) or not (folder / _FILE).exists():
            return None
        return cls(load((folder / _FILE).read_bytes())["weights"][:, known])


def merge_classes(heats: Boxes, classes: int, params: CropParams) -> tuple[Boxes, Array]:
    """The best box of each object, best first, and (objects, classes) each class's heat there."""
    objects, by_class = heats[nms(heats, params.merge_iou, across_classes=True)], []
    near = iou(objects.xyxy, heats.xyxy) > params.merge_iou
    for label in range(classes):
        by_class.append((near * heats.score * (heats.label == label)).max(axis=1, initial=0))
    return objects, np.column_stack(by_class)


def confuses_classes(images: Iterable[tuple[Boxes, Boxes]], params: CropParams) -> bool:
    """From the predicted and the reviewed boxes of images that the heads were not trained on."""
    wrong = placed = 0
    for predicted, reviewed in images:
        best, true = predicted[nms(predicted, params.merge_iou, True)], reviewed.objects
        rows, columns = match(best, true, 0.5, same_class=False)
        wrong, placed = wrong + (best.label[rows] != true.label[columns]).sum(), placed + len(rows)
    return wrong >= max(params.min_confusions, params.min_confused_share * placed)


def _balanced(training_set: TrainingSet, most: int) -> dict[FrameKey, Boxes]:
    """At most so many objects of each class."""
    keys = list(training_set)
    boxes = Boxes.concat(training_set[key].objects.but(frame=n) for n, key in enumerate(keys))
    rows = [
        np.flatnonzero(boxes.label == label)[: max(1, most)] for label in np.unique(boxes.label)
    ]
    by_frame = boxes[np.concatenate(rows)].by_frame(len(keys))
    return {key: own for key, own in zip(keys, by_frame, strict=True) if own}
