"""The choices that the Footage page offers for a track."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from isa_core import Session
from isa_core.api import ClipLabels, Footage, Track

_MOST_OFFERED = 30


class Offer(NamedTuple):
    title: str
    message: str
    options: dict[str, Callable[[], object]]


def relabelling(session: Session, footage: Footage, track: int) -> Offer:
    relabel = partial(session.decide.relabel_track, track, seen=footage.version)
    options: dict[str, Callable[[], object]] = {n: partial(relabel, n) for n in footage.classes}
    return Offer("Relabel a track", f"Give every box of track {track} this class:", options)


def merging(session: Session, footage: Footage, view: ClipLabels, track: int) -> Offer:
    """First the tracks that end where it starts, or start where it ends."""
    own, others = _with_its_class(view, track)

    def distance(other: Track) -> float:
        first, second = sorted((own, other), key=lambda one: one.first)
        apart = _apart(view, first.id, first.last, second.id, second.first)
        return abs(second.first - first.last) / 10 + apart

    merge = partial(session.decide.merge_tracks, seen=footage.version)
    nearest = sorted(others, key=lambda t: min(abs(t.first - own.last), abs(own.first - t.last)))
    offered = sorted(nearest[:_MOST_OFFERED], key=distance)
    options: dict[str, Callable[[], object]] = {
        _describe(view, t): partial(merge, [track, t.id]) for t in offered
    }
    return Offer("Merge tracks", f"{_describe(view, own)} is the same object as:", options)


def swapping(session: Session, footage: Footage, view: ClipLabels, track: int, at: int) -> Offer:
    """With one of the others on the frame, the nearest first."""
    here = set(view.boxes.track[view.at(at)].tolist())
    others = [other for other in _with_its_class(view, track)[1] if other.id in here]
    others.sort(key=lambda other: _apart(view, track, at, other.id, at))
    swap = partial(session.decide.swap_tracks, track, frame=view.token(at), seen=footage.version)
    options: dict[str, Callable[[], object]] = {
        _describe(view, t): partial(swap, t.id) for t in others[:_MOST_OFFERED]
    }
    return Offer(
        "Swap tracks", f"From this frame on, exchange the ids of track {track} and:", options
    )


def _with_its_class(view: ClipLabels, track: int) -> tuple[Track, list[Track]]:
    own = next(one for one in view.tracks if one.id == track)
    return own, [one for one in view.tracks if one.label == own.label and one is not own]


def _apart(view: ClipLabels, a: int, a_at: int, b: int, b_at: int) -> float:
    """Between a box of each of two tracks, in sides of the first."""
    first, second = (
        view.boxes.xyxy[view.at(at)][view.boxes.track[view.at(at)] == track][0]
        for track, at in ((a, a_at), (b, b_at))
    )
    return float(np.abs(first - second).mean() / (first[2:] - first[:2]).mean())


def _describe(view: ClipLabels, track: Track) -> str:
    indices = view.clip.indices
    return f"Track {track.id}, frames {indices[track.first]} to {indices[track.last]}"
