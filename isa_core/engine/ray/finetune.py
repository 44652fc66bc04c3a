"""`--train full` with Ray Train: each worker has a part of every batch."""

import tempfile
import uuid
from pathlib import Path
from typing import Any

import ray
import torch
from ray import train
from ray.train.collective import broadcast_from_rank_zero
from ray.train.v2.api.data_parallel_trainer import DataParallelTrainer
from torch import distributed

from exchange.errors import IsaError
from isa_core.detection.detectors.loading import load_network
from isa_core.devices import choose_device
from isa_core.engine.ray.tasks import RETRIES, WorkerResources, finished
from isa_core.progress import Counter, Progress
from isa_core.training.finetune import FineTuneJob, FineTuner, ProcessGroup


def fine_tune_on_ray(
    job: FineTuneJob, resources: WorkerResources, models: Path, progress: Progress
) -> None:
    """Leaves the result in `tuning.state`. After a worker's death, all go on from there."""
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
        task = ray.remote(num_cpus=0, max_retries=RETRIES, max_calls=1)(_fit)
        list(finished([task.remote([job_ref], resources, workers, folder)], follow, force=True))
        counter.finish()


def _fit(job_ref: list[Any], resources: WorkerResources, workers: int, folder: Path) -> None:
    """A task, so that the engine can watch it and end it."""
    needs = {"CPU": resources.cpus, "memory": resources.memory} | (
        {"GPU": 1} if resources.gpus else {}
    )
    DataParallelTrainer(
        _work,
        train_loop_config={"job": job_ref[0], "device": resources.device, "folder": folder},
        scaling_config=train.ScalingConfig(
            num_workers=workers, use_gpu=bool(resources.gpus), resources_per_worker=needs
        ),
        run_config=train.RunConfig(
            storage_path=str(folder), failure_config=train.FailureConfig(max_failures=RETRIES)
        ),
    ).fit()
    if (fault := folder / "fault").exists():
        raise IsaError(fault.read_text(encoding="utf-8"))


def _work(config: dict[str, Any]) -> None:
    context, folder, job = train.get_context(), config["folder"], ray.get(config["job"])
    group = ProcessGroup(context.get_world_rank(), context.get_world_size(), _all_reduce)
    device = choose_device(config["device"])
    # They meet through a file. Ray's own way for torch listens on every network interface.
    rendezvous = broadcast_from_rank_zero(str(folder / uuid.uuid4().hex))
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        store=distributed.FileStore(rendezvous, group.size),
        rank=group.rank,
        world_size=group.size,
    )
    try:
        network = load_network(str(folder / "start"), device, Progress())
        report = Progress() if group.rank else _Losses(folder / "losses")
        FineTuner(job._replace(network=network), report, group).run()
    except IsaError as error:  # trying again would not help
        (folder / "fault").write_text(str(error), encoding="utf-8")
    finally:
        distributed.destroy_process_group()


def _all_reduce(values: torch.Tensor) -> None:
    distributed.all_reduce(values)


class _Losses(Progress):
    def __init__(self, path: Path) -> None:
        self._path = path

    def loss(self, value: float) -> None:
        with self._path.open("a") as file:
            file.write(f"{value}\n")
