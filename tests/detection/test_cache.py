"""The feature cache: its limit, its precision, and what happens when files of it are lost."""

import shutil
from collections import namedtuple

import numpy as np
import pytest
import torch

from isa_core import IsaError, Progress, Session
from isa_core.api.aquarium import CLASSES
from isa_core.detection.cache_limit import find_room
from isa_core.detection.pca import quantise
from isa_core.engine.runtime import RuntimeConfig
from isa_core.engine.worker import Worker
from isa_core.settings import make_settings
from tests.support.helpers import answer_truthfully, exported, request_of, set_setting


def cached(session):
    """The projection, and then the frames."""
    return [*session.path.glob("cache/*/*.safetensors"), *sorted(session.path.rglob("*.zst"))]


def disk_with(monkeypatch, free):
    usage = namedtuple("usage", "free")(free)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)


@pytest.fixture(scope="module")
def answered(second_round, footage, tmp_path_factory):
    """A session whose second round is answered, and a copy of it after the next step."""
    before = Session(shutil.copytree(second_round, tmp_path_factory.mktemp("before") / "s"))
    answer_truthfully(before, footage)
    after = Session(shutil.copytree(before.path, tmp_path_factory.mktemp("after") / "s"))
    after.step()
    return before, after


@pytest.mark.parametrize(("limit", "most"), [("0.6 MB", 6e5), ("0 MB", 1e5)])
def test_a_limit_is_kept_and_changes_no_label(answered, tmp_path, limit, most):
    before, later = answered
    assert sum(path.stat().st_size for path in cached(before)) > 7e5
    tight = Session(shutil.copytree(before.path, tmp_path / "s"))
    set_setting(tight, "cache_limit", limit)
    tight.step()
    assert sum(path.stat().st_size for path in cached(tight)) <= most
    assert exported(tight) == exported(later) and request_of(tight) == request_of(later)
    if most > 1e5:
        assert {f"{at:06d}" for at in (0, 15, 30, 44, 59)} <= {path.stem for path in cached(tight)}


@pytest.mark.parametrize("which", [slice(1, None, 7), slice(0, 1)], ids=["frames", "projection"])
def test_damaged_files_are_made_again(answered, tmp_path, which):
    before, later = answered
    damaged = Session(shutil.copytree(before.path, tmp_path / "s"))
    for path in cached(damaged)[which]:
        path.write_bytes(path.read_bytes()[:500])
    damaged.step()
    assert exported(damaged) == exported(later)
    sound = {path.name: path.read_bytes() for path in cached(later)}
    needed = [path for n, path in enumerate(cached(damaged)) if not n or int(path.stem) % 4 == 0]
    assert len(needed) == 16 and all(path.read_bytes() == sound[path.name] for path in needed)


def test_a_cache_of_the_first_release_is_replaced(answered, tmp_path):
    before, later = answered
    old = Session(shutil.copytree(before.path, tmp_path / "s"))
    for path in cached(old)[1:]:
        path.rename(path.with_suffix(".safetensors"))
    old.step()
    assert exported(old) == exported(later) and not list(old.path.glob("cache/*/*/*.safetensors"))


def test_the_default_limit_leaves_half_the_disk(tmp_path, monkeypatch):
    for free, held, room in ((900e9, 0, 50e9), (10e9, 0, 5e9), (5e9, 5e9, 5e9)):
        disk_with(monkeypatch, free)
        assert find_room(tmp_path / "new" / "cache", None, 100e9, held) == room


def test_init_tells_time_and_space_and_refuses_a_disk_that_is_too_full(
    tmp_path, footage, tiny_model, isa, monkeypatch
):
    options = footage / "tank.mp4", "--classes", ",".join(CLASSES), "--model", tiny_model
    told = isa("init", tmp_path / "a", *options).stderr
    assert "The scan will take about" in told and "its cache 3 MB to 11 MB, depending on" in told
    told = isa("init", tmp_path / "b", *options, "--cache-limit", "5mb", "--frame-stride", 1).stderr
    assert "its cache 11 MB. The cache is limited to 5 MB, or 46% of the frames" in told
    disk_with(monkeypatch, 50e6)
    assert "the disk has 50 MB free" in isa("init", tmp_path / "c", *options, code=1).stderr
    assert not (tmp_path / "c").exists()
    with pytest.raises(IsaError, match="Make room"):
        Session(tmp_path / "a").step()


@pytest.mark.parametrize(
    ("text", "size"),
    [("50 GB", 50e9), ("1.5t", 1.5e12), (" 2GiB ", 2**31), ("Auto", None), (50, 0), ("1,5 GB", 0)],
)
def test_a_size_is_read_as_people_type_it_and_needs_its_unit(text, size):
    if size == 0:
        with pytest.raises(IsaError, match="with its unit"):
            make_settings({"cache_limit": text})
    else:
        assert make_settings({"cache_limit": text}).cache_bytes == size


def test_eight_bits_keep_each_channel_to_its_own_scale():
    rng = torch.Generator().manual_seed(0)
    grids = torch.randn(2, 9, 9, 3, generator=rng) * torch.tensor([0, 1, 500])
    steps, scales = quantise(grids)
    error = np.abs(steps * scales[:, None, None] - grids.numpy()).max(axis=(0, 1, 2))
    assert steps.dtype == np.int8 and (error <= np.array([0, 1, 500]) / 60).all()


@pytest.mark.parametrize("tiles", [1, 3])
def test_batches_give_the_scans_of_single_frames_also_when_memory_runs_out(session, tiles):
    workspace = session._workspace
    settings = workspace.settings().model_copy(update={"tiles": tiles})
    config = RuntimeConfig(workspace.cache, workspace.models, settings, workspace.clips, [["fish"]])
    (worker := Worker(config, Progress())).open_cache(None)
    scanner, clip, batches = worker.features.scanner, workspace.clips[0], []
    alone = [next(scanner.scan(clip, [at])) for at in range(3, 10)]
    forward = scanner._detector.forward

    def limited(images):
        if len(images) > 5:
            raise torch.OutOfMemoryError
        batches.append(len(images))
        return forward(images)

    scanner._batcher.pixels, scanner._detector.forward = 10**7, limited
    for one, other in zip(alone, scanner.scan(clip, range(3, 10)), strict=True):
        assert one.key == other.key and np.array_equal(one.flow, other.flow)
        assert one.xyxy == pytest.approx(other.xyxy, abs=1)
        for level in range(3):
            a, b = (scan.maps[level] * scan.scales[level] for scan in (one, other))
            assert np.linalg.norm(a - b) < 0.1 * np.linalg.norm(a)
    assert max(batches) > 1
