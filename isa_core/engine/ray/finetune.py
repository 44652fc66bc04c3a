"""`--train full` with Ray Train: each worker has a part of every batch."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

import ray
from ray import train
from ray.train.backend import Backend
from ray.train.collective import broadcast_from_rank_zero
from ray.train.torch import TorchConfig, TorchTrainer, get_device
from torch import distributed

from exchange.errors import IsaError
from isa_core.detection.detectors.loading import load_network
from isa_core.devices import choose_device
from isa_core.engine.ray.resources import POLL_SECONDS, RETRIES, WorkerResources, failure
from isa_core.faults import device_faults
from isa_core.progress import Counter, Progress
from isa_core.training.finetune import FineTuneJob, FineTuner, SmallerBatchNeeded


class _SharedGpus(Backend):
    share_cuda_visible_devices = True  # NCCL needs to see the other cards of its machine


class _FileRendezvous(TorchConfig):
    """Ray's set-up of torch, without its process group. The workers would meet at a port that is
    open on every network interface and asks for no password, so they meet through a file."""

    @property
    def backend_cls(self) -> type[Backend]:
        return _SharedGpus


def fine_tune_on_ray(
    job: FineTuneJob, resources: WorkerResources, models: Path, progress: Progress
) -> None:
    """Leaves the result in `job.state`. After a worker's death, all go on from there."""
    models.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(".ray", "tuning-", models, True) as scratch:
        folder, seen = Path(scratch), 0
        job.network.save(folder / "start")
        (losses := folder / "losses").touch()
        counter = Counter(progress, "Fine-tuning", job.steps)

        def follow() -> None:
            nonlocal seen
            new = losses.read_text().split("\n")[seen:-1]
            for line in new:
                progress.loss(float(line))
            counter.add(len(new))
            seen += len(new)
            progress.waiting()

        job_ref = ray.put(job._replace(network=None))  # type: ignore[arg-type]
        workers = min(resources.workers, job.settings.batch)
        fit = ray.remote(num_cpus=0, max_retries=RETRIES, max_calls=1)(_fit)
        task = fit.remote([job_ref], resources, workers, folder)
        try:
            while not ray.wait([task], timeout=POLL_SECONDS)[0]:
                follow()
            ray.get(task)
        except ray.exceptions.RayError as error:
            raise failure(error) from error
        finally:
            if ray.is_initialized():
                ray.cancel(task, force=True)
        follow()
        counter.finish()


def _fit(job_ref: list[Any], resources: WorkerResources, workers: int, folder: Path) -> None:
    """A task, so that the engine can watch it and end it."""
    needs = {"CPU": resources.cpus, "memory": resources.memory} | (
        {"GPU": 1} if resources.gpus else {}
    )
    TorchTrainer(
        _work,
        torch_config=_FileRendezvous(),
        train_loop_config={"job": job_ref[0], "folder": folder},
        scaling_config=train.ScalingConfig(
            num_workers=workers, use_gpu=bool(resources.gpus), resources_per_worker=needs
        ),
        run_config=train.RunConfig(
            storage_path=str(folder), failure_config=train.FailureConfig(max_failures=2 * RETRIES)
        ),
    ).fit()
    if (fault := folder / "fault").exists():
        raise IsaError(fault.read_text(encoding="utf-8"))


def _work(config: dict[str, Any]) -> None:
    """If one worker fails, Ray starts them all again. What they must know then is in files."""
    context, folder, job = train.get_context(), config["folder"], ray.get(config["job"])
    rank, size = context.get_world_rank(), context.get_world_size()
    rendezvous = broadcast_from_rank_zero(str(folder / uuid.uuid4().hex))
    if (folder / "fault").exists():
        return
    limits = [int(path.suffix[1:]) for path in folder.glob("micro-batch.*")]
    try:
        with device_faults():
            device = choose_device(str(get_device()))
            backend = "nccl" if device.type == "cuda" else "gloo"
            store = distributed.FileStore(rendezvous, size)
            distributed.init_process_group(backend, store=store, rank=rank, world_size=size)
            job = job._replace(network=load_network(str(folder / "start"), device, Progress()))
            report = Progress() if rank else _Losses(folder / "losses")
            FineTuner(job, report, min(limits, default=None), parallel=True).run()
    except SmallerBatchNeeded as smaller:
        (folder / f"micro-batch.{smaller.images}").touch()
        raise
    except IsaError as error:
        (folder / "fault").write_text(str(error), encoding="utf-8")
        raise
    distributed.destroy_process_group()


class _Losses(Progress):
    def __init__(self, path: Path) -> None:
        self._path = path

    def loss(self, value: float) -> None:
        with self._path.open("a") as file:
            file.write(f"{value}\n")
