"""Sessions with chosen proposals and no model, for tests of the exchange that need no training."""

from pathlib import Path

import numpy as np

from exchange.boxes import Boxes
from isa_core import Progress, Session
from isa_core.adaptation.scoring import Scorer, Scorers
from isa_core.intake.scanning import Intake
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.media.sources import index_clips
from isa_core.rounds.asking import open_round, publish
from isa_core.rounds.ledger import Ledger
from isa_core.settings import make_settings
from isa_core.store.records import Labelled, Learnt, Stamp, Stretch
from isa_core.store.workspace import Workspace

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
    """As if a model had learnt everything, and found these in the first clip."""
    with workspace.writing() as tables:
        ledger = Ledger.read(tables)
        taught, reviews = ledger.taught, len(ledger.reviews)
        one = Scorer.untested([[]], None, 0.85)
        learnt = Learnt(ledger.revision, taught, 0, reviews, None)
        tables.labels.replace_learnt(learnt, Scorers(one, one).as_bytes())
        for clip in workspace.clips:
            own = Boxes.of() if clip.number else boxes[np.argsort(boxes.frame, kind="stable")]
            stretch = Stretch(clip.number, range(len(clip)))
            tables.labels.put(stretch, Stamp(taught, reviews, ""), Labelled(own))


def clips_of(lengths, size=(640, 480)):
    return [
        Clip(n, f"{n}.mp4", f"c{n}", Path(f"{n}.mp4"), "video", (Frame(*size),) * length)
        for n, length in enumerate(lengths)
    ]


def ledger_of(session):
    with Workspace(session.path).reading() as tables:
        return Ledger.read(tables)


def republish(session):
    publish(Workspace(session.path), ledger_of(session), Progress())


def scan(session):
    """A step without the training."""
    Intake(Workspace(session.path), Progress()).scan()
    return session.status()


def reviewed(session):
    """In the form of `PROPOSALS`, to a hundredth of a pixel."""
    labels = session.labels()
    return {
        p.frame_index: shapes(p, labels.classes) for p in labels.pictures if p.origin == "human"
    }


def shapes(picture, classes):
    rows = zip(picture.boxes.label, np.round(picture.boxes.xyxy, 2).tolist(), strict=True)
    return sorted((classes[label], *corners) for label, corners in rows)


def named(frames):
    return {f"tank_f{frame:06d}.jpg": boxes for frame, boxes in frames.items()}
