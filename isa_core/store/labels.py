"""The best labels so far: people's where a frame was reviewed, the model's everywhere else."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Array, Boxes
from exchange.document import Document, ImageLabels
from isa_core.matching import match_frames
from isa_core.media.clip import Clip, FrameKey, by_clip
from isa_core.store.decisions import amend_labels
from isa_core.store.edits import MOVED_BOX_IOU
from isa_core.store.records import Decision
from isa_core.store.reviews import Review
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.store.track_ids import UNNUMBERED, as_stated, carried_over, find, identify, numbered
from isa_core.store.workspace import Workspace
from isa_core.zones import as_regions


def describe(clip: Clip, position: int, boxes: Boxes, file_name: str) -> ImageLabels:
    """With the clip's zones as ignore regions."""
    width, height = clip.frames[position][:2]
    if clip.zones:
        boxes = Boxes.concat([boxes, as_regions(tuple(clip.zones), width, height)])
    return ImageLabels(file_name, boxes, width, height, clip.source, clip.indices[position])


def clip_labels(clips: Sequence[Clip], tables: Tables, state: SessionState) -> list[Boxes]:
    """For each clip, with `frame` set and in its order. Where the model has no labels yet, a
    frame that was asked for has its proposals."""
    history, stored, new_tracks = state.history, tables.labels.boxes(), count(UNNUMBERED)
    unlabelled = (request for key, request in history.latest.items() if not state.is_labelled(key))
    shown = {r.key: r for r in unlabelled if r.key in state.reviews or not r.was_reviewed}
    proposed = by_clip({key: request.boxes for key, request in shown.items()})
    lasting = by_clip({k: r.boxes for k, r in shown.items() if r.number > history.early_requests})
    reviews, labels = by_clip(state.reviews), []
    for clip in clips:
        number = clip.number
        model = amend_labels(
            stored[number][: None if len(clip) else 0], number, history.amendments, state.decisions
        )
        given = proposed[number] | {at: review.boxes for at, review in reviews[number].items()}
        own = Boxes.of_frames(given if len(clip) else {})
        own = own.but(score=np.where(np.isin(own.frame, list(reviews[number])), 1, own.score))
        replaced = np.isin(model.frame, list(given)) & ~_fill_in(model, own, reviews[number])
        if clip.tracked:
            own = identify(
                own, Boxes.concat([model[replaced], Boxes.of_frames(lasting[number])]), new_tracks
            )
        else:
            own = own.but(track=NO_TRACK)
        merged = Boxes.concat([model[~replaced], own])
        stated = [one for one in history.identities if one.clip == number]
        labels.append(as_stated(merged.in_frame_order(), stated, new_tracks))
    stated = [one for one in history.identities if one.clip < len(clips)]
    labels = numbered(labels, stated, _highest_id(tables, stored))
    for decision in (d for d in state.decisions if d.kind == "merge" and d.clip < len(clips)):
        labels[decision.clip] = _without_doubles(
            labels[decision.clip], decision, reviews[decision.clip]
        )
    return [_with_attributes(boxes, reviews[clip]) for clip, boxes in enumerate(labels)]


@contextmanager
def keeping_ids(
    tables: Tables, clips: Collection[int] = (), favoured: Boxes = Boxes.of()
) -> Iterator[None]:
    """Within a write transaction: gives the chunks that the block stores, and those of `clips`,
    the ids that their tracks had before it. The `favoured` boxes get their own ids back."""
    state, stored = SessionState.read(tables), tables.labels.boxes()
    shown = clip_labels(tables.clips, tables, state)
    new_ids = count(1 + _highest_id(tables, [*stored, *shown]))
    yield
    for clip in sorted({*clips, *tables.labels.clips_without_ids()}):
        hidden = stored[clip][~np.isin(stored[clip].track, shown[clip].track)]
        stated = [one for one in state.history.identities if one.clip == clip]
        tracked = as_stated(tables.labels.joined(clip), stated, count(UNNUMBERED))
        old, own = Boxes.concat([shown[clip], hidden]), favoured[: None if clip in clips else 0]
        tables.labels.put_ids(clip, tracked.but(track=carried_over(tracked, old, own, new_ids)))


def store_ids(tables: Tables, clips: Collection[int], favoured: Boxes = Boxes.of()) -> None:
    """Makes the ids that the clips' tracks have now last."""
    with keeping_ids(tables, clips, favoured):
        pass


def unused_ids(tables: Tables, labels: Sequence[Boxes]) -> Iterator[int]:
    return count(1 + _highest_id(tables, labels))


def best_labels(workspace: Workspace) -> Document:
    """Lists every frame, empty ones too."""
    with workspace.reading() as tables:
        return document_of(workspace.clips, tables, SessionState.read(tables))


def document_of(clips: Sequence[Clip], tables: Tables, state: SessionState) -> Document:
    classes, labels = tables.classes(), clip_labels(clips, tables, state)
    folders, places = sum(clip.is_folder for clip in clips), classes.places()
    pictures, early = [], []
    for clip, own in zip(clips, labels, strict=True):
        for position, boxes in enumerate(own.but(label=places[own.label]).by_frame(len(clip))):
            name = clip.frames[position].file
            if name is None:
                name = f"{clip.token(position)}.jpg"
            elif folders > 1:  # they may all have a 000001.jpg
                name = f"{clip.source.lstrip('/')}/{name}"
            image, key = describe(clip, position, boxes, name), FrameKey(clip.number, position)
            if review := state.reviews.get(key):
                pictures.append(_reviewed(image, review, places))
            else:
                early += [len(pictures)] * state.predates_answers(key)
                pictures.append(replace(image, origin="model" if state.has_boxes(key) else "none"))
    # A detector that never found a class that people draw has not labelled these frames for it.
    drawn = _classes(review.boxes for review in state.reviews.values()) if early else set()
    if set(places[list(drawn)].tolist()) - _classes(pictures[place].boxes for place in early):
        for place in early:
            pictures[place] = replace(pictures[place], origin="none")
    return Document(classes.current(), pictures)


def _reviewed(image: ImageLabels, review: Review, places: Array) -> ImageLabels:
    if review.is_complete:
        return replace(image, origin="human", annotator=review.answer.annotator)
    regions = as_regions(tuple(review.unreviewed_zones), image.width or 0, image.height or 0)
    classes = tuple(places[sorted(review.unreviewed_classes)].tolist())
    return replace(
        image,
        boxes=Boxes.concat([image.boxes, regions]),
        origin="model" if classes else "human",
        annotator=review.answer.annotator,
        unreviewed_classes=classes,
    )


def _classes(frames: Iterable[Boxes]) -> set[int]:
    return set(Boxes.concat(frames).objects.label.tolist())


def _highest_id(tables: Tables, labels: Sequence[Boxes]) -> int:
    used = (int(boxes.track.max(initial=0)) for boxes in labels)
    return max(tables.labels.highest_id(), tables.highest_requested_id(), *used)


def _fill_in(model: Boxes, own: Boxes, reviews: Mapping[int, Review]) -> Array:
    """(n,) true for the model's boxes of a class that their frame was not reviewed for. A
    relabelled track may have given it some of its `own` all the same."""
    found = np.zeros(len(model), bool)
    for label in {label for review in reviews.values() for label in review.unreviewed_classes}:
        frames = [at for at, review in reviews.items() if label in review.unreviewed_classes]
        found |= (model.label == label) & np.isin(model.frame, frames)
    if len(rows := np.flatnonzero(found)):
        found[rows[match_frames(model[rows], own, MOVED_BOX_IOU)[0]]] = False
    return found


def _without_doubles(boxes: Boxes, merge: Decision, reviewed: Collection[int]) -> Boxes:
    """Where two merged tracks both had a box for the object, the model's second one goes."""
    if not len(merge.beside):
        return boxes
    is_merged = np.isin(boxes.track, boxes.track[find(boxes, merge.boxes)[0]])
    frames = np.setdiff1d(boxes.frame[is_merged], list(reviewed))
    others = np.flatnonzero(~is_merged & np.isin(boxes.frame, frames))
    return boxes[np.delete(np.arange(len(boxes)), others[find(boxes[others], merge.beside)[0]])]


def _with_attributes(boxes: Boxes, reviews: Mapping[int, Review]) -> Boxes:
    """Each box of the model has those of its track on the last reviewed frame before it."""
    if not any(review.boxes.attributes.any() for review in reviews.values()):
        return boxes
    keys = np.sort(list(reviews))
    last_key = keys[(np.searchsorted(keys, boxes.frame, "right") - 1).clip(0)]
    order = np.lexsort((boxes.frame, boxes.track))
    is_start = (np.diff(boxes.track[order], prepend=-2) != 0) | (
        np.diff(last_key[order], prepend=-1) != 0
    )
    is_key = (boxes.frame == last_key)[order]
    start = np.maximum.accumulate(np.where(is_start | is_key, np.arange(len(order)), 0))
    carried = is_key[start] & (boxes.track[order] != NO_TRACK)
    attributes = boxes.attributes.copy()
    attributes[order[carried]] = boxes.attributes[order[start[carried]]]
    return boxes.but(attributes=attributes)
