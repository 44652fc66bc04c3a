"""Core-set selection of untracked images, so that each is similar to a reviewed one."""

import numpy as np

from exchange.boxes import Array
from isa_core.sampling import apportion, centred
from isa_core.selection.params import DEFAULTS, AdaptiveParams


def most_diverse(
    embeddings: Array,
    taken: Array,
    errors: Array,
    count: int,
    rng: np.random.Generator,
    params: AdaptiveParams = DEFAULTS.adaptive,
) -> list[int]:
    """`count` images that are not `taken`, given the `errors` expected in each.

    Greedy k-means++: of a few images far from all taken ones, pick that which brings the others
    nearest. An outlier brings none nearer, and a duplicate of a taken image is never far.
    """
    embeddings = embeddings.astype(np.float32) - embeddings.mean(axis=0, dtype=np.float32)
    embeddings /= np.linalg.norm(embeddings, axis=1, keepdims=True).clip(1e-6)
    free, known = np.flatnonzero(~taken), embeddings[taken]
    known = known[centred(min(len(known), params.max_compared), len(known))]
    weights = errors + errors.mean() + 1e-6
    parts = np.array_split(free, max(1, min(count, -(-len(free) // params.image_block))))
    chosen: list[int] = []
    for part, share in zip(parts, apportion(count, list(map(len, parts))), strict=True):
        block, weight, picks = embeddings[part], weights[part], list[int]()
        distance = 1 - (block @ known.T).max(axis=1, initial=-1)
        for _ in range(share):
            odds = weight * distance.clip(1e-9)
            odds[picks] = 0
            trials = rng.choice(len(block), params.image_candidates, p=odds / odds.sum())
            after = np.minimum(distance, 1 - block[trials] @ block.T)
            best = (after @ weight).argmin()
            picks.append(int(trials[best]))
            distance = after[best]
        chosen += part[picks].tolist()
    return chosen
