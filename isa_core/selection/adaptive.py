"""The default strategy: small rounds that grow, with frames where the labels are uncertain."""

import heapq
import math
from collections.abc import Iterator
from itertools import islice, pairwise

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey, shots
from isa_core.sampling import apportion, end_to_end, thin
from isa_core.selection.base import CUT, SPREAD, VARIETY, Choice, SelectionContext
from isa_core.selection.diversity import most_diverse
from isa_core.selection.params import AdaptiveParams
from isa_core.selection.stopping import smallest_round


def choose(context: SelectionContext) -> Choice:
    free = sum(context.lengths) - len(context.asked | context.reviewed)
    left = min(free, context.budget_left)
    if left <= 0:
        return {}
    size = min(left, _round_size(context, left), context.batch or left)
    if context.worth is not None:
        size = min(size, max(context.worth, smallest_round(len(context.reviewed), context.params)))
    if not context.asked and not context.reviewed:
        return _first_round(context, size)
    if audit := context.audit_round(size):
        return audit
    unseen = _unseen_clips(context, size)
    random = round(context.params.adaptive.random_share * (size - len(unseen)))
    chosen = unseen | context.draw(random)
    return chosen | _most_uncertain(context, chosen, size - len(chosen))


def _round_size(context: SelectionContext, left: int) -> int:
    """Rounds grow by one factor, which makes the last of them end on the budget."""
    params, asked, third = context.params.adaptive, len(context.asked), max(1, context.budget // 3)
    wanted = params.first_per_shot * sum(len(cuts) + 1 for cuts in context.cuts)
    first = min(max(wanted, math.isqrt(sum(context.lengths)) // 4), params.max_first, third)
    if not asked:
        return first
    factor = (asked + left) / asked
    rounds = max(1, round(math.log(factor, params.growth)))
    smallest = min(context.params.min_round, third)
    size = max(smallest, first - asked, round(asked * factor ** (1 / rounds)) - asked)
    if not any(clip.tracked for clip in context.clips):
        size = min(size, max(params.image_round, round(params.image_growth * asked)))
    return left if left - size < smallest else size


def _first_round(context: SelectionContext, size: int) -> Choice:
    """Evenly over each shot, with its first and last frame. Untracked images by diversity."""
    choice: Choice = {}
    for clip, count in enumerate(apportion(size, context.lengths)):
        if not context.clips[clip].tracked:
            errors = np.zeros(context.lengths[clip])
            choice |= _diverse_images(context, clip, errors.astype(bool), errors, count)
            continue
        cuts = context.cuts[clip]
        parts = shots(context.lengths[clip], cuts)
        for shot, share in zip(parts, apportion(count, list(map(len, parts))), strict=True):
            for at in (shot[place] for place in end_to_end(share, len(shot))):
                choice[FrameKey(clip, at)] = CUT if at in cuts or at + 1 in cuts else SPREAD
    return choice


def _unseen_clips(context: SelectionContext, limit: int) -> Choice:
    middles = [FrameKey(clip.number, len(clip) // 2) for clip in context.unseen]
    return dict.fromkeys(thin(middles, limit), SPREAD)


def _most_uncertain(context: SelectionContext, chosen: Choice, count: int) -> Choice:
    """Clips compete for their share. Untracked images have a share of their own."""
    taken = context.masks({*context.asked, *context.reviewed, *chosen})
    assessed, difficulty = context.uncertainty, []
    for boxes, own in zip(context.labels, assessed, strict=True):
        weights = (
            1
            if context.class_weights is None
            else context.class_weights[boxes.label * ~boxes.ignore]
        )
        difficulty.append(np.bincount(boxes.frame, own.difficulty * weights, len(own.errors)))
    images = [clip.number for clip in context.clips if not clip.tracked]
    free = [int((~taken[clip]).sum()) for clip in images]
    in_clips = sum(int((~mask).sum()) for mask in taken) - sum(free)
    *shares, rest = apportion(count, [*free, in_clips])
    keys = islice(_split_gaps(context, difficulty, taken), rest)
    choice = {key: str(assessed[key.clip].reason[key.position]) for key in keys}
    for clip, share in zip(images, shares, strict=True):
        choice |= _diverse_images(context, clip, taken[clip], difficulty[clip], share)
    return choice


def _diverse_images(
    context: SelectionContext, clip: int, taken: Array, errors: Array, count: int
) -> Choice:
    embeddings = (
        context.embeddings(clip) if count and context.params.adaptive.use_diversity else None
    )
    if embeddings is None:
        return {FrameKey(clip, at): SPREAD for at in thin(np.flatnonzero(~taken).tolist(), count)}
    rng = np.random.default_rng([context.seed, clip, len(context.asked)])
    picks = most_diverse(embeddings, taken, errors, count, rng, context.params.adaptive)
    return {FrameKey(clip, at): VARIETY for at in picks}


def _split_gaps(
    context: SelectionContext, difficulty: list[Array], taken: list[Array]
) -> Iterator[FrameKey]:
    """Free frames of the tracked clips, each the one that saves most errors given those before."""
    params, difficulty = context.params.adaptive, _fill_unlabelled(difficulty, context)
    errors = [own + params.missed_errors for own in difficulty]
    heap: list[tuple[float, FrameKey, int, int, range]] = []

    def push(clip: int, shot: range, start: int, stop: int) -> None:
        if stop - start > 1:
            gain, at = _best_split(errors[clip][shot.start : shot.stop], start, stop, params)
            heapq.heappush(heap, (-gain, FrameKey(clip, shot[at]), start, stop, shot))

    for clip, cuts in zip(context.clips, context.cuts, strict=True):
        for shot in shots(len(clip), cuts) if clip.tracked else ():
            keys = np.flatnonzero(taken[clip.number][shot.start : shot.stop]).tolist()
            for start, stop in pairwise([-1, *keys, len(shot)]):
                push(clip.number, shot, start, stop)
    while heap:
        _, key, start, stop, shot = heapq.heappop(heap)
        yield key
        push(key.clip, shot, start, key.position - shot.start)
        push(key.clip, shot, key.position - shot.start, stop)


def _fill_unlabelled(difficulty: list[Array], context: SelectionContext) -> list[Array]:
    """Footage that has no labels yet is assumed to be as difficult as the rest."""
    if context.labelled is None:
        return difficulty
    known = context.masks(set())
    for clip, frames in context.labelled:
        known[clip][frames.start : frames.stop] = True
    seen = np.concatenate(difficulty)[np.concatenate(known)]
    usual = seen.mean() if len(seen) else 0.0
    return [np.where(mask, own, usual) for mask, own in zip(known, difficulty, strict=True)]


def _best_split(errors: Array, start: int, stop: int, params: AdaptiveParams) -> tuple[float, int]:
    """The errors saved by the best new key frame between two others, and its position.

    `errors` is for each frame of the shot, at a distance of 1 from a key frame. `start` and `stop`
    may be just outside the shot, where there is no key frame.
    """

    def growth(before: Array, after: Array) -> Array:
        return (1 / (1 / before + 1 / after + 0.5 / len(errors))) ** params.distance_power

    frames = np.arange(start + 1, stop)
    before = frames - start if start >= 0 else np.full(len(frames), np.inf)
    after = stop - frames if stop < len(errors) else np.full(len(frames), np.inf)
    candidates = np.unique(np.linspace(start + 1, stop - 1, params.gap_candidates).round())
    apart = (frames - candidates[:, None]).astype(float)
    new = growth(np.where(apart > 0, apart, before), np.where(apart < 0, -apart, after))
    # The key frame's own errors are not saved: they cost edits all the same.
    gains = ((growth(before, after) - new) * (apart != 0)) @ errors[frames]
    return float(gains.max()), int(candidates[gains.argmax()])
