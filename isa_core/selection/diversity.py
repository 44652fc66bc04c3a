"""Choosing unrelated images so that every other one is like some reviewed one."""

import numpy as np

from exchange.boxes import Array
from isa_core.sampling import apportion, centred

_STRETCH = 1000
"""Images that compete with each other. It keeps the time linear in the folder's size."""
_MOST_COMPARED = 2000
_TRIES = 12


def most_diverse(
    embeddings: Array, taken: Array, doubts: Array, count: int, rng: np.random.Generator
) -> list[int]:
    """`count` places that are not `taken`. `doubts` is the errors expected in each image."""
    embeddings = embeddings.astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-6)
    free, known = np.flatnonzero(~taken), embeddings[taken]
    known = known[centred(min(len(known), _MOST_COMPARED), len(known))]
    weights = doubts + doubts.mean() + 1e-6
    parts = np.array_split(free, max(1, min(count, -(-len(free) // _STRETCH))))
    chosen: list[int] = []
    for part, share in zip(parts, apportion(count, list(map(len, parts))), strict=True):
        apart = 1 - (embeddings[part] @ known.T).max(axis=1, initial=-1)
        chosen += part[_cover(embeddings[part], apart, weights[part], share, rng)].tolist()
    return chosen


def _cover(
    embeddings: Array, apart: Array, weights: Array, count: int, rng: np.random.Generator
) -> list[int]:
    """Greedy k-means++: of a few images that are far from all taken ones, the one that brings
    the most others near. An oddity brings none, and a twin of a taken image is never far."""
    chosen: list[int] = []
    for _ in range(count):
        odds = weights * apart.clip(1e-9)
        odds[chosen] = 0
        tries = rng.choice(len(embeddings), _TRIES, p=odds / odds.sum())
        after = np.minimum(apart, 1 - embeddings[tries] @ embeddings.T)
        best = (after @ weights).argmin()
        chosen.append(int(tries[best]))
        apart = after[best]
    return chosen
