"""The default strategy: small rounds that grow, with frames where the labels are in doubt."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey, shots
from isa_core.sampling import apportion, centred, end_to_end
from isa_core.selection.base import CUT, SMALLEST_ROUND, SPREAD, VARIETY, Choice, SelectionContext
from isa_core.selection.diversity import most_diverse
from isa_core.selection.gaps import best_places
from isa_core.selection.uncertainty import Uncertainty, assess

_FIRST_IN_A_SHOT = 4
_MOST_AT_FIRST = 40
"""The first round's proposals are the worst, so it is kept small."""
_GROWTH = 1.6
"""Of the frames asked for so far, by each round."""
_IMAGE_ROUND, _IMAGE_GROWTH = 40, 0.2
"""From this size, rounds of unrelated images grow only by this share: the model gains from
every one of them, where a clip's frames soon repeat themselves."""
_RANDOM_SHARE = 1 / 3
_UNSEEN_ERRORS = 0.01
"""On any frame, for objects that the labels know nothing of."""


def choose(context: SelectionContext) -> Choice:
    free = sum(context.lengths) - len(context.asked | context.reviewed)
    left = min(free, context.left)
    if left <= 0:
        return {}
    size = min(left, _round_size(context, left), context.batch or left)
    if not context.asked and not context.reviewed:
        return _first_round(context, size)
    if proof := context.proof(size):
        return proof
    unseen = _unseen_clips(context, size)
    drawn = context.draw(round(_RANDOM_SHARE * (size - len(unseen))))
    chosen = unseen | drawn
    return chosen | _doubtful(context, chosen, size - len(chosen))


def _round_size(context: SelectionContext, left: int) -> int:
    """Rounds grow by one factor, which makes the last of them end on the budget."""
    asked, third = len(context.asked), max(1, context.budget // 3)
    wanted = _FIRST_IN_A_SHOT * sum(len(cuts) + 1 for cuts in context.cuts)
    first = min(max(wanted, math.isqrt(sum(context.lengths)) // 4), _MOST_AT_FIRST, third)
    if not asked:
        return first
    factor = (asked + left) / asked
    rounds = max(1, round(math.log(factor, _GROWTH)))
    smallest = min(SMALLEST_ROUND, third)
    size = max(smallest, first - asked, round(asked * factor ** (1 / rounds)) - asked)
    if not any(clip.tracked for clip in context.clips):
        size = min(size, max(_IMAGE_ROUND, round(_IMAGE_GROWTH * asked)))
    return left if left - size < smallest else size


def _first_round(context: SelectionContext, size: int) -> Choice:
    """Evenly over each shot, with its first and last frame. Unrelated images, for variety."""
    choice: Choice = {}
    for clip, count in enumerate(apportion(size, context.lengths)):
        if not context.clips[clip].tracked:
            nothing = np.zeros(context.lengths[clip])
            choice |= _images(context, clip, nothing.astype(bool), nothing, count)
            continue
        cuts = context.cuts[clip]
        parts = shots(context.lengths[clip], cuts)
        for shot, share in zip(parts, apportion(count, list(map(len, parts))), strict=True):
            for at in (shot[place] for place in end_to_end(share, len(shot))):
                choice[FrameKey(clip, at)] = CUT if at in cuts or at + 1 in cuts else SPREAD
    return choice


def _unseen_clips(context: SelectionContext, most: int) -> Choice:
    """The middle of each clip that nobody has been asked about."""
    seen = {key.clip for key in context.asked | context.reviewed}
    middles = [FrameKey(c.number, len(c) // 2) for c in context.clips if c.number not in seen]
    return {middles[n]: SPREAD for n in centred(min(most, len(middles)), len(middles))}


def _doubtful(context: SelectionContext, chosen: Choice, count: int) -> Choice:
    """Clips compete for their share. Unrelated images have a share of their own."""
    reviewed = context.marks(context.reviewed)
    taken = context.marks({*context.asked, *context.reviewed, *chosen})
    doubts = list(map(assess, context.clips, context.labels(), reviewed))
    images = [clip.number for clip in context.clips if not clip.tracked]
    free = [int((~taken[clip]).sum()) for clip in images]
    in_clips = sum(int((~marks).sum()) for marks in taken) - sum(free)
    *shares, rest = apportion(count, [*free, in_clips])
    keys = islice(_in_gaps(context, doubts, taken), rest)
    choice = {key: str(doubts[key.clip].reason[key.position]) for key in keys}
    for clip, share in zip(images, shares, strict=True):
        choice |= _images(context, clip, taken[clip], doubts[clip].errors, share)
    return choice


def _images(
    context: SelectionContext, clip: int, taken: Array, errors: Array, count: int
) -> Choice:
    embeddings = context.embeddings(clip) if count else None
    if embeddings is None:
        free = np.flatnonzero(~taken)
        return {FrameKey(clip, int(free[place])): SPREAD for place in centred(count, len(free))}
    rng = np.random.default_rng([context.seed, clip, len(context.asked)])
    return {
        FrameKey(clip, at): VARIETY for at in most_diverse(embeddings, taken, errors, count, rng)
    }


def _in_gaps(
    context: SelectionContext, doubts: list[Uncertainty], taken: list[Array]
) -> Iterator[FrameKey]:
    parts = [
        (clip.number, shot)
        for clip, cuts in zip(context.clips, context.cuts, strict=True)
        if clip.tracked
        for shot in shots(len(clip), cuts)
    ]
    expected = _everywhere([own.difficulty for own in doubts], context)
    errors = [expected[clip][shot.start : shot.stop] + _UNSEEN_ERRORS for clip, shot in parts]
    marks = [taken[clip][shot.start : shot.stop] for clip, shot in parts]
    for part, place in best_places(errors, marks):
        yield FrameKey(parts[part][0], parts[part][1][place])


def _everywhere(difficulty: list[Array], context: SelectionContext) -> list[Array]:
    """Footage that has no labels yet is taken to be as hard as the rest."""
    if context.labelled is None:
        return difficulty
    known = context.marks(set())
    for clip, frames in context.labelled:
        known[clip][frames.start : frames.stop] = True
    seen = np.concatenate(difficulty)[np.concatenate(known)]
    usual = seen.mean() if len(seen) else 0.0
    return [np.where(marks, own, usual) for marks, own in zip(known, difficulty, strict=True)]
