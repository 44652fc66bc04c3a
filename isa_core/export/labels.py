"""The best labels so far: people's where a frame was reviewed, the model's everywhere else."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, Picture
from exchange.names import frame_token
from isa_core.decisions.effects import amend_labels
from isa_core.export.identities import identify
from isa_core.media.clip import Clip, FrameKey, by_clip
from isa_core.rounds.ledger import Ledger
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace


def describe(clip: Clip, position: int, boxes: Boxes, file_name: str) -> Picture:
    width, height = clip.frames[position][:2]
    return Picture(file_name, boxes, width, height, clip.source, position)


def model_labels(tables: Tables, ledger: Ledger) -> list[Boxes]:
    """For each clip, in frame order, after people's decisions about its tracks."""
    stored = enumerate(tables.labels.boxes())
    return [amend_labels(boxes, clip, ledger.decisions) for clip, boxes in stored]


def clip_labels(clips: Sequence[Clip], tables: Tables, ledger: Ledger) -> list[Boxes]:
    """For each clip, with `frame` set and in its order. Where the model has no labels yet, a
    frame that was asked for has its proposals."""
    stored = tables.labels.boxes()
    new_tracks = count(1 + max(int(boxes.track.max(initial=0)) for boxes in stored))
    sketched = {key: b for key, b in ledger.proposals.items() if not ledger.is_labelled(key)}
    drawn = {key: review.boxes.but(score=1) for key, review in ledger.reviews.items()}
    given, labels = by_clip(dict(sorted((sketched | drawn).items()))), []
    imports = by_clip({} if ledger.labels_are_current else _imported_from(ledger))
    for clip, boxes in zip(clips, stored, strict=True):
        own = Boxes.concat(b.but(frame=at) for at, b in given[clip.number].items())
        model = amend_labels(boxes, clip.number, ledger.decisions)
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
        ledger, classes = Ledger.read(tables), tables.classes().names
        labels = clip_labels(clips := workspace.clips, tables, ledger)
    folders = sum(clip.is_folder for clip in clips)
    pictures, early = [], []
    for clip, own in zip(clips, labels, strict=True):
        for position, boxes in enumerate(own.by_frame(len(clip))):
            name = clip.frames[position].file
            if name is None:
                name = f"{frame_token(clip.slug, position)}.jpg"
            elif folders > 1:  # they may all have a 000001.jpg
                name = f"{clip.source.lstrip('/')}/{name}"
            picture, key = describe(clip, position, boxes, name), FrameKey(clip.number, position)
            if review := ledger.reviews.get(key):
                pictures.append(replace(picture, origin="human", annotator=review.answer.annotator))
            else:
                early += [len(pictures)] * ledger.predates_answers(key)
                pictures.append(
                    replace(picture, origin="model" if ledger.has_boxes(key) else "none")
                )
    # A detector that never found a class that people draw has not labelled these frames for it.
    drawn = _classes(review.boxes for review in ledger.reviews.values()) if early else set()
    if drawn - _classes(pictures[place].boxes for place in early):
        for place in early:
            pictures[place] = replace(pictures[place], origin="none")
    return Document(classes, pictures)


def _classes(frames: Iterable[Boxes]) -> set[int]:
    return set(Boxes.concat(frames).objects.label.tolist())


def _imported_from(ledger: Ledger) -> dict[FrameKey, str]:
    files = {key: review.answer.file for key, review in ledger.reviews.items()}
    return {key: file.sent_as for key, file in files.items() if file.role == "import"}
