"""`evaluate`: detection metrics of a label file, per class and as their mean."""

from dataclasses import astuple, dataclass
from os import PathLike
from pathlib import Path
from statistics import fmean

from exchange.boxes import Boxes
from exchange.errors import IsaError
from exchange.formats import coco
from isa_core.api.alignment import align, with_classes
from isa_core.metrics import Counts, average_precision, count_errors, region_scores, truth_for


@dataclass(frozen=True)
class Scores:
    """From 0 to 1. AP is None for a class with no true boxes."""

    precision: float | None
    recall: float | None
    f1: float | None
    ap: float | None
    """The mean over IoU 0.5 to 0.95."""
    ap50: float | None
    siu: float | None
    region_iou: float | None


@dataclass(frozen=True)
class Evaluation:
    tolerance: float
    frames: int
    """Those that the truth lists. No others are scored."""
    frames_without_labels: int
    """Absent from the labels, so their true boxes count as missed."""
    classes: dict[str, Scores]
    """A class with no boxes on either side is left out."""
    mean: Scores
    counts: Counts
    """Pooled over the classes."""


def evaluate(
    labels: str | PathLike[str], truth: str | PathLike[str], tolerance: float = 0.5
) -> Evaluation:
    """Compares two COCO files. `tolerance` is the IoU at which a box is a true positive."""
    true = with_classes(coco.load(Path(truth)), [])
    ours = with_classes(coco.load(Path(labels)), true.classes)
    if not any(found := align(true, ours, Path(labels))):
        raise IsaError(
            f"{labels}: has no frame in common with {truth}. Frames are matched by `source` and "
            "`frame_index`, or else by `file_name`. Check that both are of the same footage."
        )
    predictions = [image.boxes.objects if image else Boxes.of() for image in found]
    truths = [image.boxes for image in true.pictures]
    classes, pooled = {}, Counts()
    for label, name in enumerate(ours.classes):
        predicted = [boxes[boxes.label == label] for boxes in predictions]
        expected = truth_for(truths, label)
        counts = count_errors(predicted, expected, tolerance)
        if counts == Counts():
            continue
        ap = average_precision(predicted, [boxes[boxes.label == label] for boxes in truths])
        mean_ap, ap50 = (None, None) if ap is None else (float(ap.mean()), float(ap[0]))
        regions = region_scores(predicted, expected)
        classes[name] = Scores(counts.precision, counts.recall, counts.f1, mean_ap, ap50, *regions)
        pooled += counts
    absent, mean = sum(image is None for image in found), _mean(list(classes.values()))
    return Evaluation(tolerance, len(truths), absent, classes, mean, pooled)


def _mean(scores: list[Scores]) -> Scores:
    columns = list(zip(*map(astuple, scores), strict=True)) or [()] * 7
    known = ([value for value in column if value is not None] for column in columns)
    return Scores(*(fmean(values) if values else None for values in known))
