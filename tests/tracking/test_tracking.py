"""The Labeling Assistant and propagation."""

from dataclasses import replace

import numpy as np
import pytest

from exchange.boxes import Boxes
from isa_core.geometry import paired_iou, to_xyxy
from isa_core.matching import match
from isa_core.metrics import Counts, count_errors
from isa_core.settings import AssistantSettings
from isa_core.tracking.appearance import StabilisedFrame
from isa_core.tracking.assistant import labeling_assistant, vote
from isa_core.tracking.id_switches import fix_id_switches
from isa_core.tracking.params import DEFAULTS
from isa_core.tracking.propagation import propagate
from isa_core.tracking.smoothing import smooth
from isa_core.tracking.tracklets import Nodes
from tests.support.scenes import Scene, box_at, walk


def assist(scene, detect=lambda frame, truth: truth, **settings):
    return labeling_assistant(
        scene.detections(detect), scene.stabilised, AssistantSettings(**settings)
    )


def propagated(scene, keys, detect=lambda frame, truth: truth):
    reviewed = {frame: scene.truth(frame).but(track=-1) for frame in keys}
    return propagate(scene.detections(detect), reviewed, scene.stabilised, AssistantSettings())


def counts(scene, labels):
    return count_errors(
        labels.by_frame(scene.frames), [scene.truth(f) for f in range(scene.frames)], 0.5
    )


def identities(scene, labels):
    """Every (our track, true track) that occurs."""
    pairs = set()
    for frame, boxes in enumerate(labels.by_frame(scene.frames)):
        rows, columns = match(boxes, scene.truth(frame), 0.5)
        pairs |= set(zip(boxes.track[rows], scene.truth(frame).track[columns], strict=True))
    return pairs


def crossing():
    return Scene(31, walk(range(31), 60, 8), walk(range(31), 300, -8, y=106))


def test_step_1_drops_boxes_under_the_threshold():
    scene = Scene(8, walk(range(8), 60, 4))

    def faint(frame, truth):
        return truth.but(score=0.8)

    assert len(assist(scene, faint)) == 0
    assert len(assist(scene, faint, score_threshold=0.7)) == 8


def test_step_2_drops_short_tubelets():
    scene = Scene(12, walk(range(4), 60, 4), walk(range(5, 10), 250, 4))
    assert sorted(assist(scene).frame) == [5, 6, 7, 8, 9]
    assert len(assist(scene, min_tubelet_frames=4)) == 9


def test_step_2_drops_a_tubelet_that_only_flickers():
    scene = Scene(30, walk(range(30), 60, 0))
    assert len(assist(scene, lambda frame, truth: Boxes.of() if frame % 4 else truth)) == 0


def test_step_2_keeps_crossing_objects_apart():
    assert len(identities(crossing(), assist(crossing()))) == 2


def test_step_2_starts_a_new_tubelet_for_a_different_object_in_the_same_place():
    scene = Scene(16, walk(range(8), 100, 0), walk(range(8, 16), 100, 0))
    assert len(set(assist(scene).track)) == 2


def test_step_3_votes_by_total_score_not_by_count():
    tubelet = Boxes.of([box_at(50, 50)] * 5, label=[0, 0, 0, 1, 1], score=[0.3, 0.3, 0.3, 0.5, 0.5])
    assert list(vote(tubelet).label) == [1] * 5


def test_step_3_gives_a_flickering_object_one_class():
    labels = assist(Scene(9, walk(range(9), 60, 4)), lambda f, truth: truth.but(label=f % 3 > 0))
    assert (set(labels.label), len(set(labels.track)), len(labels)) == ({1}, 1, 9)


def test_step_4_extends_both_ways_until_the_object_is_gone():
    scene = Scene(26, walk(range(4, 22), 60, 6))
    labels = assist(scene, lambda frame, truth: truth if 7 <= frame < 19 else Boxes.of())
    assert counts(scene, labels) == Counts(right=18)


def test_step_4_stops_below_the_iou_threshold():
    scene = Scene(20, walk(range(20), 60, 8))  # consecutive boxes overlap by 0.6

    def midway(frame, truth):
        return truth if 5 <= frame < 15 else Boxes.of()

    assert len(assist(scene, midway, tracker_iou=0.3)) == 20
    assert len(assist(scene, midway, tracker_iou=0.75)) == 10


def test_propagation_follows_a_curve_that_the_straight_line_misses():
    scene = Scene(21, {f: (60 + 10 * f, 60 + 70 * np.sin(np.pi * f / 20)) for f in range(21)})
    assert counts(scene, propagated(scene, [0, 20])) == Counts(right=21)


def test_propagation_falls_back_on_the_straight_line():
    scene = Scene(21, walk(range(21), 60, 5))
    labels = propagated(scene, [0, 20], lambda *_: Boxes.of())
    for frame, boxes in enumerate(labels.by_frame(21)):
        assert boxes.xyxy == pytest.approx(scene.truth(frame).xyxy, abs=0.5)


def test_objects_that_change_places_between_key_frames_keep_their_identities():
    labels = propagated(crossing(), [0, 30])
    assert counts(crossing(), labels).errors == 0
    assert len(identities(crossing(), labels)) == 2


def test_one_object_leaving_and_another_arriving_are_not_joined():
    scene = Scene(21, walk(range(6), 60, -5), walk(range(14, 21), 340, -5))
    labels = propagated(scene, [0, 20])
    assert (counts(scene, labels), len(set(labels.track))) == (Counts(right=13), 2)


def test_a_deleted_object_stays_away_and_one_between_key_frames_is_found():
    scene = Scene(21, walk(range(6, 15), 200, 3))
    ghost = Boxes.of(box_at(50, 50), score=0.99)
    labels = propagated(scene, [0, 20], lambda frame, truth: Boxes.concat([truth, ghost]))
    assert counts(scene, labels) == Counts(right=9)


def test_a_drawn_object_that_nothing_detects_is_tracked_both_ways():
    scene = Scene(15, walk(range(15), 60, 6))
    assert counts(scene, propagated(scene, [7], lambda *_: Boxes.of())) == Counts(right=15)


def test_neighbouring_reviewed_frames_share_identities():
    assert len(identities(crossing(), propagated(crossing(), range(31)))) == 2


def test_smoothing_reduces_jitter_but_follows_a_jolt():
    scene = Scene(40, {f: (60 + 2 * f + 70 * (f >= 20), 96) for f in range(40)})
    true = true_boxes(scene)
    measured = true + np.random.default_rng(0).normal(0, 2, true.shape)
    found = smoothed(scene, measured)
    assert paired_iou(found, true).mean() > paired_iou(measured, true).mean()
    assert paired_iou(found, true).min() > 0.6


def true_boxes(scene):
    return np.vstack([scene.truth(frame).xyxy for frame in range(scene.frames)])


def smoothed(scene, measured, reviewed=(), weight=1.0, frames=None):
    is_key = np.isin(np.arange(scene.frames), reviewed)
    track = Boxes.of(
        measured, 0, 0.95, 0, np.arange(scene.frames), weight=np.where(is_key, weight, 1)
    )
    return smooth(track, is_key, frames or scene.stabilised).xyxy


def test_drawn_boxes_take_the_detectors_bias_out_and_accepted_ones_count_for_less():
    scene, keys = Scene(21, walk(range(21), 60, 5)), [0, 10, 20]
    true = true_boxes(scene)
    measured = true + np.array([-5, 0, 5, 0])
    measured[keys] = true[keys]
    drawn, accepted = (paired_iou(smoothed(scene, measured, keys, t), true).min() for t in (1, 0.4))
    assert drawn > 0.95 > accepted > paired_iou(measured, true).min()


def test_an_object_that_leaves_the_image_keeps_its_size_and_speed():
    scene = Scene(20, walk(range(20), 105, -6))
    true = true_boxes(scene)
    assert true[-1, 0] < -20
    assert smoothed(scene, true.clip(0)) == pytest.approx(true, abs=1.5)


def test_a_bouncing_object_is_not_smoothed_away_even_where_the_flow_is_wrong():
    scene = Scene(40, {f: (40 + 8 * f, 150 - 110 * abs(np.sin(f / 3))) for f in range(40)})
    true = true_boxes(scene)
    still = [
        StabilisedFrame(replace(f.features, flow=np.zeros((2, 2, 2)))) for f in scene.stabilised
    ]
    for frames in (scene.stabilised, still):
        assert paired_iou(smoothed(scene, true, frames=frames), true).min() > 0.7


def test_flow_carries_an_undetected_object_off_the_straight_line():
    scene = Scene(21, {f: (60 + 4 * f, 96 + 18 * np.sin(np.pi * f / 20)) for f in range(21)})
    labels = propagated(scene, [0, 20], lambda *_: Boxes.of())
    assert (
        paired_iou(labels[np.argsort(labels.frame)].xyxy, true_boxes(scene)).min() > 0.7
    )  # not 0.45


@pytest.mark.parametrize("swapped", [False, True])
def test_identities_that_were_swapped_in_a_crossing_are_swapped_back(swapped):
    scene = crossing()
    true = Boxes.concat(scene.truth(f).but(frame=f) for f in range(31))
    nodes = Nodes.of(scene.detections(), 0.85)
    given = true.track ^ (swapped & (true.frame >= 15))
    fixed = fix_id_switches(replace(nodes, boxes=true.but(track=given)), DEFAULTS)
    assert identities(scene, true.but(track=fixed)) == {(0, 0), (1, 1)}


def test_an_object_that_a_person_overlooked_once_is_missing_only_there():
    scene = Scene(31, walk(range(31), 60, 4))
    reviewed = {f: scene.truth(f).but(track=-1) for f in (0, 30)} | {15: Boxes.of()}
    labels = propagate(scene.detections(), reviewed, scene.stabilised, AssistantSettings())
    assert (sorted(labels.frame), len(set(labels.track))) == ([*range(15), *range(16, 31)], 1)


def test_an_object_in_plain_sight_keeps_its_boxes_up_to_a_key_frame_that_lacks_it():
    scene = Scene(31, walk(range(31), 60, 4))
    reviewed = {10: scene.truth(10).but(track=-1), 0: Boxes.of(), 30: Boxes.of()}
    labels = propagate(scene.detections(), reviewed, scene.stabilised, AssistantSettings())
    assert sorted(labels.frame) == list(range(1, 30))


def darting(frames=60):
    """It rests, and three times crosses five of its widths in four frames."""
    steps = np.zeros((frames, 2))
    steps[10:14], steps[28:32], steps[45:49] = (40, 20), (25, -25), (-40, 10)
    return dict(enumerate(np.array([50, 60]) + steps.cumsum(axis=0)))


def test_an_object_that_darts_is_followed_and_keeps_its_identity():
    scene = Scene(60, darting(), walk(range(60), 40, 0, y=160))
    labels = propagated(scene, [0, 59])
    assert (counts(scene, labels), len(set(labels.track))) == (Counts(right=120), 2)


def test_no_box_is_drawn_on_the_empty_line_of_an_object_that_darted_unseen():
    route = {f: (60, 60) if f < 20 else (200, 160) if f < 40 else (330, 60) for f in range(60)}
    scene = Scene(60, route)
    labels = propagated(scene, [0, 59], lambda f, truth: Boxes.of() if 20 <= f < 40 else truth)
    assert counts(scene, labels) == Counts(right=40, missed=20)


def test_among_objects_that_dart_the_frames_own_detections_prevail():
    """One is away for a frame, and another shows for three frames right after a reviewed one."""
    steps = np.zeros((90, 2))
    steps[4::6] = np.tile([(90, 0), (0, 60), (-90, 0), (0, -60)], (4, 1))[:15]
    route = dict(enumerate(np.array([60, 60]) + steps.cumsum(axis=0)))
    del route[43]
    scene = Scene(90, route, walk(range(61, 64), 300, 0, y=160))
    assert counts(scene, propagated(scene, [0, 60, 89])) == Counts(right=92)


def test_a_steady_object_keeps_its_box_where_the_detector_drops_a_frame_or_two():
    scene, rng = Scene(60, walk(range(60), 60, 3)), np.random.default_rng(0)

    def detect(frame, truth):
        return Boxes.of() if frame % 10 in (4, 5) else truth.moved(rng.normal(0, 2, 4))

    assert counts(scene, propagated(scene, [0, 59], detect)) == Counts(right=60)


def test_an_object_is_carried_behind_another():
    scene = Scene(60, walk(range(60), 190, 0), walk(range(60), 130, 2))
    labels = propagated(scene, [0, 59], lambda f, truth: truth[:1] if 22 < f < 38 else truth)
    assert (counts(scene, labels), len(identities(scene, labels))) == (Counts(right=120), 2)


def test_an_object_that_is_lost_in_open_view_is_the_one_that_turns_up():
    scene = Scene(40, walk(range(12), 100, 2) | walk(range(25, 40), 220, 2))
    assert len(set(propagated(scene, [0, 39]).track)) == 1


def test_the_ids_that_a_person_gave_bind_the_tracks():
    scene = Scene(21, walk(range(21), 60, 2), walk(range(21), 260, 2))
    reviewed = {0: scene.truth(0), 20: scene.truth(20).but(track=[1, 0])}
    labels = propagate(scene.detections(), reviewed, scene.stabilised, AssistantSettings())
    first, last = (own.track[own.xyxy[:, 0].argsort()] for own in labels.by_frame(21)[::20])
    assert first.tolist() == last.tolist()[::-1]


def test_the_score_of_a_reviewed_box_is_not_read():
    scene = Scene(5, walk(range(5), 60, 4))
    reviewed = {frame: scene.truth(frame).but(score=0.1) for frame in (0, 4)}
    nothing = scene.detections(lambda *_: Boxes.of())
    labels = propagate(nothing, reviewed, scene.stabilised, AssistantSettings())
    assert labels.score[np.argsort(labels.frame)].tolist() == [1, 0.5, 0.5, 0.5, 1]


@pytest.mark.parametrize("seed", range(12))
def test_any_boxes_give_one_box_a_track_and_frame_and_leave_reviews_alone(seed):
    rng = np.random.default_rng(seed)

    def anything(*_):
        centres = rng.uniform([0, 0], [384, 192], (rng.integers(5), 2)) * rng.choice([0.1, 1])
        sides = np.exp(rng.uniform(*rng.choice([(-3, 6), (3, 4)]), centres.shape))
        return Boxes.of(to_xyxy(np.hstack([centres, sides])), score=rng.choice([0.1, 0.9, 1]))

    scene = Scene(int(rng.integers(1, 25)))
    reviewed = {int(frame): anything() for frame in rng.integers(scene.frames, size=5)}
    labels = propagate(scene.detections(anything), reviewed, scene.stabilised, AssistantSettings())
    assert np.isfinite(labels.xyxy).all()
    assert len(set(zip(labels.track, labels.frame, strict=True))) == len(labels)
    for frame, boxes in reviewed.items():
        assert sorted(labels[labels.frame == frame].xyxy.tolist()) == sorted(boxes.xyxy.tolist())


def test_a_false_object_that_flickers_off_in_the_reviewed_frame_stays_deleted():
    ghost = Boxes.of(box_at(50, 50), score=0.99)
    labels = propagated(Scene(21), [0, 20], lambda f, _: ghost if 0 < f < 12 else Boxes.of())
    assert len(labels) == 0
