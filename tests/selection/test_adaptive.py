"""The default strategy, and the uncertainty that guides it."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from isa_core.media.clip import Clip, Frame, FrameKey
from isa_core.selection import STRATEGIES, adaptive
from isa_core.selection.base import REASONS, SelectionContext
from isa_core.selection.params import AdaptiveParams, SelectionParams
from isa_core.selection.uncertainty import assess
from tests.support.scenes import box_at


def clip_of(length, number=0, kind="video"):
    return Clip(number, "clip", "clip", Path(), kind, (Frame(640, 480),) * length)


def track(number, frames, x=100, speed=0, y=200, score=0.95):
    xyxy = [box_at(x + speed * (frame - frames[0]), y) for frame in frames]
    return Boxes.of(xyxy, 0, score, number, list(frames))


def context(clips, budget, labels=None, asked=(), **changes):
    keys = {FrameKey(0, position) for position in asked}
    labels = labels or [Boxes.of()] * len(clips)
    labels = [boxes[np.argsort(boxes.frame, kind="stable")] for boxes in labels]
    plain = SelectionContext(clips, [[]] * len(clips), labels, keys, keys, budget, False, None, 0)
    return replace(plain, **changes)


def play(now, strategy=adaptive):
    rounds = []
    while choice := strategy.choose(now):
        assert not set(choice) & (now.asked | now.reviewed) and set(choice.values()) <= set(REASONS)
        assert all(0 <= key.position < now.lengths[key.clip] for key in choice)
        now = replace(now, asked=now.asked | set(choice), reviewed=now.reviewed | set(choice))
        rounds.append(choice)
    return rounds


sources = st.lists(st.tuples(st.integers(1, 90), st.sampled_from(["video", "images"])), min_size=1)


@given(
    sources.map(lambda s: s[:6]),
    st.floats(0, 1),
    st.sampled_from(sorted(STRATEGIES)),
    st.booleans(),
)
def test_a_budget_is_used_exactly(sources, share, name, has_target):
    clips = [clip_of(length, number, kind) for number, (length, kind) in enumerate(sources)]
    budget = max(1, int(share * sum(map(len, clips))))
    rounds = play(context(clips, budget, has_target=has_target), STRATEGIES[name])
    assert sum(map(len, rounds)) == budget
    if name == "adaptive":
        assert len(rounds) >= min(3, budget)
        assert len({key.clip for keys in rounds for key in keys}) == min(len(clips), budget)


def test_rounds_start_small_and_grow_and_a_third_is_random_after_the_first():
    rounds = play(context([clip_of(2000)], 300))
    sizes = list(map(len, rounds))
    assert sizes[0] <= 12 and sizes[1:] == sorted(sizes[1:]) and len(sizes) < 10
    random = [list(choice.values()).count("random") for choice in rounds]
    assert random == [0, *(round(size / 3) for size in sizes[1:])]
    assert np.diff(sorted(key.position for keys in rounds for key in keys)).max() < 20


def test_a_poor_class_gets_the_frames():
    common = [track(n, range(10, 30), x=100 * n, score=0.5) for n in range(1, 5)]
    labels = Boxes.concat([*common, track(9, range(60, 80), score=0.5).but(label=1)])
    now = context([clip_of(101)], 4, [labels], [0, 50, 100])
    (usual,) = adaptive.choose(now)
    (weighted,) = adaptive.choose(replace(now, class_weights=np.array([1, 20])))
    assert usual.position < 50 < weighted.position


def test_other_parameters_can_be_passed():
    params = SelectionParams(adaptive=AdaptiveParams(max_first=5, random_share=0))
    rounds = play(context([clip_of(2000)], 60, params=params))
    assert len(rounds[0]) == 5 and not any("random" in choice.values() for choice in rounds)


def test_the_first_round_has_both_sides_of_a_cut():
    choice = adaptive.choose(context([clip_of(200)], 30, cuts=[[80]]))
    assert [key.position for key, reason in choice.items() if reason == "cut"] == [79, 80]
    assert {FrameKey(0, 0), FrameKey(0, 199)} <= set(choice)


def test_imported_frames_are_free_and_never_asked_for():
    imported = {FrameKey(0, position) for position in range(50)}
    rounds = play(context([clip_of(60)], 30, reviewed=imported))
    assert sorted(key.position for keys in rounds for key in keys) == list(range(50, 60))


@pytest.mark.parametrize(
    ("trouble", "reason"),
    [
        (track(2, range(65, 76), x=400), "new"),
        (Boxes.concat([track(2, range(60, 81), x=105), track(3, range(60, 81), x=95)]), "crossing"),
        (track(2, range(60, 81), x=400, score=0.1), "faint"),
        (track(2, range(60, 71), x=400), "end"),
    ],
)
def test_a_frame_goes_where_the_trouble_is_and_says_why(trouble, reason):
    labels, asked = Boxes.concat([track(1, range(101)), trouble]), range(0, 101, 20)
    ((key, given),) = adaptive.choose(context([clip_of(101)], 7, [labels], asked)).items()
    assert 60 < key.position < 80 and given == reason


def test_of_equally_distinct_images_the_least_confident_is_asked_for():
    labels = track(-1, range(20), score=[0.99] * 13 + [0.86] + [0.99] * 6)
    now = context([clip_of(20, kind="images")], 2, [labels], [0], embeddings=lambda _: np.eye(20))
    assert adaptive.choose(now) == {FrameKey(0, 13): "variety"}


def test_a_target_within_reach_gets_a_round_of_random_frames():
    now = context([clip_of(500)], 500, asked=range(0, 500, 25), has_target=True)
    assert list(adaptive.choose(replace(now, to_confirm=3)).values()) == ["random"] * 4
    assert len(set(adaptive.choose(replace(now, to_confirm=300)).values())) > 1


def test_every_free_frame_is_as_likely_to_be_drawn():
    now = context([clip_of(7), clip_of(9, 1)], 16, asked=[0, 3])
    drawn = [key for seed in range(1500) for key in replace(now, seed=seed).draw(4)]
    counts = [drawn.count(key) for key in set(drawn)]
    assert len(counts) == 14 and max(counts) < 1.25 * min(counts)


def test_a_reviewed_frame_has_no_uncertainty():
    uncertainty = assess(clip_of(9), track(1, range(9), score=0.1), np.arange(9) == 4, 1)
    assert list(uncertainty.errors == 0) == [frame == 4 for frame in range(9)]
