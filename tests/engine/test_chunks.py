from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from exchange.boxes import Boxes
from exchange.formats import coco
from isa_core import Session, evaluate
from isa_core.api.aquarium import CLASSES
from isa_core.engine import chunks
from isa_core.engine.labeller import tidy
from isa_core.engine.params import ChunkParams, EngineParams
from isa_core.engine.runtime import RuntimeConfig
from isa_core.media.clip import Chunk
from isa_core.settings import make_settings
from isa_core.store.joining import join_chunks
from tests.support.staging import clips_of


def config_of(clips, **settings):
    return RuntimeConfig(None, None, make_settings(settings), clips, [])


spans = st.lists(st.tuples(st.integers(0, 39), st.integers(1, 40)), max_size=6)


@given(spans, st.integers(1, 15))
def test_tracks_that_were_cut_into_chunks_are_whole_again(lives, length):
    whole = tidy(
        Boxes.concat(
            Boxes.of([30 * at, 50 * lane, 30 * at + 20, 50 * lane + 20], track=lane, frame=at)
            for lane, (start, frames) in enumerate(lives)
            for at in range(start, min(40, start + frames))
        )
    )
    parts = [
        Chunk(c, range(at, min(40, at + length))) for c in (0, 1) for at in range(0, 40, length)
    ]
    own = (whole[(whole.frame >= p.frames.start) & (whole.frame <= p.frames.stop)] for p in parts)
    first, second = join_chunks(zip(parts, map(tidy, own), strict=True), 2)
    assert np.array_equal(first.xyxy, whole.xyxy) and np.array_equal(first.track, whole.track)
    assert np.array_equal(second.track, whole.track + len(lives))


def test_a_chunk_of_large_frames_is_shorter_and_self_training_takes_a_sample():
    hour = clips_of([90_000], size=(3840, 2160))
    usual, tiled = (chunks.lay_out(config_of(hour, tiles=n)) for n in (1, 4))
    assert [at for chunk in tiled for at in chunk.frames] == list(range(90_000))
    assert len(tiled[0].frames) < 60 < len(usual[0].frames) <= 600
    sample = chunks.excerpts(config_of(hour))
    assert sum(len(part.frames) for part in sample) <= 1500
    assert sample[0].frames.start < 3000 and sample[-1].frames.start > 87_000


@pytest.mark.slow
def test_seams_cost_neither_boxes_nor_identities(tmp_path, footage, tiny_model):
    settings = {"model": str(tiny_model), "max_side": 320, "training": {"steps": 100}}
    Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, **settings)
    session = Session(tmp_path / "s", params=EngineParams(chunks=ChunkParams(max_frames=14)))
    truth = coco.load(footage / "truth.json")
    coco.write(tmp_path / "keys.json", replace(truth, pictures=truth.pictures[::5]))
    session.import_labels(tmp_path / "keys.json", reviewed=True)
    session.auto()
    session.export(tmp_path / "labels.json")
    assert evaluate(tmp_path / "labels.json", footage / "truth.json").counts.f1 > 0.9
    frames = [set(image.boxes.track) for image in session.labels().pictures]
    assert all(len(frames[at] & frames[at - 1]) >= len(frames[at]) - 1 for at in (14, 28, 42, 56))
    assert len(set().union(*frames)) <= 12  # of 6 true ones
