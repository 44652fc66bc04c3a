"""The path search, on small synthetic detections."""

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.tracking.appearance import Detections
from isa_core.tracking.beam_search import SKIPPED, KeyFrameInterval, best_paths, path_boxes
from isa_core.tracking.params import BeamSearchParams
from tests.support.scenes import box_at


def at(*xs, identity=0, label=0, score=0.9, flow=0):
    """Detections along one row of the image. Those of one `identity` look the same."""
    boxes = Boxes.of([box_at(x, 96) for x in xs], label, score)
    flows = np.c_[np.full(len(xs), flow), np.zeros(len(xs))]
    return Detections(boxes, np.eye(2)[np.full(len(xs), identity)], flows)


def search(start, frames, goal=None, **params):
    return best_paths(start, KeyFrameInterval(frames, 0.2), goal, BeamSearchParams(**params))


def test_a_clean_path_takes_every_detection_and_its_gains_add_up():
    paths = search(at(100), [at(x, flow=5) for x in (105, 110, 115)])
    assert paths.rows.tolist() == [[0, 0, 0]] and (paths.gains > 0).all()
    assert paths.totals == pytest.approx(paths.gains.sum(axis=1))


def test_a_gap_is_skipped_at_a_cost():
    paths = search(at(100), [at(105), at(), at(), at(120), at(125)], skip_cost=0.5)
    assert paths.rows.tolist() == [[0, SKIPPED, SKIPPED, 0, 0]]
    assert paths.gains[0, 1:3] == pytest.approx([-0.5, -0.5])


@pytest.mark.parametrize(
    "frame",
    [
        at(160, 102),
        at(100, 102, identity=[1, 0]),
        at(100, 102, label=[1, 0]),
        at(100, 102, score=[0.3, 0.9]),
        at(100, 102, flow=[-20, 0]),
    ],
    ids=["position", "appearance", "class", "score", "flow"],
)
def test_each_cue_rejects_a_distractor(frame):
    assert search(at(100), [frame] * 3).rows.tolist() == [[1, 1, 1]]


def test_the_beam_recovers_where_a_greedy_search_goes_wrong():
    frames = [at(97, 108), at(120), at(132), at(144)]
    assert search(at(100), frames, use_flow=False).rows[0, 0] == 1
    assert search(at(100), frames, use_flow=False, width=1).rows[0, 0] == 0


def test_the_goal_decides_between_two_branches():
    frames = [at(100 - shift, 100 + shift) for shift in (8, 16, 24)]
    assert search(at(100, 100), frames, at(68, 132)).rows.tolist() == [[0, 0, 0], [1, 1, 1]]


def test_with_a_goal_the_straight_line_beats_distant_detections():
    paths = search(at(100), [at(300)] * 3, at(120))
    assert (paths.rows == SKIPPED).all() and paths.totals.tolist() == [0]


def test_without_a_goal_a_path_stops_at_its_best_score():
    paths = search(at(100), [at(100)] * 2 + [at()] * 10 + [at(100)])
    assert paths.rows.tolist() == [[0, 0] + [SKIPPED] * 11] and not paths.gains[0, 2:].any()


def test_a_backward_search_reverses_the_flow_and_reports_forward_frames():
    interval = KeyFrameInterval([at(), at(92, 108, flow=8)], 0.2).backwards()
    boxes = path_boxes(best_paths(at(100), interval), interval, np.array([7]))
    assert (boxes.frame.tolist(), boxes.track.tolist()) == ([1], [7])
    assert boxes.xyxy[0] == pytest.approx(box_at(92, 96))


def test_a_contested_detection_goes_to_the_path_that_gains_more():
    interval = KeyFrameInterval([at(110)], 0.2)
    paths = best_paths(at(100, 108), interval)
    assert paths.rows.tolist() == [[0], [0]]
    assert path_boxes(paths, interval, np.array([1, 2])).track.tolist() == [2]


def test_no_starts_and_no_frames():
    assert search(at(), [at(100)]).rows.shape == (0, 1)
    assert search(at(100), [], at(105)).rows.shape == (1, 0)
