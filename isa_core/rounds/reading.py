"""From a returned file to boxes on the session's own frames, under its own classes."""

from collections.abc import Collection
from difflib import get_close_matches

import numpy as np

from exchange import returns
from exchange.boxes import Boxes
from exchange.document import Document, Picture
from exchange.errors import BadFile
from exchange.names import class_key, find_token
from isa_core.media.clip import Frame, FrameKey
from isa_core.rounds.edits import same
from isa_core.store.workspace import Workspace


def read_return(
    content: bytes, workspace: Workspace, asked: Collection[FrameKey]
) -> dict[FrameKey, Boxes]:
    """Every frame that the file lists. Raises `BadFile` if any part of it cannot be used."""
    keys = {workspace.token(key): key for key in asked}
    frames: dict[FrameKey, Boxes] = {}
    for document in returns.parse(content):
        if document.session not in (None, workspace.id):
            raise BadFile("it was made for another session. Hand it in to that one.")
        labels = _our_labels(document, workspace.classes)
        for picture in document.pictures:
            token = find_token(picture.file_name, keys)
            if token is None:
                raise BadFile(
                    f"it lists {picture.file_name!r}, which no round of this session asked for. "
                    "Keep the pictures' names as they were, and export only those pictures."
                )
            key = keys[token]
            boxes = _place(picture, workspace.clips[key.clip].frames[key.position])
            boxes = Boxes.of(boxes.xyxy, labels[boxes.label], ignore=boxes.ignore)
            if key not in frames:
                frames[key] = boxes
            elif not same(frames[key], boxes):
                raise BadFile(
                    f"it lists {token} twice, with different boxes. Keep one version of it."
                )
    if not frames:
        raise BadFile("it lists no pictures. Export it again with the pictures you checked.")
    return frames


def _our_labels(document: Document, classes: list[str]) -> np.ndarray:
    """The session's label for each of the file's. A class that no box uses may be anything."""
    ours = {class_key(name): label for label, name in enumerate(classes)}
    labels = np.array([ours.get(class_key(name), -1) for name in document.classes], np.int64)
    for picture in document.pictures:
        for label in picture.boxes.label[labels[picture.boxes.label] < 0]:
            name = document.classes[label][:100]
            near = get_close_matches(class_key(name), list(ours), 1)
            hint = f" Is it {classes[ours[near[0]]]!r}?" if near else ""
            raise BadFile(
                f"{picture.file_name} has a box of class {name!r}, which this session lacks."
                f"{hint} Change or delete those boxes. The classes are: {', '.join(classes)}."
            )
    return labels


def _place(picture: Picture, frame: Frame) -> Boxes:
    """In the frame's own pixels, whatever size the editor showed it at."""
    size = (picture.width or frame.width, picture.height or frame.height)
    if size == (frame.height, frame.width) != frame[:2]:
        raise BadFile(
            f"it gives {picture.file_name} as {size[0]}x{size[1]}, so the picture was turned. "
            "Correct the boxes on the picture as it was sent."
        )
    scale = np.tile(np.divide(frame[:2], size), 2)
    return picture.boxes.but(xyxy=picture.boxes.xyxy * scale).clipped(frame.width, frame.height)
