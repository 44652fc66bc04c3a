"""Placing key frames in the gaps between those that exist, where each saves the most."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np

from exchange.boxes import Array

_PLACES_TRIED = 48
_FADING = 0.7
"""The errors on a frame grow as this power of its distance from a key frame."""


def best_places(errors: Sequence[Array], taken: Sequence[Array]) -> Iterator[tuple[int, int]]:
    """Yields a shot and a frame in it, each the best given those before, until none is free.

    For each shot: the errors expected on each frame at a distance of 1, and which are taken.
    """
    heap: list[tuple[float, int, int, int, int]] = []

    def offer(shot: int, start: int, stop: int) -> None:
        if stop - start > 1:
            gain, place = _best_place(errors[shot], start, stop)
            heapq.heappush(heap, (-gain, shot, place, start, stop))

    for shot, marked in enumerate(taken):
        for start, stop in pairwise([-1, *np.flatnonzero(marked).tolist(), len(marked)]):
            offer(shot, start, stop)
    while heap:
        _, shot, place, start, stop = heapq.heappop(heap)
        yield shot, place
        offer(shot, start, place)
        offer(shot, place, stop)


def _best_place(errors: Array, start: int, stop: int) -> tuple[float, int]:
    """Between two key frames, either of which may be just outside the shot and so of no help."""
    frames = np.arange(start + 1, stop)
    before = frames - start if start >= 0 else np.full(len(frames), np.inf)
    after = stop - frames if stop < len(errors) else np.full(len(frames), np.inf)
    places = np.unique(np.linspace(start + 1, stop - 1, _PLACES_TRIED).round())
    apart = (frames - places[:, None]).astype(float)
    old = _reach(before, after, len(errors))
    new = _reach(
        np.where(apart > 0, apart, before), np.where(apart < 0, -apart, after), len(errors)
    )
    gains = ((old - new) * (apart != 0)) @ errors[frames]  # its own errors cost edits all the same
    return float(gains.max()), int(places[gains.argmax()])


def _reach(before: Array, after: Array, length: int) -> Array:
    return (1 / (1 / before + 1 / after + 0.5 / length)) ** _FADING
