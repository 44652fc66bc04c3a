"""Selecting unrelated images, by diversity or by the schedules of Adhikari and Huttunen."""

from dataclasses import replace

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core import IsaError, Session
from isa_core.media.clip import Clip, Frame
from isa_core.selection import STRATEGIES
from isa_core.selection.base import SelectionContext
from isa_core.selection.diversity import most_diverse
from tests.support import stills
from tests.support.helpers import request_of
from tests.support.staging import stage


def folder(images):
    return Clip(0, "stills", "stills", None, "images", (Frame(100, 100),) * images)


def rounds(strategy, images, budget=None, labels=None, **fields):
    labels = labels or Boxes.of()
    context = SelectionContext(
        [folder(images)], [[]], [labels], set(), set(), budget or images, False, None, 0
    )
    found, asked = [], set()
    while choice := STRATEGIES[strategy].choose(
        replace(context, asked=asked, reviewed=asked, **fields)
    ):
        found.append([key.position for key in choice])
        asked = asked | set(choice)
    return found


def test_the_orders_of_the_iterative_schedule():
    counts = Boxes.of([[0, 0, 9, 9]] * 6, frame=[4, 4, 4, 1, 1, 3])
    assert rounds("iterative", 5, order="original", batch=2) == [[0, 1], [2, 3], [4]]
    assert rounds("iterative", 5, labels=counts, order="sorted", batch=2) == [[4, 1], [3, 0], [2]]
    shuffled = rounds("iterative", 120)
    assert list(map(len, shuffled)) == [50, 50, 20]
    assert sorted(order := np.concatenate(shuffled)) == list(range(120)) != list(order)
    assert rounds("iterative", 120, seed=1) != shuffled
    assert list(map(len, rounds("iterative", 120, budget=70))) == [50, 20]


def test_two_stages():
    assert list(map(len, rounds("two-stage", 200))) == [12, 188]
    assert list(map(len, rounds("two-stage", 200, budget=50, batch=20))) == [20, 30]


def test_default_rounds_start_small_and_grow():
    embeddings = np.random.default_rng(0).normal(size=(1000, 8))
    found = rounds("adaptive", 1000, embeddings=lambda _: embeddings)
    sizes = list(map(len, found))
    assert sizes[0] <= 8 and 100 < max(sizes) < 200 and len(sizes) < 22
    assert sorted(np.concatenate(found)) == list(range(1000))
    assert max(map(len, rounds("adaptive", 1000, batch=30))) == 30


@pytest.mark.parametrize("seed", range(5))
def test_images_are_chosen_from_every_kind_that_is_not_reviewed(seed):
    rng = np.random.default_rng(seed)
    kinds = rng.permutation(np.repeat(np.arange(5), [200, 60, 15, 15, 10]))
    embeddings = np.eye(16)[kinds] + rng.normal(0, 0.02, (300, 16))
    taken = np.arange(300) == np.flatnonzero(kinds == 0)[0]
    assert sorted(kinds[most_diverse(embeddings, taken, np.zeros(300), 4, rng)]) == [1, 2, 3, 4]


def test_identical_images_are_each_chosen_once():
    rng = np.random.default_rng(0)
    assert sorted(most_diverse(np.ones((9, 4)), np.arange(9) < 2, np.zeros(9), 7, rng)) == [
        *range(2, 9)
    ]


@pytest.mark.parametrize(("strategy", "proposals"), [("adaptive", 1), ("iterative", 0)])
def test_only_the_iterative_schedule_has_no_proposals_in_its_first_batch(
    strategy, proposals, tmp_path
):
    stills.make_stills(tmp_path / "stills", 3)
    boxes = {0: [("disc", 1, 1, 9, 9)]}
    session = stage(tmp_path / "s", tmp_path / "stills", boxes, stills.CLASSES, strategy=strategy)
    assert len(request_of(session)["annotations"]) == proposals


def test_an_order_needs_a_strategy_that_has_one(tmp_path, footage):
    with pytest.raises(IsaError, match="Leave out --order"):
        Session.create(tmp_path / "s", footage, ["fish"], strategy="even", order="sorted")
