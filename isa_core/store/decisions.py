"""Applying decisions to the labels. Nothing stored is changed, so each can be undone.

Retraining changes tracks, so a decision keeps the track's boxes and finds it again by class and
overlap. It also keeps the boxes of other objects that overlapped it, to tell them from the track.
"""

from collections.abc import Sequence

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import iou, paired_iou
from isa_core.matching import unmatched_rows
from isa_core.media.clip import FrameKey
from isa_core.store.amendments import Amendments
from isa_core.store.edits import unmoved
from isa_core.store.records import Answer, Decision, Return, Scope
from isa_core.store.reviews import Review

_SAME_OBJECT_IOU = 0.5
_NEARBY_IOU = 0.2
_MIN_MATCHED = 0.5
"""The fraction of a track's boxes that must match."""
_NO_FILE = Return("a decision", "", "", False, "decision")

Reviews = dict[FrameKey, Review]


def amend_reviews(reviews: Reviews, amendments: Amendments) -> tuple[Reviews, list[Decision]]:
    """With the accepted frames, and with the decisions about tracks applied to every reviewed
    frame. Also returns the decisions that no later answer has overruled."""
    reviews, active = dict(reviews), []
    for decision in amendments.decisions:
        if decision.kind == "accept" and decision.clip not in amendments.removed_clips:
            earlier = reviews.get(key := FrameKey(decision.clip, decision.position))
            history = earlier.history if earlier else []
            if not any(answer.number > decision.after_answer for answer in history):
                boxes = amendments.merged(decision.boxes).but(score=1)
                answer = Answer(
                    boxes,
                    _NO_FILE,
                    None,
                    0,
                    scope=Scope.parse(decision.text) if decision.text else None,
                )
                reviews[key] = Review(answer, boxes, boxes, [], history, decision)
        elif decision.kind in ("delete", "relabel"):
            changed = _on_reviews(_merged(decision, amendments), reviews)
            if changed is None:
                continue
            reviews |= changed
        active.append(decision)
    return reviews, active


def amend_labels(
    labels: Boxes, clip: int, amendments: Amendments, decisions: Sequence[Decision]
) -> Boxes:
    """The model's boxes in one clip, after the `decisions` about its tracks, classes and zones."""
    labels = amendments.merged(labels)
    for decision in decisions:
        if decision.kind in ("delete", "relabel") and decision.clip == clip and len(labels):
            decision = _merged(decision, amendments)
            labels = _apply(decision, labels, _rows_of(decision, labels))
    return amendments.visible(labels, clip)


def overlapping(track: Boxes, labels: Boxes) -> Boxes:
    """The objects of other tracks that could be taken for this one, in frame order."""
    rest = labels.objects[labels.objects.track != track.track[0]]
    return rest[_overlaps(track, rest)[1] >= _NEARBY_IOU]


def builds_on(later: Decision, earlier: Decision) -> bool:
    """Whether `later` finds its track only under the class that `earlier` gave it."""
    if earlier.kind != "relabel" or later.kind not in ("delete", "relabel"):
        return False
    if later.clip != earlier.clip or later.number <= earlier.number:
        return False
    renamed = earlier.boxes.but(label=earlier.label)
    return bool(_hits(later, renamed).sum() >= _MIN_MATCHED * len(later.boxes))


def _merged(decision: Decision, amendments: Amendments) -> Decision:
    into = amendments.retired.get(decision.label)
    boxes, beside = map(amendments.merged, (decision.boxes, decision.beside))
    return decision._replace(
        boxes=boxes, beside=beside, label=decision.label if into is None else into
    )


def _on_reviews(decision: Decision, reviews: Reviews) -> Reviews | None:
    """None if a person has since said otherwise on one of its frames."""
    changed = {}
    for position in decision.boxes.frame.tolist():
        review = reviews.get(key := FrameKey(decision.clip, position))
        if not review:
            continue
        boxes = review.boxes.but(frame=position)
        hit = _hits(decision, boxes)
        if review.answer.number > decision.after_answer:
            # Someone may have given a relabelled track its new class, or a third one.
            renamed = decision.kind == "relabel" and not hit.any()
            found = _hits(decision, boxes, any_class=True) if renamed else hit
            if found.any() and _contradicts(decision, review, found):
                return None
        if hit.any():
            changed[key] = review._replace(boxes=_apply(decision, review.boxes, hit))
    return changed


def _contradicts(decision: Decision, review: Review, hit: Array) -> bool:
    """A request that went out before the decision still shows the track. Leaving that proposal
    unchanged does not contradict it."""
    box = review.boxes[hit]
    if decision.kind == "delete":
        return not len(unmoved(review.proposed, box)[0])
    proposed = review.proposed.label[iou(review.proposed.xyxy, box.xyxy)[:, 0] >= _NEARBY_IOU]
    return box.label[0] not in (decision.label, *proposed)


def _overlaps(track: Boxes, boxes: Boxes) -> tuple[Array, Array]:
    """For each box, the track's row on its frame and their IoU, which is 0 if it has none."""
    at = np.searchsorted(track.frame, boxes.frame).clip(max=len(track) - 1)
    return at, paired_iou(track.xyxy[at], boxes.xyxy) * (track.frame[at] == boxes.frame)


def _hits(decision: Decision, boxes: Boxes, any_class: bool = False) -> Array:
    """True for the box on each frame that is the decision's track, if one is."""
    track = decision.boxes
    at, overlap = _overlaps(track, boxes)
    alike = any_class | (track.label[at] == boxes.label)
    candidates = np.flatnonzero((overlap >= _SAME_OBJECT_IOU) & alike & ~boxes.ignore)
    hit, found = np.zeros(len(boxes), bool), boxes[candidates]
    for rows in found.rows_by_frame():
        own, frame = candidates[rows], int(found.frame[rows[0]])
        beside = decision.beside.on_frames([frame])[frame]
        for corners, label in zip(beside.xyxy, beside.label, strict=True):
            fit = paired_iou(corners, boxes.xyxy[own]) * (boxes.label[own] == label)
            fit *= fit >= overlap[own]  # it is as much like that other object as like the track
            if fit.any():
                own = own[unmatched_rows(len(own), fit.argmax())]
        if len(own):
            hit[own[overlap[own].argmax()]] = True
    return hit


def _rows_of(decision: Decision, labels: Boxes) -> Array:
    """True for the tracks that are mostly the decision's, and for that within a longer one."""
    track, hit = decision.boxes, _hits(decision, labels)
    _, tracks = np.unique(labels.track, return_inverse=True)
    hits = np.bincount(tracks, hit)
    whole, part = hits >= _MIN_MATCHED * np.bincount(tracks), hits >= _MIN_MATCHED * len(track)
    return whole[tracks] | (part[tracks] & hit)


def _apply(decision: Decision, boxes: Boxes, rows: Array) -> Boxes:
    if decision.kind == "delete":
        return boxes[~rows]
    return boxes.but(label=np.where(rows, decision.label, boxes.label))
