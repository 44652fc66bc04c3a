"""A staged session with tracks on every frame, for tests of changes that need no model."""

import json

import numpy as np

from exchange.boxes import Boxes
from isa_core.media.clip import FrameKey
from isa_core.review.requests import open_round
from isa_core.selection.base import NEW_CLASS, REQUESTED
from isa_core.store.labels import keeping_ids
from isa_core.store.workspace import Workspace
from tests.support.helpers import folder_of, request_of, save
from tests.support.staging import put_labels, republish, scan, state_of

UPPER, LOWER, TURTLE = 40, 120, 220
"""The top edge of each of its three objects."""


def swimming(top, number, frames=range(60), label=0, shift=0.0):
    corners = [[20.25 + 5 * at + shift, top, 70.5 + 5 * at + shift, top + 30.75] for at in frames]
    return Boxes.of(corners, label, 0.9, number, list(frames))


def three(shift=0.0, numbers=(1, 2, 3)):
    parts = zip((UPPER, LOWER, TURTLE), numbers, (0, 0, 1), strict=True)
    return Boxes.concat(swimming(top, n, label=label, shift=shift) for top, n, label in parts)


def relabel(session, *parts):
    """As if the engine had trained and labelled again."""
    workspace = Workspace(session.path)
    with workspace.writing() as tables, keeping_ids(tables):
        put_labels(tables, Boxes.concat(parts))


def ask(session, *frames):
    """Opens a round, as the engine would."""
    state, choice = state_of(session), {FrameKey(0, at): "spread" for at in frames}
    for key in choice.keys() & state.reviews.keys():
        choice[key] = NEW_CLASS if key in state.incomplete else REQUESTED
        if key not in state.incomplete:
            session.decide.ask(key.position)
    open_round(Workspace(session.path), choice, {}, 0)
    republish(session)


def answer(session, edit=lambda frame, box: None, name="answer.json"):
    """Returns the open round's request, after `edit` has changed or cleared each box."""
    request = edited(request_of(session), edit)
    save(folder_of(session) / "done" / name, request | {"info": {"saved": True}})
    return scan(session)


def edited(coco, edit):
    frames = {image["id"]: image["frame_index"] for image in coco["images"]}
    for box in coco["annotations"]:
        edit(frames[box["image_id"]], box)
    return coco | {"annotations": list(filter(None, coco["annotations"]))}


def edit_file(path, edit):
    return save(path, edited(json.loads(path.read_text()), edit))


def ids(session, top):
    """Of one object, as runs: [(id, first frame, last frame), ...]."""
    runs = []
    for image in session.labels().pictures:
        for track in image.boxes.track[np.abs(image.boxes.xyxy[:, 1] - top) < 20].tolist():
            if not runs or runs[-1][0] != track:
                runs.append([track, image.frame_index, 0])
            runs[-1][2] = image.frame_index
    return list(map(tuple, runs))


def human_frames(session):
    return [image.frame_index for image in session.labels().pictures if image.origin == "human"]
