"""Opening a round, and writing its request."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import count, groupby, islice

from exchange.boxes import Array, Boxes
from exchange.document import Document
from exchange.request import Request
from exchange.words import counted
from isa_core.media.clip import FrameKey
from isa_core.progress import Progress
from isa_core.selection.base import REASONS, Choice
from isa_core.settings import BATCH_STRATEGIES
from isa_core.store.labels import describe, model_labels
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace


def open_round(
    workspace: Workspace, choice: Choice, detections: Mapping[FrameKey, Boxes], additions: int
) -> None:
    """Stores the engine's own copy of the proposals. The folder is made from that copy.

    The proposals are the stored labels, or the single-frame `detections` where given. The first
    round of a batch strategy has none. `additions` is the session's count at the time of `choice`.
    """
    keys, settings = sorted(choice), workspace.settings()
    with workspace.writing() as tables:
        state = SessionState.read(tables)
        from_scratch = settings.strategy in BATCH_STRATEGIES and not state.annotation_version
        labels, proposals = model_labels(tables, state), {}
        unused = count(1 + max(int(boxes.track.max(initial=0)) for boxes in labels))
        for key in keys:
            boxes = labels[key.clip].on_frames([key.position])[key.position]
            if key in detections:
                boxes = detections[key]
                if workspace.clips[key.clip].tracked:
                    boxes = boxes.but(track=list(islice(unused, len(boxes))))
            proposals[key] = Boxes.of() if from_scratch else boxes
        before = [name for round_ in state.rounds for name in round_.frames.values()]
        tables.add_round(proposals, share_out(keys, settings.annotators, before), choice, additions)


def share_out(
    keys: Sequence[FrameKey], annotators: Sequence[str], before: list[str | None]
) -> dict[FrameKey, str]:
    """A contiguous, equal part for each. The remainder goes to those who have had fewest."""
    by_load = sorted(annotators, key=before.count)
    turns = [by_load[turn % len(by_load)] for turn in range(len(keys))] if annotators else []
    return dict(zip(keys, sorted(turns, key=annotators.index), strict=False))


def publish(workspace: Workspace, state: SessionState, progress: Progress) -> None:
    """Writes the open round's folder, or whatever has gone missing from it."""
    round_ = state.open_round
    if round_ is None:
        return
    keys = {f"{workspace.token(key)}.jpg": key for key in round_.frames}
    classes, shares = workspace.classes().names, dict[str | None, Document]()
    for name, key in keys.items():
        share = shares.setdefault(round_.frames[key], Document(classes, [], workspace.id))
        clip = workspace.clips[key.clip]
        image = describe(clip, key.position, state.proposals[key], name)
        share.pictures.append(replace(image, reason=REASONS[round_.reasons[key]]))

    def decode(names: set[str]) -> Iterator[tuple[str, Array]]:
        for clip, group in groupby(sorted(keys[name] for name in names), lambda key: key.clip):
            for position, image in workspace.clips[clip].read([key.position for key in group]):
                yield f"{workspace.token(FrameKey(clip, position))}.jpg", image

    def read_images(names: set[str]) -> Iterable[tuple[str, Array]]:
        return progress.track(decode(names), "Writing the request", len(names)) if names else ()

    def record_sent(digests: Iterable[str]) -> None:
        with workspace.writing() as tables:
            tables.add_sent(digests)

    with workspace.reading() as tables:
        sent = tables.sent()
    folder, editor = workspace.folder(round_.number), workspace.settings().editor
    request = Request(folder, shares, editor, read_images, sent, record_sent)
    if round_.published:
        # Someone may be moving the folder right now, or have closed it, which the scan reports.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if request.write():
                progress.say(f"Wrote the missing or outdated files in {folder.path}.")
        return
    request.write()
    message = f"Round {round_.number} asks for {counted(len(keys), 'frame')}."
    with workspace.writing() as tables:
        tables.mark_round(round_.number, "published")
        tables.log(message)
    progress.say(message)
