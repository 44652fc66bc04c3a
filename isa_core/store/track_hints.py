"""What people have said about identities: with the track ids in their files, and by decisions.

Most editors drop or renumber ids. And an id that was merely left as proposed only repeats the
engine's own guess, which would keep the engine from ever correcting it.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator, Mapping, Sequence
from typing import NamedTuple

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from isa_core.identities import HINT_GROUPS, combined, is_unique
from isa_core.matching import match_frames
from isa_core.media.clip import FrameKey, by_clip
from isa_core.sampling import end_to_end
from isa_core.store.decisions import Reviews
from isa_core.store.edits import MOVED_BOX_IOU, ROUNDING
from isa_core.store.records import TRACK_STATEMENTS, Answer, Decision, FrameRequest
from isa_core.store.reviews import Review

_DENSE = 0.8
"""The share of a file's frames that follow another, from which overlap can check its ids."""
_MAX_DISAGREEMENT = 0.05
_EXACT_IOU = 0.99
_LANDMARKS = 40


class Identities(NamedTuple):
    """One statement: of these boxes, those with one `track` and class are one object, and the
    others are not. An id means something only within one decision, one imported file, or one
    person's part of one round."""

    clip: int
    boxes: Boxes
    """In frame order."""
    moment: tuple[int, int]
    """The newest answer and decision that it rests on. A later statement prevails."""

    @property
    def groups(self) -> Array:
        return combined([self.boxes.track, self.boxes.label])


def stated_identities(
    reviews: Reviews, requests: Sequence[FrameRequest], decisions: Sequence[Decision]
) -> list[Identities]:
    """Oldest first. `requests` are those whose ids the tracks still have."""
    scopes: dict[Hashable, Reviews] = defaultdict(dict)
    for key, review in reviews.items():
        # A second look keeps the ids that it was shown, which says nothing against the first.
        earlier = [
            Review(a, a.boxes, a.proposed, [], []) for a in review.history if a is not review.answer
        ]
        for one in (*earlier, review):
            file, shown = one.answer.file, one.answer.shown
            if file.role == "import":
                scopes[key.clip, file.sent_as][key] = one
            elif shown and shown.round:  # the ids in an edited export are a decision
                scopes[key.clip, (shown.round, shown.annotator)][key] = one
    found = [one for own in scopes.values() for one in _in_answers(own, requests)]
    stating = (decision for decision in decisions if decision.kind in TRACK_STATEMENTS)
    found += [Identities(d.clip, d.boxes, (d.after_answer, d.number)) for d in stating]
    return sorted(found, key=lambda one: one.moment)


def imported_with_hints(answers: Mapping[FrameKey, Answer]) -> dict[FrameKey, Boxes]:
    files: dict[tuple[int, str], dict[int, Boxes]] = defaultdict(dict)
    for key, answer in answers.items():
        files[key.clip, answer.file.sent_as][key.position] = answer.boxes
    every = ((clip, Boxes.of_frames(frames)) for (clip, _), frames in files.items())
    stated = [Identities(clip, b[intended(b, Boxes.of()).rows], (0, 0)) for clip, b in every]
    return with_hints({key: answer.boxes for key, answer in answers.items()}, stated)


def with_hints(
    frames: Mapping[FrameKey, Boxes], stated: Sequence[Identities]
) -> dict[FrameKey, Boxes]:
    """With each `track` replaced by the tracker's hint, from the latest statement on that box."""
    hinted = {key: boxes.but(track=NO_TRACK) for key, boxes in frames.items()}
    clips = by_clip(hinted)
    for number, one in enumerate(stated):
        own = {
            at: clips[one.clip][at]
            for at in np.unique(one.boxes.frame).tolist()
            if at in clips[one.clip]
        }
        boxes = Boxes.of_frames(own)
        rows, columns = match_frames(boxes, one.boxes, _EXACT_IOU, same_class=False)
        boxes.track[rows] = number * HINT_GROUPS + one.groups[columns]
        for at, part in boxes.on_frames(list(own)).items():
            own[at].track[:] = part.track
    return hinted


def landmarks(boxes: Boxes, earlier: Array) -> Array:
    """The rows that a decision keeps to find the tracks again: some from all along each part that
    had one `earlier` id, with its first and last."""
    parts = boxes.but(track=combined([boxes.track, earlier])).rows_by_track()
    return np.sort(
        np.concatenate([own[end_to_end(min(_LANDMARKS, len(own)), len(own))] for own in parts])
    )


class Intended(NamedTuple):
    rows: Array
    """(n,) true for the boxes whose ids a person set, and for those that they were told from."""
    shown: Array
    """(n,) the id that each box was shown with, if any."""
    renamed: Array
    """(n,) true where a person changed that, in an editor that keeps ids."""


def intended(
    returned: Boxes, shown: Boxes, are_tracks: bool = False, is_export: bool = False
) -> Intended:
    """For boxes of one clip, in frame order. `are_tracks`: their format has real tracks. An export
    has its tracks from end to end, so there another number alone says nothing."""
    ids, old, nothing = (
        returned.track,
        np.full(len(returned), NO_TRACK),
        np.zeros(len(returned), bool),
    )
    # An id that a frame has twice, as after copying a box, says nothing there.
    has_id = (ids != NO_TRACK) & ~returned.ignore & is_unique(combined([returned.frame, ids]))
    if not has_id.any():
        return Intended(nothing, old, nothing)
    rows, columns = match_frames(shown, returned, MOVED_BOX_IOU, same_class=False)
    old[columns], unmoved = shown.track[rows], nothing.copy()
    unmoved[columns] = np.abs(shown.xyxy[rows] - returned.xyxy[columns]).max(axis=1) <= ROUNDING
    drawn, kept = has_id & (old == NO_TRACK), has_id & (old == ids)
    changed, repeated = has_id & ~drawn & ~kept, has_id & ~is_unique(ids)
    if not are_tracks and _are_row_numbers(returned[ids != NO_TRACK], kept.any() or not len(rows)):
        return Intended(nothing, old, nothing)
    cells = combined([old, ids])
    regrouped = _regrouped(old, ids, cells, changed | kept)
    if keeps_ids := kept.sum() >= max(1, len(np.unique(cells[changed]))):
        # A box that was drawn, or drawn again, may have got a number from the editor.
        said = (changed & unmoved) | (repeated & ~kept)
        said &= regrouped | drawn | (not is_export)
    else:
        said = regrouped | (drawn & repeated)
        said &= are_tracks or _follows_tracks(old[changed | kept], ids[changed | kept])
    tracks = combined([old, returned.label])
    beside = has_id & np.isin(tracks, tracks[said & ~drawn])
    return Intended(has_id & np.isin(ids, ids[said | beside]), old, said & changed & keeps_ids)


def _in_answers(reviews: Reviews, requests: Sequence[FrameRequest]) -> Iterator[Identities]:
    if not any((review.boxes.track != NO_TRACK).any() for review in reviews.values()):
        return
    returned = Boxes.of_frames({key.position: review.boxes for key, review in reviews.items()})
    (clip, _), first = next(iter(reviews.items()))
    shown = {} if first.answer.file.role == "import" else reviews
    found = intended(returned, Boxes.of_frames({k.position: r.proposed for k, r in shown.items()}))
    if found.rows.any():
        boxes = returned[found.rows]
        newest = max(reviews[FrameKey(clip, at)].answer.number for at in boxes.frame.tolist())
        if found.renamed.any() and first.answer.shown:
            others = (r for r in requests if r.key.clip == clip and r.key not in reviews)
            earlier = {
                r.key.position: r.boxes for r in others if r.round < first.answer.shown.round
            }
            boxes = Boxes.concat([boxes, *_last_seen(returned, found, Boxes.of_frames(earlier))])
        yield Identities(clip, boxes.in_frame_order(), (newest, 0))


def _last_seen(returned: Boxes, found: Intended, earlier: Boxes) -> Iterator[Boxes]:
    """A track that is renamed on its first frame of a round is not what it was before that frame,
    as the `earlier` rounds showed it."""
    for old in np.unique(found.shown[found.renamed]):
        first = np.flatnonzero(found.shown == old)[0]
        if found.renamed[first]:
            yield earlier[(earlier.track == old) & (earlier.frame < returned.frame[first])][-1:]


def _regrouped(old: Array, new: Array, cells: Array, paired: Array) -> Array:
    """(n,) true where two numberings differ in more than their numbers."""
    rows = np.flatnonzero(paired)
    firsts = rows[np.unique(cells[rows], return_index=True)[1]]
    return paired & np.isin(
        cells, cells[firsts[~(is_unique(old[firsts]) & is_unique(new[firsts]))]]
    )


def _follows_tracks(old: Array, new: Array) -> bool:
    """Whether the `new` ids mostly last from one box of an `old` track to the next, if any does."""
    order = np.argsort(old, kind="stable")
    lasts = (np.diff(new[order]) == 0)[np.diff(old[order]) == 0]
    return not len(lasts) or bool(lasts.mean() > 0.5)


def _are_row_numbers(boxes: Boxes, trusts_lone_boxes: bool) -> bool:
    """Whether the ids are just the boxes' places on their frames, or in the file."""
    is_first = np.diff(boxes.frame, prepend=-1) != 0
    starts = boxes.track[is_first]
    if (np.diff(boxes.track, prepend=0)[~is_first] != 1).any() or (
        is_first.all() and trusts_lone_boxes
    ):
        return False
    restarts = starts.max() <= 1 and not np.ptp(starts)
    return bool(restarts or is_unique(boxes.track).all()) and not _follow_objects(boxes, is_first)


def _follow_objects(boxes: Boxes, is_first: Array) -> bool:
    """Real ids count from 1 on every frame too, while no object leaves. Row numbers give
    themselves away on consecutive frames: they pass to another object when one comes or goes."""
    frames, counts = np.unique(boxes.frame, return_counts=True)
    if len(frames) < 2 or (np.diff(frames) == 1).mean() < _DENSE:
        return False
    rows, columns = match_frames(boxes.but(frame=boxes.frame + 1), boxes, MOVED_BOX_IOU)
    passes, count = boxes.track[rows] != boxes.track[columns], counts[is_first.cumsum() - 1]
    is_steady = count[rows] == count[columns]
    return bool(len(rows) and is_steady[passes].all() and passes.mean() <= _MAX_DISAGREEMENT)
