"""The best labels so far: people's where a frame was reviewed, the model's everywhere else."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, Picture
from exchange.names import frame_token
from isa_core.matching import match, others
from isa_core.media.clip import Clip, FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.workspace import Workspace

_SAME_OBJECT = 0.3


def describe(clip: Clip, position: int, boxes: Boxes, file_name: str) -> Picture:
    width, height = clip.frames[position][:2]
    return Picture(file_name, boxes, width, height, clip.source, position)


def best_labels(workspace: Workspace) -> Document:
    """Lists every frame, empty ones too."""
    with workspace.reading() as tables:
        reviews, classes = Ledger.read(tables).reviews, tables.classes().names
        labels = [tables.labels(clip.number) for clip in workspace.clips]
    new_tracks = count(1 + max(int(boxes.track.max(initial=0)) for boxes in labels))
    folders = sum(clip.kind != "video" for clip in workspace.clips)
    pictures = []
    for clip, clip_labels in zip(workspace.clips, labels, strict=True):
        for position, boxes in enumerate(clip_labels.by_frame(len(clip))):
            name = clip.frames[position].file
            if name is None:
                name = f"{frame_token(clip.slug, position)}.jpg"
            elif folders > 1:  # they may all have a 000001.jpg
                name = f"{clip.source.lstrip('/')}/{name}"
            review = reviews.get(FrameKey(clip.number, position))
            picture = replace(describe(clip, position, boxes, name), origin="model")
            if review:
                drawn, who = review.boxes.but(track=NO_TRACK), review.answer.annotator
                drawn = _identify(drawn, boxes, new_tracks) if clip.tracked else drawn
                picture = replace(picture, boxes=drawn, origin="human", annotator=who)
            pictures.append(picture)
    return Document(classes, pictures)


def _identify(human: Boxes, model: Boxes, new_tracks: Iterator[int]) -> Boxes:
    """A person's boxes with the engine's track ids, and new ones for those it has not seen."""
    objects = np.flatnonzero(~human.ignore)
    rows, columns = match(human.objects, model, _SAME_OBJECT)
    tracks = np.zeros(len(human), np.int64)
    tracks[objects[rows]] = model.track[columns]
    unseen = others(len(human), objects[rows])
    tracks[unseen] = [next(new_tracks) for _ in unseen]
    return human.but(track=tracks)
