import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from isa_core.sampling import apportion
from isa_core.selection.schedules import even_round, first_distance, hierarchical_round
from isa_core.settings import Settings

lengths = st.lists(st.integers(1, 400), min_size=1, max_size=6)


def play(schedule, clips, budget, asked=()):
    asked, rounds = set(asked), []
    while keys := schedule(clips, asked, budget):
        assert len(set(keys)) == len(keys) and not asked & set(keys)
        assert all(0 <= key.position < clips[key.clip] for key in keys)
        asked |= set(keys)
        rounds.append(keys)
    return rounds


@pytest.mark.parametrize(
    ("frames", "distance"), [(5, 1), (100, 8), (101, 4), (999, 41), (1000, 20)]
)
def test_the_papers_first_distance(frames, distance):
    assert first_distance(frames) == distance


def test_hierarchical_halves_the_distance_until_every_frame_is_asked():
    asked = set()
    for keys, distance in zip(play(hierarchical_round, [240], 240), [10, 5, 2, 1], strict=True):
        assert {key.position for key in keys} == set(range(0, 240, distance)) - asked
        asked |= {key.position for key in keys}


@given(st.sampled_from([even_round, hierarchical_round]), lengths, st.floats(0, 1), st.floats(0, 1))
def test_a_budget_is_used_exactly_also_when_raised_midway(schedule, clips, share, more):
    budget = max(1, int(share * sum(clips)))
    asked = [key for keys in play(schedule, clips, budget) for key in keys]
    assert len(asked) == budget
    extra = int(more * (sum(clips) - budget))
    assert sum(map(len, play(even_round, clips, budget + extra, asked))) == extra


@given(lengths, st.floats(0, 1))
def test_even_lasts_three_rounds_and_ends_evenly_spread(clips, share):
    budget = max(1, int(share * sum(clips)))
    rounds = play(even_round, clips, budget)
    assert len(rounds) >= min(3, budget)
    for clip, length in enumerate(clips):
        asked = sorted(key.position for keys in rounds for key in keys if key.clip == clip)
        assert asked or budget < len(clips)
        if len(asked) > 2:
            assert (asked[0], asked[-1]) == (0, length - 1)
            assert np.ptp(np.diff(asked)) <= 1


@pytest.mark.parametrize("clips", [[91], [240], [301, 305], [5000, 200]])
def test_even_starts_coarser_and_its_last_round_covers_every_clip(clips):
    budget = Settings(budget="15%").budget_frames(sum(clips))
    rounds = play(even_round, clips, budget)
    assert len(rounds[0]) < len(hierarchical_round(clips, set(), budget))
    for clip, length in enumerate(clips):
        last = [key.position for key in rounds[-1] if key.clip == clip]
        assert np.ptp(np.diff(last)) <= 2
        assert max(last[0], length - last[-1]) <= np.diff(last).max() + 1


@given(st.lists(st.integers(0, 50), min_size=1, max_size=8), st.integers(0, 400))
def test_shares_add_up_and_fit(sizes, total):
    shares = apportion(total, sizes)
    assert sum(shares) == min(total, sum(sizes))
    assert all(0 <= share <= size for share, size in zip(shares, sizes, strict=True))


@pytest.mark.parametrize(("budget", "frames"), [("15%", 15), ("29 %", 29), ("0.1%", 1), (200, 100)])
def test_a_budget_in_frames(budget, frames):
    assert Settings(budget=budget).budget_frames(100) == frames
