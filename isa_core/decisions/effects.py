"""What decisions do to the labels. Nothing that is stored is changed, so each can be undone.

Retraining renumbers tracks, so a decision keeps the track's boxes and finds it again by overlap.
"""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Boxes
from isa_core.geometry import iou, paired_iou
from isa_core.media.clip import FrameKey
from isa_core.rounds.edits import follow, unmoved
from isa_core.rounds.reviews import Review
from isa_core.store.records import Answer, Decision, Return

_SAME_OBJECT = 0.5
_MOSTLY = 0.5
_NO_FILE = Return("a decision", "", "", False, "decision")

Reviews = dict[FrameKey, Review]


def amend_reviews(
    reviews: Reviews, decisions: Sequence[Decision]
) -> tuple[Reviews, list[Decision]]:
    """With the accepted frames, and with the decisions about tracks carried out on every reviewed
    frame. Also returns the decisions that no later answer has overruled."""
    reviews, standing = dict(reviews), []
    for decision in decisions:
        if decision.kind == "accept":  # a file about the frame says more, whenever it came
            boxes, key = decision.boxes.but(score=1), FrameKey(decision.clip, decision.position)
            reviews.setdefault(key, Review(Answer(boxes, _NO_FILE, None, 0), boxes, boxes, [], []))
        elif decision.kind in ("delete", "relabel"):
            changed = _on_reviews(decision, reviews)
            if changed is None:
                continue
            reviews |= changed
        standing.append(decision)
    return reviews, standing


def amend_labels(labels: Boxes, clip: int, decisions: Sequence[Decision]) -> Boxes:
    """The model's boxes in one clip, after the decisions about its tracks."""
    for decision in decisions:
        if decision.kind in ("delete", "relabel") and decision.clip == clip and len(labels):
            labels = _carried_out(decision, labels, _rows_of(decision.boxes, labels))
    return labels


def _on_reviews(decision: Decision, reviews: Reviews) -> Reviews | None:
    """None if a person has since said otherwise on one of its frames."""
    changed = {}
    for row, position in enumerate(decision.boxes.frame.tolist()):
        review = reviews.get(key := FrameKey(decision.clip, position))
        if review and len(review.boxes):
            overlap = iou(decision.boxes.xyxy[[row]], review.boxes.xyxy)[0] * ~review.boxes.ignore
            if overlap.max() >= _SAME_OBJECT:
                hit = np.arange(len(overlap)) == overlap.argmax()
                if review.answer.number > decision.after_answer and _objects(decision, review, hit):
                    return None
                changed[key] = review._replace(boxes=_carried_out(decision, review.boxes, hit))
    return changed


def _objects(decision: Decision, review: Review, hit: np.ndarray) -> bool:
    """A request that went out before the decision still shows the track. Leaving that proposal
    alone is no objection."""
    box = review.boxes[hit]
    if decision.kind == "delete":
        return not len(unmoved(review.proposed, box)[0])
    proposed = review.proposed.label[follow(review.proposed, box)[0]]
    return box.label[0] not in (decision.label, *proposed)


def _rows_of(track: Boxes, labels: Boxes) -> np.ndarray:
    """True for the tracks that are mostly `track`, and for `track` within a longer one."""
    at = np.searchsorted(track.frame, labels.frame).clip(max=len(track) - 1)
    overlap = paired_iou(track.xyxy[at], labels.xyxy) * (track.frame[at] == labels.frame)
    best = np.zeros(len(track))
    np.maximum.at(best, at, overlap)
    hit = (overlap >= _SAME_OBJECT) & (overlap == best[at])
    _, tracks = np.unique(labels.track, return_inverse=True)
    hits = np.bincount(tracks, hit)
    whole, part = hits >= _MOSTLY * np.bincount(tracks), hits >= _MOSTLY * len(track)
    return whole[tracks] | (part[tracks] & hit)


def _carried_out(decision: Decision, boxes: Boxes, rows: np.ndarray) -> Boxes:
    if decision.kind == "delete":
        return boxes[~rows]
    return boxes.but(label=np.where(rows, decision.label, boxes.label))
