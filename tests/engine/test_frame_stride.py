"""Frame skipping in a whole session."""

import numpy as np
import pytest

from isa_core import Session
from isa_core.detection.cache import FeatureCache
from isa_core.media.video import write_video
from tests.support.helpers import drop, request_of

SQUARE = [40, 30, 32, 32]


@pytest.mark.parametrize("stride", [1, 4])
def test_every_frame_gets_boxes_and_can_be_asked_for_and_none_is_scanned_twice(
    tmp_path, quick, monkeypatch, stride
):
    image = np.full((96, 128, 3), 40, np.uint8)
    image[30:62, 40:72] = 230
    write_video(tmp_path / "still.mp4", [image] * 41, 25)
    stored, put = [], FeatureCache.put
    monkeypatch.setattr(
        FeatureCache, "put", lambda *own: (stored.append(own[2].key.position), put(*own))[1]
    )
    settings = quick | {"frame_stride": stride, "training": {"steps": 40}}
    session = Session.create(tmp_path / "s", tmp_path / "still.mp4", ["square"], **settings)
    session.step()
    drop(session, {image["frame_index"]: [SQUARE] for image in request_of(session)["images"]})
    session.step()
    assert all(len(picture.boxes) == 1 for picture in session.labels().pictures)
    assert len(stored) == 41 if stride == 1 else len(stored) < 20

    wanted = min(set(range(41)) - set(stored), default=1)
    session.decide.ask(wanted)
    assert wanted in [image["frame_index"] for image in request_of(session)["images"]]
    drop(session, {wanted: [SQUARE]}, "one.json")
    session.step()
    assert wanted in stored and len(stored) == len(set(stored))
