"""Classes that the detector knows by another name."""

from dataclasses import replace

import numpy as np
import pytest

from benchmarks.runs import runtime_of
from exchange.boxes import Boxes
from isa_core import IsaError, Session
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.class_names import find_labels, split_pairs
from isa_core.training.ensemble import Ensemble, Ensembles

LABELS = ["person", "car", "sports ball"]


def test_a_pair_names_a_label_and_any_other_name_stays_whole():
    given = ["player = Person", "referee=person", "pH=7", "ball", "=car"]
    names, pairs = split_pairs(given, LABELS)
    assert names == ["player", "referee", "pH=7", "ball", "=car"]
    assert find_labels([[name] for name in names], LABELS, pairs) == [[0], [0], [], [2], []]
    assert find_labels([["keeper", "player"]], LABELS, pairs) == [[0]]
    with pytest.raises(IsaError, match="Write player=person"):
        split_pairs(["player=persn"], LABELS)


def test_a_session_keeps_the_pair_in_its_settings(tmp_path, footage, quick, isa):
    session = Session.create(tmp_path / "s", footage / "tank.mp4", "diver=person,fish", **quick)
    assert session.status().classes == ["diver", "fish"]
    assert 'detected_as = ["diver=person"]' in (session.path / "isa.toml").read_text()
    assert session.is_of(footage / "tank.mp4", ["diver=person", "fish"])


def test_the_label_that_matches_the_reviewed_boxes_is_learnt_and_stored():
    corners = np.arange(4)[:, None] * 20 + [0, 0, 10, 10]
    frame = FrameFeatures(corners, np.eye(3)[[1, 1, 1, 2]], [], None, None, 0, (100, 100))
    reviewed = Boxes.of([*corners[:3], [0, 50, 10, 60]], [0, 0, 0, 1])
    blank = Ensemble.uncalibrated([[], []], None, 0.85)
    learnt = blank.with_learnt_counterparts([(frame, reviewed)])
    assert learnt.counterparts == [[1], []] and len(next(learnt.candidates([frame]))) == 3
    restored = Ensembles.restore(Ensembles(learnt, learnt).as_bytes(), blank)
    assert restored.for_images.counterparts == [[1], []]
    named = replace(blank, counterparts=[[0], []]).with_learnt_counterparts([(frame, reviewed)])
    assert named.counterparts == [[0], []]


def test_without_a_trained_model_the_labels_are_those_of_the_present_detector(session):
    stale = Ensemble.uncalibrated([[90], [1]], None, 0.85)
    checkpoints = runtime_of(session._workspace)[1].worker.checkpoints
    loaded = checkpoints.load(None, Ensembles(stale, stale).as_bytes())
    assert [ensemble.counterparts for ensemble in loaded.ensembles] == [[[], []]] * 2
