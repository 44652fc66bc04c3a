"""Running the learner on a session, and storing what it finds."""

from functools import partial

import numpy as np

from exchange.boxes import NO_TRACK, Boxes
from isa_core.adaptation.head import load_head, save_head
from isa_core.decisions.effects import amend_labels
from isa_core.detection.cache import FeatureCache
from isa_core.detection.detector import Detector
from isa_core.detection.scan import scan
from isa_core.detection.vocabulary import best_names, counterparts
from isa_core.devices import choose_device, describe, memory_of
from isa_core.media.motion import find_cuts
from isa_core.progress import Progress
from isa_core.rounds.hints import imported_with_hints, lessons_with_hints
from isa_core.rounds.learning import Learner, Outcome
from isa_core.rounds.ledger import Ledger
from isa_core.settings import Settings
from isa_core.store.workspace import Workspace

_SMALLEST_SIDE = 1.0


def load_detector(settings: Settings, progress: Progress) -> Detector:
    # Importing transformers takes seconds, and rounds after the scan do without it.
    from isa_core.detection.checkpoint import locate

    device, folder = choose_device(settings.device), locate(settings.model, progress)
    from isa_core.detection.pretrained import PretrainedDetector

    return PretrainedDetector(folder, settings.model, device)


def relabel(workspace: Workspace, ledger: Ledger, progress: Progress) -> None:
    """Learns from the reviews. Until there are any, from imported proposals or by itself."""
    settings, clips = workspace.settings(), workspace.clips
    device = choose_device(settings.device)
    progress.computes_on(describe(device), partial(memory_of, device))
    cache = FeatureCache(workspace.cache, settings.model, settings.max_side)
    scan(clips, cache, lambda: load_detector(settings, progress), settings.max_side, progress)
    with workspace.reading() as tables:
        classes, last, imported = tables.classes(), tables.head(), tables.answers(proposals=True)
        earlier = [amend_labels(tables.labels(c.number), c.number, ledger.decisions) for c in clips]
    detector_labels = cache.labels()
    known = counterparts(best_names(classes.spellings(), detector_labels), detector_labels)
    suggested = imported_with_hints({key: history[-1] for key, history in imported.items()})
    cuts = [find_cuts(cache.changes(clip)) if clip.tracked else [] for clip in clips]
    learner = Learner(clips, cuts, cache, known, suggested, settings, device, progress)
    if ledger.reviews:
        # A head is of use only on the features that it was trained on.
        head = load_head(workspace.models / last) if last and cache.key in last else None
        before = Outcome(head and head.grown(len(known)), earlier)
        outcome = learner.learn_from(lessons_with_hints(ledger), before)
    elif suggested:
        outcome = learner.learn_from_suggestions()
    else:
        outcome = learner.self_train()

    name = None
    if outcome.head:
        name = f"head-{cache.key}-{ledger.revision:06d}.safetensors"
        save_head(outcome.head, workspace.models / name)
    labels = _tidy(outcome.labels)
    message = (
        f"Labelled {sum(map(len, clips))} frames with {sum(map(len, labels))} boxes, "
        f"from {len(ledger.reviews)} reviewed frame(s)."
    )
    with workspace.writing() as tables:
        tables.replace_labels(labels, ledger.revision, name)
        tables.replace_cuts(cuts)
        tables.log(message)
    for old in workspace.models.glob("head-*.safetensors"):
        if old.name != name:
            old.unlink()
    progress.say(message)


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
