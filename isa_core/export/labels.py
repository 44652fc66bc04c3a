"""The best labels so far: people's where a frame was reviewed, the model's everywhere else."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, Picture
from exchange.names import frame_token
from isa_core.decisions.effects import amend_labels
from isa_core.matching import match, others
from isa_core.media.clip import Clip, FrameKey
from isa_core.rounds.ledger import Ledger
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace

_SAME_OBJECT = 0.3


def describe(clip: Clip, position: int, boxes: Boxes, file_name: str) -> Picture:
    width, height = clip.frames[position][:2]
    return Picture(file_name, boxes, width, height, clip.source, position)


def clip_labels(clips: Sequence[Clip], tables: Tables, ledger: Ledger) -> list[Boxes]:
    """For each clip, with `frame` set and in its order."""
    stored = [tables.labels(clip.number) for clip in clips]
    new_tracks = count(1 + max(int(boxes.track.max(initial=0)) for boxes in stored))
    reviewed: dict[int, list[int]] = defaultdict(list)
    for key in sorted(ledger.reviews):
        reviewed[key.clip].append(key.position)
    labels = []
    for clip, boxes in zip(clips, stored, strict=True):
        model = amend_labels(boxes, clip.number, ledger.decisions)
        model = model[np.argsort(model.frame, kind="stable")]
        parts = [model[~np.isin(model.frame, reviewed[clip.number])]]
        for position in reviewed[clip.number]:
            review = ledger.reviews[FrameKey(clip.number, position)]
            drawn = review.boxes.but(track=NO_TRACK, frame=position, score=1)
            here = model[slice(*np.searchsorted(model.frame, [position, position + 1]))]
            parts.append(_identify(drawn, here, new_tracks) if clip.tracked else drawn)
        merged = Boxes.concat(parts)
        labels.append(merged[np.argsort(merged.frame, kind="stable")])
    return labels


def best_labels(workspace: Workspace) -> Document:
    """Lists every frame, empty ones too."""
    with workspace.reading() as tables:
        ledger, classes = Ledger.read(tables), tables.classes().names
        labels = clip_labels(clips := workspace.clips, tables, ledger)
    folders = sum(clip.kind != "video" for clip in clips)
    pictures = []
    for clip, own in zip(clips, labels, strict=True):
        for position, boxes in enumerate(own.by_frame(len(clip))):
            name = clip.frames[position].file
            if name is None:
                name = f"{frame_token(clip.slug, position)}.jpg"
            elif folders > 1:  # they may all have a 000001.jpg
                name = f"{clip.source.lstrip('/')}/{name}"
            picture = replace(describe(clip, position, boxes, name), origin="model")
            if review := ledger.reviews.get(FrameKey(clip.number, position)):
                picture = replace(picture, origin="human", annotator=review.answer.annotator)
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
