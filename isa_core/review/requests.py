"""Opening a round, and writing its request."""

import contextlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np

from exchange.boxes import Array, Boxes
from exchange.document import Document
from exchange.errors import IsaError
from exchange.files import digest
from exchange.request import Request
from exchange.words import counted, listed
from isa_core.matching import match, unmatched_rows
from isa_core.media.clip import FrameKey, missing
from isa_core.progress import Progress
from isa_core.selection.base import NEW_CLASS, REASONS, REQUESTED, Choice
from isa_core.settings import BATCH_STRATEGIES
from isa_core.store.edits import MOVED_BOX_IOU
from isa_core.store.labels import clip_labels, describe, store_ids, unused_ids
from isa_core.store.records import FrameRequest, Round
from isa_core.store.state import SessionState
from isa_core.store.tables import Tables
from isa_core.store.workspace import Workspace
from isa_core.zones import hatched, in_zones


def open_round(
    workspace: Workspace, choice: Choice, detections: Mapping[FrameKey, Boxes], additions: int
) -> None:
    """Stores the engine's own copy of the proposals. The folder is made from that copy.

    The proposals are the stored labels, or the single-frame `detections` where given. The first
    round of a batch strategy has none. `additions` is the session's count at the time of `choice`.
    """
    settings = workspace.settings()
    with workspace.writing() as tables:
        state = SessionState.read(tables)
        proposals = _proposals(sorted(choice), detections, tables, state)
        if settings.strategy in BATCH_STRATEGIES and not state.has_answers:
            proposals = dict.fromkeys(proposals, Boxes.of())
        before = [one.annotator for round_ in state.rounds for one in round_.requests.values()]
        annotators = share_out(sorted(choice), settings.annotators, before)
        _request(tables, state, tables.add_round(additions), proposals, choice, annotators)


def add_to_open_round(workspace: Workspace, tables: Tables, key: FrameKey) -> str | None:
    """For a frame that someone has asked for. Returns why it has to wait for the next, if so."""
    state = SessionState.read(tables)
    if not (round_ := state.open_round):
        return "No round is open"
    if key in state.history.by_round[round_.number]:
        return f"Round {round_.number} has had it already"
    names = _open_shares(workspace, round_, tables.sent())
    if not names:
        return f"Round {round_.number} is submitted, or its request.json is being edited"
    waiting = [round_.requests[key].annotator for key in round_.waiting]
    annotator, proposals = min(names, key=waiting.count), _proposals([key], {}, tables, state)
    _request(tables, state, round_.number, proposals, {key: REQUESTED}, {key: annotator})
    return None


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
    folder, classes = workspace.folder(round_.number), workspace.classes()
    keys, shares, places = dict[str, FrameKey](), dict[str | None, Document](), classes.places()
    for key, one in round_.requests.items():
        name, clip = f"{workspace.token(key)}.jpg", workspace.stored_clips[key.clip]
        clip = replace(clip, zones=state.history.amendments.zones.get(key.clip, ()))
        if key.clip in state.missing and not (folder.share(one.annotator).path / name).exists():
            continue
        share = shares.setdefault(one.annotator, Document(classes.current(), [], workspace.id))
        image = describe(clip, key.position, one.boxes.but(label=places[one.boxes.label]), name)
        share.pictures.append(replace(image, reason=_reason(one, state, classes.names)))
        keys[name] = key

    def decode(names: set[str]) -> Iterator[tuple[str, Array]]:
        for number, group in groupby(sorted(keys[name] for name in names), lambda key: key.clip):
            clip, zones = (
                workspace.stored_clips[number],
                state.history.amendments.zones.get(number, ()),
            )
            for position, image in clip.read([key.position for key in group]):
                yield f"{clip.token(position)}.jpg", hatched(image, zones)

    def read_images(names: set[str]) -> Iterable[tuple[str, Array]]:
        return progress.track(decode(names), "Writing the request", len(names)) if names else ()

    def record_sent(digests: Iterable[str]) -> None:
        with workspace.writing() as tables:
            tables.add_sent(digests)

    with workspace.reading() as tables:
        sent = tables.sent()
    briefing = workspace.settings().editor, state.history.amendments.guide
    request = Request(folder, shares, *briefing, read_images, sent, record_sent)
    if round_.published:
        # Someone may be moving the folder right now, or have closed it, which the scan reports.
        with contextlib.suppress(FileNotFoundError, PermissionError):
            if shares and request.write():
                progress.say(f"Wrote the missing or outdated files in {folder.path}.")
        return
    if not shares:
        raise missing(workspace.stored_clips[round_.waiting[0].clip].path)
    request.write()
    message = f"Round {round_.number} asks for {counted(len(keys), 'frame')}."
    with workspace.writing() as tables:
        tables.mark_round(round_.number, "published")
        tables.log(message)
    progress.say(message)


def update_request(workspace: Workspace) -> None:
    """After a decision, the open round's untouched files follow it at once. Any fault is left to
    the engine, which writes them too."""
    state = workspace.state()
    if state.open_round and state.open_round.published:
        with contextlib.suppress(IsaError, OSError):
            publish(workspace, state, Progress())


def _proposals(
    keys: Sequence[FrameKey],
    detections: Mapping[FrameKey, Boxes],
    tables: Tables,
    state: SessionState,
) -> dict[FrameKey, Boxes]:
    """A reviewed frame has people's boxes, and the model's for whatever they did not look for."""
    labels, proposals = clip_labels(state.clips, tables, state), {}
    highest = tables.labels.highest_id()
    if provisional := [n for n, boxes in enumerate(labels) if boxes.track.max(initial=0) > highest]:
        store_ids(tables, provisional)
    unused = unused_ids(tables, labels)
    for key in keys:
        boxes, review = (
            labels[key.clip].on_frames([key.position])[key.position],
            state.reviews.get(key),
        )
        if key in detections:
            found = state.history.amendments.visible(detections[key], key.clip)
            if review:
                classes = list(review.unreviewed_classes)
                is_new = np.isin(found.label, classes) | in_zones(
                    found.xyxy, review.unreviewed_zones
                )
                found = found[is_new]
                found = found[unmatched_rows(len(found), match(found, boxes, MOVED_BOX_IOU)[0])]
            if state.clips[key.clip].tracked:
                found = found.but(track=list(islice(unused, len(found))))
            boxes = Boxes.concat([boxes, found]) if review else found
        proposals[key] = boxes
    return proposals


def _request(
    tables: Tables,
    state: SessionState,
    round_: int,
    proposals: Mapping[FrameKey, Boxes],
    reasons: Choice,
    annotators: Mapping[FrameKey, str | None],
) -> None:
    asks, newest = state.requested_frames(), tables.newest_answer()
    for key, boxes in proposals.items():
        why = reasons[key], newest, key in state.reviews, asks.get(key)
        scope = state.history.amendments.scope(key.clip)
        tables.add_request(FrameRequest(0, key, round_, annotators.get(key), *why, scope, boxes))


def _open_shares(workspace: Workspace, round_: Round, sent: set[str]) -> list[str | None]:
    """The folders that can take another frame. In one that is submitted, it would be accepted
    unseen, and a request.json with edits is never written over."""

    def is_open(annotator: str | None) -> bool:
        folder = workspace.folder(round_.number).share(annotator)
        with contextlib.suppress(FileNotFoundError):
            return not folder.markers() and digest(folder.request.read_bytes()) in sent
        return not folder.markers()

    if round_.handed_in or not is_open(None):
        return []
    return [*filter(is_open, round_.annotators)] if round_.annotators else [None]


def _reason(request: FrameRequest, state: SessionState, names: Sequence[str]) -> str:
    if request.reason != NEW_CLASS or not (review := state.reviews.get(request.key)):
        return REASONS[request.reason]
    earlier = (
        a.scope or (a.shown and a.shown.scope)
        for a in review.history
        if a.number <= request.after_answer
    )
    known = {label for scope in earlier if scope for label in scope.classes}
    new = state.history.amendments.unreviewed_classes(known) & request.scope.classes
    return REASONS[NEW_CLASS] + (
        f" Look for: {listed([names[c] for c in sorted(new)])}." if known and new else ""
    )
