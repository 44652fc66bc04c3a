"""The default strategy: small rounds that grow, with frames where the labels are in doubt."""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from exchange.boxes import Array
from isa_core.media.clip import FrameKey, shots
from isa_core.selection.doubts import Doubts, assess
from isa_core.selection.gaps import best_places
from isa_core.selection.reasons import CUT, SPREAD, VARIETY
from isa_core.selection.shares import apportion, centred, end_to_end
from isa_core.selection.situation import SMALLEST_ROUND, Choice, Situation
from isa_core.selection.variety import most_telling

_FIRST_IN_A_SHOT = 4
_MOST_AT_FIRST = 40
"""The first round's proposals are the worst, so it is kept small."""
_GROWTH = 1.6
"""Of the frames asked for so far, by each round."""
_PICTURE_ROUND, _PICTURE_GROWTH = 40, 0.2
"""From this size, rounds of unrelated pictures grow only by this share: the model gains from
every one of them, where a clip's frames soon repeat themselves."""
_RANDOM_SHARE = 1 / 3
_UNSEEN_ERRORS = 0.01
"""On any frame, for objects that the labels know nothing of."""


def choose(situation: Situation) -> Choice:
    free = sum(situation.lengths) - len(situation.asked | situation.reviewed)
    left = min(free, situation.left)
    if left <= 0:
        return {}
    size = min(left, _round_size(situation, left), situation.batch or left)
    if not situation.asked and not situation.reviewed:
        return _first_round(situation, size)
    if proof := situation.proof(size):
        return proof
    unseen = _unseen_clips(situation, size)
    drawn = situation.draw(round(_RANDOM_SHARE * (size - len(unseen))))
    chosen = unseen | drawn
    return chosen | _doubtful(situation, chosen, size - len(chosen))


def _round_size(situation: Situation, left: int) -> int:
    """Rounds grow by one factor, which makes the last of them end on the budget."""
    asked, third = len(situation.asked), max(1, situation.budget // 3)
    wanted = _FIRST_IN_A_SHOT * sum(len(cuts) + 1 for cuts in situation.cuts)
    first = min(max(wanted, math.isqrt(sum(situation.lengths)) // 4), _MOST_AT_FIRST, third)
    if not asked:
        return first
    factor = (asked + left) / asked
    rounds = max(1, round(math.log(factor, _GROWTH)))
    smallest = min(SMALLEST_ROUND, third)
    size = max(smallest, first - asked, round(asked * factor ** (1 / rounds)) - asked)
    if not any(clip.tracked for clip in situation.clips):
        size = min(size, max(_PICTURE_ROUND, round(_PICTURE_GROWTH * asked)))
    return left if left - size < smallest else size


def _first_round(situation: Situation, size: int) -> Choice:
    """Evenly over each shot, with its first and last frame. Unrelated pictures, for variety."""
    choice: Choice = {}
    for clip, count in enumerate(apportion(size, situation.lengths)):
        if not situation.clips[clip].tracked:
            nothing = np.zeros(situation.lengths[clip])
            choice |= _pictures(situation, clip, nothing.astype(bool), nothing, count)
            continue
        cuts = situation.cuts[clip]
        parts = shots(situation.lengths[clip], cuts)
        for shot, share in zip(parts, apportion(count, list(map(len, parts))), strict=True):
            for at in (shot[place] for place in end_to_end(share, len(shot))):
                choice[FrameKey(clip, at)] = CUT if at in cuts or at + 1 in cuts else SPREAD
    return choice


def _unseen_clips(situation: Situation, most: int) -> Choice:
    """The middle of each clip that nobody has been asked about."""
    seen = {key.clip for key in situation.asked | situation.reviewed}
    middles = [FrameKey(c.number, len(c) // 2) for c in situation.clips if c.number not in seen]
    return {middles[n]: SPREAD for n in centred(min(most, len(middles)), len(middles))}


def _doubtful(situation: Situation, chosen: Choice, count: int) -> Choice:
    """Clips compete for their share. Unrelated pictures have a share of their own."""
    reviewed = situation.marks(situation.reviewed)
    taken = situation.marks({*situation.asked, *situation.reviewed, *chosen})
    doubts = list(map(assess, situation.clips, situation.labels(), reviewed))
    pictures = [clip.number for clip in situation.clips if not clip.tracked]
    free = [int((~taken[clip]).sum()) for clip in pictures]
    in_clips = sum(int((~marks).sum()) for marks in taken) - sum(free)
    *shares, rest = apportion(count, [*free, in_clips])
    keys = islice(_in_gaps(situation, doubts, taken), rest)
    choice = {key: str(doubts[key.clip].reason[key.position]) for key in keys}
    for clip, share in zip(pictures, shares, strict=True):
        choice |= _pictures(situation, clip, taken[clip], doubts[clip].errors, share)
    return choice


def _pictures(situation: Situation, clip: int, taken: Array, errors: Array, count: int) -> Choice:
    gists = situation.gists(clip) if count else None
    if gists is None:
        free = np.flatnonzero(~taken)
        return {FrameKey(clip, int(free[place])): SPREAD for place in centred(count, len(free))}
    rng = np.random.default_rng([situation.seed, clip, len(situation.asked)])
    return {FrameKey(clip, at): VARIETY for at in most_telling(gists, taken, errors, count, rng)}


def _in_gaps(situation: Situation, doubts: list[Doubts], taken: list[Array]) -> Iterator[FrameKey]:
    parts = [
        (clip.number, shot)
        for clip, cuts in zip(situation.clips, situation.cuts, strict=True)
        if clip.tracked
        for shot in shots(len(clip), cuts)
    ]
    expected = _everywhere([own.difficulty for own in doubts], situation)
    errors = [expected[clip][shot.start : shot.stop] + _UNSEEN_ERRORS for clip, shot in parts]
    marks = [taken[clip][shot.start : shot.stop] for clip, shot in parts]
    for part, place in best_places(errors, marks):
        yield FrameKey(parts[part][0], parts[part][1][place])


def _everywhere(difficulty: list[Array], situation: Situation) -> list[Array]:
    """Footage that has no labels yet is taken to be as hard as the rest."""
    if situation.labelled is None:
        return difficulty
    known = situation.marks(set())
    for clip, frames in situation.labelled:
        known[clip][frames.start : frames.stop] = True
    seen = np.concatenate(difficulty)[np.concatenate(known)]
    usual = seen.mean() if len(seen) else 0.0
    return [np.where(marks, own, usual) for marks, own in zip(known, difficulty, strict=True)]
