"""A simulated annotator, who corrects request files from ground truth."""

from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, ImageLabels
from exchange.errors import IsaError
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core.api.alignment import align, with_classes
from isa_core.metrics import (
    Counts,
    Matches,
    count_errors,
    count_identities,
    ignored_share,
    match_to_truth,
)

ANSWER_FILE = "simulated.json"


@dataclass(frozen=True)
class Slips:
    """The simulated annotator's errors."""

    jitter: float = 0.0
    """The standard deviation of each drawn edge, as a share of the box's side."""
    miss: float = 0.0
    """The probability of overlooking an object, which is then left without a box."""
    seed: int = 0

    def seen(self, truth: Boxes, image: ImageLabels) -> Boxes:
        overlooked = self._rng(image, 0).random(len(truth)) < self.miss
        return truth[~overlooked | truth.ignore]

    def drawn(self, objects: Boxes, image: ImageLabels) -> Boxes:
        sides = np.tile(objects.xyxy[:, 2:] - objects.xyxy[:, :2], 2)
        jittered = objects.moved(self._rng(image, 1).normal(0, self.jitter, sides.shape) * sides)
        return jittered.clipped(image.width or np.inf, image.height or np.inf)

    def _rng(self, image: ImageLabels, purpose: int) -> np.random.Generator:
        """The same for a frame, whenever it is asked for."""
        return np.random.default_rng([self.seed, purpose, *image.file_name.encode()])


NO_SLIPS = Slips()


class Annotator:
    """Keeps a proposal whose IoU with a true box is at least `tolerance`, deletes any other, and
    draws what is missing. Deleting inside an ignore region is free. Returns no track ids."""

    def __init__(
        self, truth: Path, session: Document, tolerance: float, slips: Slips = NO_SLIPS
    ) -> None:
        """`session` gives the session's classes and frames, which the truth must cover."""
        self._tolerance, self._slips = tolerance, slips
        true = with_classes(coco.load(truth), session.classes)
        self._truth = {}
        for ours, theirs in zip(session.pictures, align(session, true, truth), strict=True):
            if theirs is None:
                raise IsaError(
                    f"{truth}: has no frame {ours.frame_index} of {ours.source}. The truth must "
                    "list every frame of the session, by `source` and `frame_index`."
                )
            wanted = (theirs.boxes.label < len(session.classes)) | theirs.boxes.ignore
            zones = ours.boxes[ours.boxes.ignore & (ours.origin != "human")]
            wanted &= ignored_share(theirs.boxes, zones) <= 0.5
            self._truth[ours.source, ours.frame_index] = Boxes.concat([theirs.boxes[wanted], zones])
        if not any(len(boxes.objects) for boxes in self._truth.values()):
            raise IsaError(
                f"{truth}: has no box of the session's classes ({', '.join(session.classes)}). "
                "Give the classes the same names in both."
            )

    def answer(self, folder: RoundFolder) -> None:
        coco.write(folder.done / ANSWER_FILE, self.corrected(coco.load(folder.request)))

    def corrected(self, request: Document) -> Document:
        corrected = []
        for image in request.pictures:
            matches = self._match(image)
            drawn = self._slips.drawn(matches.missed, image)
            boxes = Boxes.concat([matches.right, drawn]).but(track=NO_TRACK, score=1)
            corrected.append(replace(image, boxes=boxes))
        return replace(request, pictures=corrected)

    def edits(self, request: Document) -> int:
        return sum(self._match(image).counts.errors for image in request.pictures)

    def count(self, labels: Document) -> Counts:
        truth = [self._true(image) for image in labels.pictures]
        return count_errors([image.boxes for image in labels.pictures], truth, self._tolerance)

    def checked(self, request: Document) -> int:
        """The true boxes that there are to look at. An empty frame counts as one."""
        return sum(max(1, len(self._true(image).objects)) for image in request.pictures)

    def idf1(self, labels: Document) -> float | None:
        """Over the clips whose truth has tracks, if any."""
        counts = []
        for _, frames in groupby(labels.pictures, lambda image: image.source):
            ours, true = zip(*((image.boxes, self._true(image)) for image in frames), strict=True)
            if any((boxes.track != NO_TRACK).any() for boxes in true):
                counts.append(count_identities(ours, true))
        return sum(counts, Counts()).f1 if counts else None

    def _match(self, image: ImageLabels) -> Matches:
        seen = self._slips.seen(self._true(image), image)
        return match_to_truth(image.boxes, seen, self._tolerance)

    def _true(self, image: ImageLabels) -> Boxes:
        return self._truth[image.source, image.frame_index]
