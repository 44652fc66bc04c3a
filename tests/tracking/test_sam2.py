"""`--tracker sam2`."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import NO_TRACK, Boxes
from exchange.document import Document, ImageLabels
from exchange.formats import coco
from isa_core import IsaError, Session
from isa_core.geometry import iou
from isa_core.identities import HINT_GROUPS
from isa_core.media.video import read_video
from isa_core.tracking.params import Sam2Params
from isa_core.tracking.sam2 import Sam2, mask_box
from isa_core.tracking.sam2_propagation import add_margins, join_windows, plan_windows
from tests.support import tiny
from tests.support.helpers import drop, set_setting

PARAMS = Sam2Params()
LONGEST = PARAMS.max_frames


@given(st.sets(st.integers(0, 79), min_size=1))
def test_windows_are_short_and_reach_every_frame_near_a_reviewed_one(keys):
    windows = plan_windows(sorted(keys), 80, LONGEST)
    assert all(w[0] in keys and 1 < len(w) <= LONGEST + 1 and not keys & {*w[1:]} for w in windows)
    near = {at for at in range(80) if min(abs(at - key) for key in keys) <= LONGEST}
    assert {at for window in windows for at in window} | keys == near


def test_a_mask_is_boxed_without_its_specks():
    logits = np.full((16, 16), -5.0)
    assert np.isnan(mask_box(logits, 64, PARAMS)).all()
    logits[4:12, 2:8], logits[15, 15] = 5, 5
    assert mask_box(logits, 64, PARAMS) * 16 == pytest.approx([2, 4, 8, 12])


def test_boxes_keep_the_margins_that_were_drawn():
    drawn = Boxes.of([[8, 8, 22, 22], [50, 50, 60, 60]], label=[1, 0])
    masks = np.array([[10, 10, 20, 20], [30, 10, 50, 30], [np.nan] * 4])
    wrong = np.tile([0.0, 0, 100, 100], (3, 1))
    found = add_margins(drawn, range(9, 6, -1), np.stack([masks, wrong], axis=1), PARAMS)
    assert found.xyxy.tolist() == [[26, 6, 54, 34]] and (found.frame[0], found.label[0]) == (8, 1)


def test_windows_that_meet_share_track_ids_unless_a_person_set_them():
    left, right = [0, 0, 10, 10], [50, 0, 60, 10]
    reviewed = {0: Boxes.of([left, right]), 2: Boxes.of([left, right])}
    crossed = Boxes.of([right, left], track=[0, 1], frame=1)
    runs = {range(2): Boxes.of([left, right], track=[0, 1], frame=1), range(2, 0, -1): crossed}
    hinted, boxes = join_windows(reviewed, runs, PARAMS)
    assert len(boxes) == 2 and len({*hinted[0].track, NO_TRACK}) == 3
    assert hinted[0].track.tolist() == hinted[2].track.tolist()[::-1]
    assert len(set(hinted[0].track // HINT_GROUPS)) == 2
    given_ids = {at: boxes.but(track=[7, NO_TRACK]) for at, boxes in reviewed.items()}
    assert all(
        b.track.tolist() == [7, NO_TRACK] for b in join_windows(given_ids, runs, PARAMS)[0].values()
    )


def test_a_round_follows_each_window_once_in_both_directions(
    session, footage, tmp_path, monkeypatch
):
    set_setting(session, "tracker", "sam2")
    set_setting(session, "tracker_model", str(tiny.save_tiny_sam(tmp_path / "sam")))
    fish = [p.boxes.xyxy[p.boxes.track == 3] for p in coco.load(footage / "truth.json").pictures]
    frames = {image.tobytes(): n for n, image in read_video(footage / "tank.mp4", {*range(60)})}
    seen = []

    def oracle(_, images, xyxy):
        assert xyxy == pytest.approx(fish[30], abs=0.01)
        for image in images:
            seen.append(frames[image.tobytes()])
            yield fish[seen[-1]], np.ones(1)

    monkeypatch.setattr(Sam2, "follow", oracle)
    x1, y1, x2, y2 = fish[30][0]
    drop(session, {0: [], 30: [[x1, y1, x2 - x1, y2 - y1]], 59: []})
    session.step()
    images = session.labels().pictures
    assert all(iou(images[n].boxes.xyxy, fish[n]).max() > 0.7 for n in range(19, 42))
    drop(session, {15: [], 44: []})
    session.step()
    assert seen == [*range(30, 29 - LONGEST, -1), *range(30, 31 + LONGEST)]


def test_imported_proposals_stay_beside_what_is_followed(session, footage, tmp_path, monkeypatch):
    set_setting(session, "tracker", "sam2")
    set_setting(session, "tracker_model", str(tiny.save_tiny_sam(tmp_path / "sam")))
    monkeypatch.setattr(Sam2, "follow", lambda _, images, xyxy: ((xyxy, 1) for _ in images))
    drawn, imported = Boxes.of([20, 20, 80, 60]), Boxes.of([300, 200, 380, 260])
    frames = range(34, 41)
    images = [ImageLabels(f"{n}.jpg", imported, 512, 320, "tank.mp4", n) for n in frames]
    coco.write(tmp_path / "proposals.json", Document(["fish"], images))
    session.import_labels(tmp_path / "proposals.json", reviewed=False)
    drop(session, {0: [], 30: [[20, 20, 60, 40]], 59: []})
    session.step()
    for image in session.labels().pictures[frames.start : frames.stop]:
        assert all(iou(image.boxes.xyxy, b.xyxy).max() > 0.8 for b in (drawn, imported))


def test_another_kind_of_model_is_refused_at_init(quick, footage, tmp_path):
    settings = quick | {"tracker": "sam2", "tracker_model": quick["model"]}
    with pytest.raises(IsaError, match="cannot be used as a tracker"):
        Session.create(tmp_path / "s", footage, ["fish"], **settings)
