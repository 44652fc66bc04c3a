"""An annotator who knows the truth, and sees of the engine only its request files."""

from dataclasses import replace
from pathlib import Path

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, Picture
from exchange.errors import BadFile, IsaError
from exchange.folder import RoundFolder
from exchange.formats import coco
from isa_core.evaluation.alignment import counterparts, with_classes
from isa_core.evaluation.counts import Counts, judge, tally


class Annotator:
    """Leaves a proposal within `tolerance` exactly as it is, deletes any other, and draws what
    is missing. Deleting inside an ignore region is free. Returns no track ids."""

    def __init__(self, truth: Path, session: Document, tolerance: float) -> None:
        """`session` gives the session's classes and frames, which the truth must cover."""
        self._tolerance = tolerance
        true = with_classes(coco.load(truth), session.classes)
        try:
            found = counterparts(session.pictures, true.pictures)
        except BadFile as error:
            raise IsaError(f"{truth}: {error}") from error
        self._truth = {}
        for ours, theirs in zip(session.pictures, found, strict=True):
            if theirs is None:
                raise IsaError(
                    f"{truth}: has no frame {ours.frame_index} of {ours.source}. The truth must "
                    "list every frame of the session, by `source` and `frame_index`."
                )
            wanted = (theirs.boxes.label < len(session.classes)) | theirs.boxes.ignore
            self._truth[ours.source, ours.frame_index] = theirs.boxes[wanted]
        if not any(len(boxes.objects) for boxes in self._truth.values()):
            raise IsaError(
                f"{truth}: has no box of the session's classes ({', '.join(session.classes)}). "
                "Give the classes the same names in both."
            )

    def answer(self, folder: RoundFolder) -> None:
        request = coco.load(folder.request)
        corrected = []
        for picture in request.pictures:
            verdict = judge(picture.boxes, self._true(picture), self._tolerance)
            boxes = Boxes.concat([verdict.right, verdict.missed]).but(track=NO_TRACK, score=1)
            corrected.append(replace(picture, boxes=boxes))
        coco.write(folder.done / "simulated.json", replace(request, pictures=corrected))

    def count(self, labels: Document) -> Counts:
        """For a request, the errors are the edits that it takes."""
        truth = [self._true(picture) for picture in labels.pictures]
        return tally([picture.boxes for picture in labels.pictures], truth, self._tolerance)

    def _true(self, picture: Picture) -> Boxes:
        return self._truth[picture.source, picture.frame_index]
