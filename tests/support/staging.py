"""Sessions with chosen proposals and no model, for tests of the exchange that need no training."""

from pathlib import Path

import numpy as np

from exchange.boxes import Boxes
from isa_core import Progress, Session
from isa_core.media.clip import Chunk, Clip, Frame, FrameKey
from isa_core.media.sources import index_clips
from isa_core.review.inbox import Inbox
from isa_core.review.requests import open_round, publish
from isa_core.settings import make_settings
from isa_core.store.records import ChunkLabels, ChunkVersion, TrainingRecord
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace
from isa_core.training.ensemble import Ensemble, Ensembles

SIZE = (512, 320)
FISH, TURTLE = ("fish", 40, 60, 100, 90), ("turtle", 300, 200, 380, 260)
EVEN = {"strategy": "even", "budget": "15%"}
PROPOSALS = {0: [FISH, TURTLE], 30: [FISH, TURTLE], 59: [TURTLE]}


def stage(path, sources, proposals=PROPOSALS, classes=("fish", "turtle"), **settings):
    """`proposals` is {frame: [(class, x1, y1, x2, y2), ...]} in the first clip. With none, no
    round is opened."""
    clips = index_clips(sources if isinstance(sources, list) else [sources], None, Progress())
    workspace = Workspace.create(path, classes, clips, make_settings(EVEN | settings))
    if proposals:
        labels = Boxes.concat(
            Boxes.of([box], classes.index(name), 0.9, {0: 10, 1: 7, 2: 4}.get(row, 10 + row), frame)
            for frame, shapes in proposals.items()
            for row, (name, *box) in enumerate(shapes)
        )
        set_labels(workspace, labels)
        open_round(workspace, {FrameKey(0, frame): "spread" for frame in proposals}, {}, 0)
        republish(Session(path))
    return Session(path)


def set_labels(workspace, boxes):
    with workspace.writing() as tables:
        put_labels(tables, boxes)


def put_labels(tables, boxes):
    """As if a model had learnt everything, and found these in the first clip."""
    state = SessionState.read(tables)
    annotation_version, reviews = state.annotation_version, len(state.reviews)
    one = Ensemble.uncalibrated([[]], None, 0.85)
    trained = TrainingRecord(state.revision, annotation_version, 0, reviews, None)
    tables.labels.replace_training(trained, Ensembles(one, one).as_bytes())
    for clip in filter(len, state.clips):
        own = Boxes.of() if clip.number else boxes[np.argsort(boxes.frame, kind="stable")]
        chunk = Chunk(clip.number, range(len(clip)))
        tables.labels.put(chunk, ChunkVersion(annotation_version, reviews, ""), ChunkLabels(own))


def clips_of(lengths, size=(640, 480)):
    return [
        Clip(n, f"{n}.mp4", f"c{n}", Path(f"{n}.mp4"), "video", (Frame(*size),) * length)
        for n, length in enumerate(lengths)
    ]


def state_of(session):
    with Workspace(session.path).reading() as tables:
        return SessionState.read(tables)


def republish(session):
    publish(Workspace(session.path), state_of(session), Progress())


def scan(session):
    """A step without the training."""
    Inbox(Workspace(session.path), Progress()).scan()
    return session.status()


def reviewed(session):
    """In the form of `PROPOSALS`, to a hundredth of a pixel."""
    labels = session.labels()
    return {
        p.frame_index: shapes(p, labels.classes) for p in labels.pictures if p.origin == "human"
    }


def shapes(image, classes):
    rows = zip(image.boxes.label, np.round(image.boxes.xyxy, 2).tolist(), strict=True)
    return sorted((classes[label], *corners) for label, corners in rows)


def named(frames):
    return {f"tank_f{frame:06d}.jpg": boxes for frame, boxes in frames.items()}
