"""Comparing proposals with their correction: as edits made, and as errors for the audit."""

from collections.abc import Iterable
from dataclasses import astuple, replace

from exchange.boxes import Boxes
from isa_core.matching import unmatched_rows
from isa_core.metrics import Counts, Matches, match_to_truth
from isa_core.store.edits import Edits, count_edits, unmoved
from isa_core.store.records import Marks
from isa_core.store.reviews import Review

_TRUE_POSITIVE_IOU = 0.7
"""The least IoU with its corrected box at which a proposal is a true positive."""
_EDITS = len(astuple(Edits()))


def marks_for(proposed: Boxes, corrected: Boxes) -> Marks:
    edits, audit = count_edits(proposed, corrected), audit_counts(proposed, corrected)
    return tuple(map(int, (*astuple(edits), *astuple(audit))))


def edits_of(reviews: Iterable[Review]) -> Edits:
    """Summed over the frames."""
    marks = (_marks(review) for review in reviews)
    return Edits(*[sum(column) for column in zip(*marks, strict=True)][:_EDITS])


def _marks(review: Review) -> Marks:
    """Before format 7, the stored ones counted ignore regions."""
    answer = review.answer
    if answer.marks and (answer.scope or not answer.boxes.ignore.any()):
        return answer.marks
    return marks_for(review.proposed, answer.boxes)


def audit_of(review: Review) -> Counts:
    if review.answer.marks and review.boxes is review.answer.boxes:
        return Counts(*review.answer.marks[_EDITS:])
    return audit_counts(review.proposed, review.boxes)


def audit_counts(proposed: Boxes, corrected: Boxes) -> Counts:
    return audit_matches(proposed, corrected).counts


def audit_matches(proposed: Boxes, corrected: Boxes) -> Matches:
    """A proposal is a true positive if it was left unchanged, or moved only a little."""
    objects, proposed = corrected.objects, proposed.objects
    rows, columns = unmoved(proposed, objects)  # an editor's rounding can halve a tiny box
    alike = proposed.label[rows] == objects.label[columns]
    rest = [objects[unmatched_rows(len(objects), columns[alike])], corrected[corrected.ignore]]
    edited = proposed[unmatched_rows(len(proposed), rows[alike])]
    matched = match_to_truth(edited, Boxes.concat(rest), _TRUE_POSITIVE_IOU)
    return replace(matched, right=Boxes.concat([proposed[rows[alike]], matched.right]))
