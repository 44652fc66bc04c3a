"""Track ids that come back: which are used as hints, and what they do."""

import json

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.engine.training_set import reviewed_with_hints
from isa_core.media.clip import FrameKey
from isa_core.settings import AssistantSettings
from isa_core.store.track_hints import intended
from isa_core.tracking.propagation import propagate
from tests.support.helpers import folder_of
from tests.support.scenes import Scene, box_at, walk
from tests.support.staging import scan, state_of

PLACES = [box_at(x, 50) for x in (50, 150, 250)]


def frames(*ids, apart=10):
    own = {apart * n: Boxes.of(PLACES[: len(one)], track=one) for n, one in enumerate(ids)}
    return Boxes.of_frames(own)


def intended_ids(returned, shown):
    return set(returned.track[intended(returned, shown).rows].tolist())


@pytest.mark.parametrize(
    ("returned", "meant"),
    [
        (([1, 2, 3], [1, 3, 4]), set()),  # left as proposed
        (([1, 2, 3], [3, 1, 4]), {1, 3}),  # a swap was fixed
        (([1, 2, 3], [1, 3, 2]), {2}),  # a broken track was joined
        (([1, 2, 3], [1, 99, 4]), {3, 99}),  # a track was split
        (([21, 22, 23], [21, 23, 24]), set()),  # each track got another number
        (([0, 1, 2], [3, 4, 5]), set()),  # numbered through the file
        (([1, 2, 3], [1, 2, 3]), set()),  # numbered within each frame
        (([9, 7, 8], [8, 9, 7]), set()),  # renumbered
        (([-1, -1, -1], [-1, -1, -1]), set()),  # dropped
    ],
)
def test_only_ids_that_a_person_set_are_hints(returned, meant):
    assert intended_ids(frames(*returned), frames([1, 2, 3], [1, 3, 4])) == meant


@pytest.mark.parametrize(
    ("returned", "shown", "meant"),
    [
        (([5], [5], [9]), ([5], [5], [5]), {5, 9}),
        (([5], [6]), ([5], [5]), {5, 6}),
        (([5], [5]), ([5], [8]), {5}),
        (([1], [1], [1]), ([5], [5], [8]), set()),  # numbered within each frame
        (([1], [1], [2], [2]), (), {1, 2}),  # an import
    ],
)
def test_a_frame_with_one_box_has_an_id_too(returned, shown, meant):
    assert intended_ids(frames(*returned), frames(*shown)) == meant


def test_ids_of_drawn_boxes_count_where_they_recur():
    assert intended_ids(frames([5, 3, 8], [3, 5, 9]), frames()) == {3, 5}


def test_ids_that_count_from_one_are_real_if_they_stay_with_their_objects():
    assert intended_ids(frames(*[[1, 2]] * 6, apart=1), frames()) == {1, 2}
    assert intended_ids(frames(*[[1, 2]] * 6), frames()) == set()
    first_leaves = frames(*[[1, 2]] * 30, *[[1]] * 30, apart=1)
    first_leaves.xyxy[60:] = PLACES[1]
    assert intended_ids(first_leaves, frames()) == set()


def test_a_group_id_changed_in_a_sidecar_becomes_a_hint(staged):
    session = staged()
    for frame, ids in ((0, [10, 7]), (30, [10, 7]), (59, [7])):  # its turtle was proposed as 10
        path = folder_of(session) / f"tank_f{frame:06d}.json"
        data = json.loads(path.read_text())
        for shape, number in zip(data["shapes"], ids, strict=True):
            shape["group_id"] = number
        path.write_text(json.dumps(data))
    (folder_of(session) / "DONE").touch()
    scan(session)
    training_set = reviewed_with_hints(state_of(session))
    turtles = [int(training_set[FrameKey(0, frame)].track[-1]) for frame in (30, 59)]
    assert turtles[0] == turtles[1] != -1
    assert training_set[FrameKey(0, 30)].track[0] == -1


@pytest.mark.parametrize("between", [[], [10]])
def test_a_hint_decides_between_two_objects_that_look_alike(between):
    """Nothing is detected, and the two have changed places: unaided, each would stay put."""
    scene = Scene(31, walk(range(31), 100, 4, y=80), walk(range(31), 220, -4, y=110))
    scene._embeddings[1] = scene._embeddings[0]

    def follows_the_first(hinted):
        reviewed = {f: scene.truth(f).but(track=-1) for f in (0, *between, 30)}
        reviewed |= {f: scene.truth(f) for f in hinted}
        unseen = scene.detections(lambda *_: Boxes.of())
        labels = propagate(unseen, reviewed, scene.stabilised, AssistantSettings()).by_frame(31)
        labels = [boxes[np.argsort(boxes.xyxy[:, 1])] for boxes in labels]
        return np.array_equal(labels[0].track[:2], labels[30].track[:2])

    assert follows_the_first(hinted=(0, 30))
    if not between:
        assert not follows_the_first(hinted=())
