"""Running the learner on a session, and storing what it finds."""

from functools import partial
from pathlib import Path

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.decisions.effects import amend_labels
from isa_core.detection.cache import FeatureCache
from isa_core.detection.scan import scan
from isa_core.devices import choose_device, describe, memory_of
from isa_core.media.clip import FrameKey
from isa_core.media.motion import find_cuts
from isa_core.networks.loading import load_network
from isa_core.progress import Progress
from isa_core.rounds.following import Follower
from isa_core.rounds.hints import imported_with_hints, lessons_with_hints
from isa_core.rounds.labelling import Labeller
from isa_core.rounds.learning import Learner
from isa_core.rounds.ledger import Ledger
from isa_core.rounds.models import Shelf, prefix
from isa_core.settings import Settings
from isa_core.store.workspace import Workspace

_SMALLEST_SIDE = 1.0


def relabel(workspace: Workspace, ledger: Ledger, progress: Progress) -> None:
    """Learns from the reviews. Until there are any, from imported proposals or by itself."""
    shelf, labeller = prepare(workspace, progress)
    settings, clips = shelf.settings, shelf.clips
    model, scorer, trials = shelf.start(ledger.revision, goes_on=bool(ledger.reviews))
    learner = Learner(labeller, model, scorer, settings, progress)
    if ledger.reviews:
        with workspace.reading() as tables:
            last = [
                amend_labels(tables.labels(c.number), c.number, ledger.decisions) for c in clips
            ]
        taught = _taught(ledger, settings, bool(model.knows.any()))
        outcome = learner.learn_from(lessons_with_hints(ledger), last, trials, taught)
    elif labeller.suggested:
        outcome = learner.learn_from_suggestions()
    else:
        outcome = learner.self_train()

    name, labels = shelf.put(model, outcome, ledger.revision), _tidy(outcome.labels)
    with workspace.reading() as tables:
        new = [c for c in clips if not c.tracked and tables.gists(c.number) is None]
    gists = {clip.number: shelf.cache.gists(clip) for clip in new}
    message = (
        f"Labelled {sum(map(len, clips))} frames with {sum(map(len, labels))} boxes, "
        f"from {len(ledger.reviews)} reviewed frame(s)."
    )
    with workspace.writing() as tables:
        tables.replace_labels(labels, ledger.revision, name)
        tables.replace_cuts(labeller.cuts)
        tables.replace_gists(gists)
        tables.log(message)
    shelf.clear(but=name)
    progress.say(message)


def prepare(workspace: Workspace, progress: Progress) -> tuple[Shelf, Labeller]:
    """Scans whatever the cache lacks."""
    settings = workspace.settings()
    device = choose_device(settings.device)
    progress.computes_on(describe(device), partial(memory_of, device))
    cache = FeatureCache(workspace.cache, settings.model, settings.max_side)
    with workspace.reading() as tables:
        classes, name, imported = tables.classes(), tables.model(), tables.answers(proposals=True)
    last = workspace.models / name if name and name.startswith(prefix(cache, settings)) else None
    clips, load = workspace.clips, partial(load_network, settings.model, device, progress)
    scan(
        clips,
        cache,
        load,
        settings.max_side,
        [*filter(None, [last]), Path(settings.model)],
        progress,
    )
    follower = None
    if settings.tracker == "sam2":
        follower = Follower(settings.tracker_model, workspace.cache / "sam2", device, progress)
    return (
        Shelf(
            workspace.models, last, clips, classes.spellings(), cache, settings, device, progress
        ),
        Labeller(
            clips,
            [find_cuts(cache.changes(clip)) if clip.tracked else [] for clip in clips],
            cache,
            imported_with_hints({key: history[-1] for key, history in imported.items()}),
            follower,
            settings.assistant,
            progress,
        ),
    )


def _taught(ledger: Ledger, settings: Settings, has_model: bool) -> list[FrameKey]:
    """The reviewed frames to train on. A new model needs them all."""
    if settings.train_on == "newest" and has_model:
        for round_ in reversed(ledger.rounds):
            if keys := [key for key in ledger.reviews if key in round_.frames]:
                return keys
    return list(ledger.reviews)


def _tidy(labels: list[Boxes]) -> list[Boxes]:
    """Rounds the corners, and numbers the tracks from 1 across the session as they appear."""
    tidied, numbered = [], 0
    for boxes in labels:
        boxes = boxes[np.argsort(boxes.frame, kind="stable")]
        boxes = boxes[(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1) >= _SMALLEST_SIDE]
        if (boxes.track != NO_TRACK).any():
            _, firsts, tracks = np.unique(boxes.track, return_index=True, return_inverse=True)
            boxes = boxes.but(track=numbered + 1 + firsts.argsort().argsort()[tracks])
            numbered += len(firsts)
        tidied.append(boxes.but(xyxy=boxes.xyxy.round(2)))
    return tidied
