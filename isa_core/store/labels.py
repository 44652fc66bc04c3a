"""The best labels so far: people's where a frame was reviewed, the model's everywhere else."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, ImageLabels
from exchange.names import frame_token
from isa_core.media.clip import Clip, FrameKey, by_clip
from isa_core.store.decisions import amend_labels
from isa_core.store.identities import identify
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace


def describe(clip: Clip, position: int, boxes: Boxes, file_name: str) -> ImageLabels:
    width, height = clip.frames[position][:2]
    return ImageLabels(file_name, boxes, width, height, clip.source, position)


def model_labels(tables: Tables, state: SessionState) -> list[Boxes]:
    """For each clip, in frame order, after people's decisions about its tracks."""
    stored = enumerate(tables.labels.boxes())
    return [amend_labels(boxes, clip, state.decisions) for clip, boxes in stored]


def clip_labels(clips: Sequence[Clip], tables: Tables, state: SessionState) -> list[Boxes]:
    """For each clip, with `frame` set and in its order. Where the model has no labels yet, a
    frame that was asked for has its proposals."""
    stored = tables.labels.boxes()
    new_tracks = count(1 + max(int(boxes.track.max(initial=0)) for boxes in stored))
    proposed = {key: b for key, b in state.proposals.items() if not state.is_labelled(key)}
    drawn = {key: review.boxes.but(score=1) for key, review in state.reviews.items()}
    given, labels = by_clip(dict(sorted((proposed | drawn).items()))), []
    imports = by_clip({} if state.labels_are_current else _imported_from(state))
    for clip, boxes in zip(clips, stored, strict=True):
        own = Boxes.concat(b.but(frame=at) for at, b in given[clip.number].items())
        model = amend_labels(boxes, clip.number, state.decisions)
        replaced = np.isin(model.frame, list(given[clip.number]))
        if clip.tracked:
            own = identify(own, model[replaced], imports[clip.number], new_tracks)
        else:
            own = own.but(track=NO_TRACK)
        merged = Boxes.concat([model[~replaced], own])
        labels.append(merged[np.argsort(merged.frame, kind="stable")])
    return labels


def best_labels(workspace: Workspace) -> Document:
    """Lists every frame, empty ones too."""
    with workspace.reading() as tables:
        state, classes = SessionState.read(tables), tables.classes().names
        labels = clip_labels(clips := workspace.clips, tables, state)
    folders = sum(clip.is_folder for clip in clips)
    pictures, early = [], []
    for clip, own in zip(clips, labels, strict=True):
        for position, boxes in enumerate(own.by_frame(len(clip))):
            name = clip.frames[position].file
            if name is None:
                name = f"{frame_token(clip.slug, position)}.jpg"
            elif folders > 1:  # they may all have a 000001.jpg
                name = f"{clip.source.lstrip('/')}/{name}"
            image, key = describe(clip, position, boxes, name), FrameKey(clip.number, position)
            if review := state.reviews.get(key):
                pictures.append(replace(image, origin="human", annotator=review.answer.annotator))
            else:
                early += [len(pictures)] * state.predates_answers(key)
                pictures.append(replace(image, origin="model" if state.has_boxes(key) else "none"))
    # A detector that never found a class that people draw has not labelled these frames for it.
    drawn = _classes(review.boxes for review in state.reviews.values()) if early else set()
    if drawn - _classes(pictures[place].boxes for place in early):
        for place in early:
            pictures[place] = replace(pictures[place], origin="none")
    return Document(classes, pictures)


def _classes(frames: Iterable[Boxes]) -> set[int]:
    return set(Boxes.concat(frames).objects.label.tolist())


def _imported_from(state: SessionState) -> dict[FrameKey, str]:
    files = {key: review.answer.file for key, review in state.reviews.items()}
    return {key: file.sent_as for key, file in files.items() if file.role == "import"}
