"""Track ids last, and those that people set are facts."""

import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from isa_core import Session, examine
from isa_core.identities import bind
from tests.support.helpers import answer_truthfully, folder_of, save
from tests.support.staging import scan
from tests.support.tank import (
    LOWER,
    TURTLE,
    UPPER,
    answer,
    ask,
    edit_file,
    ids,
    relabel,
    swimming,
    three,
)


def test_a_track_keeps_its_id_and_no_id_is_used_twice(tank):
    relabel(tank, three(shift=3, numbers=(3, 1, 2)))
    assert [ids(tank, top) for top in (UPPER, LOWER, TURTLE)] == [[(n, 0, 59)] for n in (1, 2, 3)]
    relabel(tank, swimming(UPPER, 1))
    relabel(tank, swimming(300, 1), swimming(UPPER, 2, range(10, 60)))
    assert (ids(tank, UPPER), ids(tank, 300)) == ([(1, 10, 59)], [(4, 0, 59)])


def test_ids_last_through_real_rounds(later, footage):
    def by_place():
        first = later.labels().pictures[0].boxes
        return first.track[np.lexsort(first.xyxy.T)].tolist()

    before = by_place()
    answer_truthfully(later, footage)
    assert later.step().round == 3 and by_place() == before


def test_a_split_lasts_and_is_undone(tank, isa):
    assert "it is track 4" in isa("decide", "split", tank.path, 1, 50).stderr
    relabel(tank, three(shift=3, numbers=(2, 3, 1)))
    assert ids(tank, UPPER) == [(1, 0, 49), (4, 50, 59)]
    isa("decide", "split", tank.path, 1, "tank_f000005")
    assert ids(tank, UPPER) == [(1, 0, 4), (5, 5, 49), (4, 50, 59)]
    for _ in range(2):
        tank.decide.undo()
    assert ids(tank, UPPER) == [(1, 0, 59)]


@pytest.mark.parametrize("second", [range(30, 60), range(17, 60)])
def test_a_merge_lasts_and_is_undone(tank, isa, second):
    broken = swimming(UPPER, 1, range(20)), swimming(UPPER, 2, second, shift=2)
    relabel(tank, *broken)
    before = tank.labels().pictures
    tracks = before[0].boxes.track[0], before[59].boxes.track[0]
    isa("decide", "merge", tank.path, *reversed(tracks))
    relabel(tank, *broken)
    assert ids(tank, UPPER) == [(tracks[0], 0, 59)]
    assert max(len(image.boxes) for image in tank.labels().pictures) == 1
    tank.decide.undo()
    assert [p.boxes.track.tolist() for p in tank.labels().pictures] == [
        p.boxes.track.tolist() for p in before
    ]


def test_a_swap_lasts_also_once_the_tracker_agrees(tank, isa):
    isa("decide", "swap", tank.path, 1, 2, 30)
    halves = [
        swimming(top, 1 + (n + half) % 2, range(30 * half, 30 * half + 30))
        for n, top in enumerate((UPPER, LOWER))
        for half in (0, 1)
    ]
    for labels in ([three(shift=2)], halves):
        relabel(tank, *labels)
        assert (ids(tank, UPPER), ids(tank, LOWER)) == (
            [(1, 0, 29), (2, 30, 59)],
            [(2, 0, 29), (1, 30, 59)],
        )


def test_a_later_decision_prevails_and_the_ids_stay_put(tank):
    tank.decide.split_track(1, 20)
    tank.decide.merge_tracks([1, 4])
    tank.decide.split_track(1, 40)
    for _ in range(2):
        assert ids(tank, UPPER) == [(1, 0, 39), (5, 40, 59)]
        relabel(tank, three(shift=1))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (("merge", 1, 2), "two objects there"),
        (("merge", 1, 1), "different tracks"),
        (("merge", 1, 3), "one class first"),
        (("swap", 1, 9, 30), "no track 9"),
        (("split", 1, 0), "Name a frame after tank_f000000"),
        (("split", 1, 60), "not a frame"),
    ],
)
def test_what_cannot_be_is_refused(tank, isa, arguments, cause):
    assert cause in isa("decide", arguments[0], tank.path, *arguments[1:], code=1).stderr


@pytest.mark.parametrize("earlier", [(), (10,)])
def test_a_new_group_id_from_one_frame_on_splits_the_track(tank, earlier):
    ask(tank, 0)
    answer(tank)
    ask(tank, *earlier, 30, 50)
    for frame in (*earlier, 30, 50):
        sidecar = json.loads((path := folder_of(tank) / f"tank_f{frame:06d}.json").read_text())
        sidecar["shapes"][0]["group_id"] = 99 if frame >= 30 else 1
        save(path, sidecar | {"flags": {"reviewed": True}})
    scan(tank)
    assert ids(tank, UPPER) == [(1, 0, 29), (99, 30, 59)]
    ask(tank, *earlier, 30, 50)  # a second look, which leaves the ids alone
    answer(tank)
    relabel(tank, three(shift=1))
    assert (ids(tank, UPPER), ids(tank, LOWER)) == ([(1, 0, 29), (99, 30, 59)], [(2, 0, 59)])


def test_the_ids_of_an_import_outlast_the_tracker(staged, tank, tmp_path):
    def regroup(frame, box):
        box["track_id"] = {1: 7 + (frame >= 20), 2: 9, 3: 4}[box["track_id"]]
        if box["track_id"] == 9 and 25 <= frame < 35:
            box.clear()

    tank.export(path := tmp_path / "labels.json")
    path.write_text(edit_file(path, regroup).read_text().replace('"model"', '"human"'))
    fresh = staged(None)
    fresh.import_labels(path, reviewed=True)
    tracked = swimming(UPPER, 1), swimming(LOWER, 2, range(25)), swimming(LOWER, 3, range(35, 60))
    for _ in range(2):
        assert (ids(fresh, UPPER), ids(fresh, LOWER)) == ([(7, 0, 19), (8, 20, 59)], [(9, 0, 59)])
        relabel(fresh, *tracked)


def test_ids_and_decisions_outlast_a_rebuild(tank):
    relabel(tank, swimming(300, 1), swimming(LOWER, 2))
    ask(tank, 10, 50)
    answer(tank)
    tank.decide.split_track(4, 30)
    before = ids(tank, 300), ids(tank, LOWER)
    (tank.path / "session.db").unlink()
    next(examine(tank.path, rebuild=True))
    relabel(rebuilt := Session(tank.path), swimming(LOWER, 1), swimming(300, 2))
    assert (ids(rebuilt, 300), ids(rebuilt, LOWER)) == before


@given(st.integers(0, 2**32))
def test_binding_gives_each_group_one_track_of_its_own(seed):
    rng = np.random.default_rng(seed)
    frames, tracks = np.nonzero(rng.random((12, 5)) < 0.7)
    boxes = Boxes.of(rng.random((len(frames), 4)) + [0, 0, 1, 1], track=tracks, frame=frames)  # noqa: RUF005
    groups = np.concatenate([rng.permutation(5)[: len(own)] for own in boxes.rows_by_frame()])
    groups = (
        np.where(rng.random(len(groups)) < rng.random(), tracks, groups) if seed % 2 else groups
    )
    unique = np.unique(frames * 5 + groups, return_index=True)[1]
    rows = unique[rng.random(len(unique)) < 0.6]
    bound = bind(boxes, rows, groups[rows], iter(range(100, 999)))
    pairs = set(zip(bound[rows], groups[rows], strict=True))
    assert len(pairs) == len(set(bound[rows])) == len(set(groups[rows]))
    assert len(set(zip(frames, bound, strict=True))) == len(boxes)
