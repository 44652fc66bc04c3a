"""A real Ray on this machine's loopback."""

import ipaddress
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress

import numpy as np
import psutil
import pytest
import torch

from isa_core import IsaError, Progress, Session
from isa_core.api.aquarium import CLASSES
from isa_core.engine.params import ChunkParams, EngineParams
from isa_core.engine.ray import connection
from tests.support import stills, tiny
from tests.support.helpers import answer_truthfully, exported, request_of, until

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def address():
    on_sigterm = signal.getsignal(signal.SIGTERM)
    with pytest.MonkeyPatch.context() as patch, ExitStack() as stack:
        patch.setenv("RAY_worker_niceness", "0")  # or they starve beside the other tests
        stack.enter_context(connection.connected("local", Progress()))
        import ray

        assert signal.getsignal(signal.SIGTERM) is on_sigterm
        yield ray.get_runtime_context().gcs_address


def ray_processes():
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            yield process, " ".join(process.cmdline())


def listening():
    for process, _ in ray_processes():
        with suppress(psutil.Error):
            for socket in process.net_connections():
                if socket.status == psutil.CONN_LISTEN:
                    found = ipaddress.ip_address(socket.laddr.ip)
                    yield getattr(found, "ipv4_mapped", None) or found


class Killer(Progress):
    """Kills one worker in the middle of each of these tasks."""

    def __init__(self, *tasks):
        self.left, self.listeners = set(tasks), set()

    def waiting(self):
        for process, title in ray_processes():
            if task := next((task for task in self.left if title.startswith(f"ray::{task}")), None):
                self.listeners |= set(listening())
                self.left.remove(task)
                process.kill()


def test_workers_give_the_same_labels_as_one_process_though_some_are_killed(
    address, session, footage, tmp_path, monkeypatch
):
    monkeypatch.setattr("isa_core.engine.scan._LOCAL_FRAMES", 5)
    params = EngineParams(chunks=ChunkParams(max_frames=20))
    session = Session(session.path, params=params)
    answer_truthfully(session, footage)
    killer = Killer("SessionWorker.scan", "SessionWorker.label")
    spread = Session(
        shutil.copytree(session.path, tmp_path / "spread" / "s"),
        killer,
        cluster="local",
        params=params,
    )
    session.step()
    spread.step()
    assert not killer.left
    until(lambda: not any("SessionWorker" in title for _, title in ray_processes()))
    assert exported(spread) == exported(session) and len(exported(spread)["annotations"]) > 60
    assert request_of(spread) == request_of(session)
    assert killer.listeners and all(ip.is_loopback for ip in killer.listeners)
    assert not any("/dashboard.py" in title for _, title in ray_processes())


def test_a_running_cluster_is_joined_by_its_address_from_within_the_session(address, session):
    command = [sys.executable, "-P", "-m", "isa_tui", "auto", ".", "--cluster", address]
    done = subprocess.run(command, cwd=session.path, capture_output=True, text=True)
    assert done.returncode == 0 and "Ray has" in done.stderr, done.stderr
    assert session.status().unlabelled_frames == 0


def test_a_workers_fault_is_told_as_it_would_be_without_one(address, footage, quick, tmp_path):
    video = shutil.copy(footage / "tank.mp4", tmp_path)
    session = Session.create(tmp_path / "s", video, CLASSES, cluster="local", **quick)
    session.step()
    (tmp_path / "tank.mp4").unlink()
    with pytest.raises(IsaError, match=r"^\S+tank.mp4: this footage is missing"):
        session.auto()


def test_fine_tuning_together_ends_as_it_does_alone_though_one_is_short_of_memory(
    address, tmp_path
):
    from isa_core.detection.detectors.loading import load_network
    from isa_core.engine.ray.finetune import fine_tune_on_ray
    from isa_core.engine.ray.resources import WorkerResources
    from isa_core.settings import TrainingSettings
    from isa_core.training.augmentation import make_sample
    from isa_core.training.finetune import FineTuneJob, FineTuner

    class Cramped(list):
        """Once it is used in the second worker, that has room for one image at a time."""

        def __getitem__(self, index):
            from isa_core.detection.detectors.base import Network

            def pixels(network, images):
                if len(images) > 1:
                    (tmp_path / "ran out").touch()
                    raise torch.OutOfMemoryError
                return torch.from_numpy(images).permute(0, 3, 1, 2).float()

            if torch.distributed.is_initialized() and torch.distributed.get_rank():
                Network.pixels = pixels
            return list.__getitem__(self, index)

    listeners, watcher = set(), Progress()
    watcher.waiting = lambda: listeners.update(listening())

    rng, model = np.random.default_rng(0), str(tiny.save_tiny("detr", tmp_path / "model"))
    drawn = (stills.draw(rng, (64, 64), [24]) for _ in range(6))
    samples = Cramped(make_sample(image, boxes.but(label=0)) for image, boxes in drawn)
    weights = {}
    for name in ("untrained", "alone", "together"):
        network = load_network(model, tiny.CPU, Progress())
        job = FineTuneJob(
            network, TrainingSettings(steps=12, batch=4), samples, 0, 1, tmp_path / name
        )
        if name == "together":
            fine_tune_on_ray(job, WorkerResources.find("cpu"), tmp_path / "models", watcher)
            assert job.state.exists() and (tmp_path / "ran out").exists()
        if name != "untrained":
            FineTuner(job, Progress()).run()
        weights[name] = torch.cat([w.detach().flatten() for w in network.module.parameters()])
    assert listeners and all(ip.is_loopback for ip in listeners)
    learnt = [weights[name] - weights["untrained"] for name in ("alone", "together")]
    assert torch.cosine_similarity(*learnt, dim=0) > 0.9


def test_ray_is_not_even_imported_unless_it_is_asked_for(session):
    code = (
        "import sys, isa_core; isa_core.Session(sys.argv[1]).auto(); sys.exit('ray' in sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code, session.path], check=True)


def test_without_ray_a_cluster_is_refused_at_once(footage, quick, tmp_path, monkeypatch):
    monkeypatch.setattr(connection, "find_spec", lambda _: None)
    with pytest.raises(IsaError, match=r"pip install '\.\[ray\]'"):
        Session.create(tmp_path / "s", footage / "tank.mp4", CLASSES, cluster="local", **quick)
    assert not (tmp_path / "s").exists()
