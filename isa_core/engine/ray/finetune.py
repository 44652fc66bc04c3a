"""`--train full` with Ray Train: each worker has a part of every batch."""

import tempfile
import uuid
from itertools import islice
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
from isa_core.progress import Progress
from isa_core.training.finetune import FineTuneJob, FineTuner, ProcessGroup


def tune_together(
    tuning: FineTuneJob, seat: WorkerResources, models: Path, progress: Progress
) -> None:
    """Leaves the result in `tuning.state`. After a worker's death, all go on from there."""
    models.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(".ray", "tuning-", models, True) as scratch:
        folder, seen = Path(scratch), 0
        tuning.network.save(folder / "start")
        (losses := folder / "losses").touch()
        ticks = progress.track(range(tuning.steps + 1), "Fine-tuning", tuning.steps)
        next(ticks)

        def follow() -> None:
            nonlocal seen
            new = losses.read_text().split("\n")[seen:-1]
            for line in new:
                progress.loss(float(line))
            list(islice(ticks, len(new)))
            seen += len(new)
            progress.waiting()

        job = ray.put(tuning._replace(network=None))  # type: ignore[arg-type]
        workers = min(seat.seats, tuning.settings.batch)
        task = ray.remote(num_cpus=0, max_retries=RETRIES, max_calls=1)(_fit)
        list(finished([task.remote([job], seat, workers, folder)], follow, force=True))
        list(ticks)


def _fit(job: list[Any], seat: WorkerResources, workers: int, folder: Path) -> None:
    """A task, so that the engine can watch it and end it."""
    needs = {"CPU": seat.cpus, "memory": seat.memory} | ({"GPU": 1} if seat.gpus else {})
    DataParallelTrainer(
        _work,
        train_loop_config={"job": job[0], "device": seat.device, "folder": folder},
        scaling_config=train.ScalingConfig(
            num_workers=workers, use_gpu=bool(seat.gpus), resources_per_worker=needs
        ),
        run_config=train.RunConfig(
            storage_path=str(folder), failure_config=train.FailureConfig(max_failures=RETRIES)
        ),
    ).fit()
    if (fault := folder / "fault").exists():
        raise IsaError(fault.read_text(encoding="utf-8"))


def _work(config: dict[str, Any]) -> None:
    context, folder, tuning = train.get_context(), config["folder"], ray.get(config["job"])
    team = ProcessGroup(context.get_world_rank(), context.get_world_size(), _all_reduce)
    device = choose_device(config["device"])
    # They meet through a file. Ray's own way for torch listens on every network interface.
    meeting = broadcast_from_rank_zero(str(folder / uuid.uuid4().hex))
    distributed.init_process_group(
        "nccl" if device.type == "cuda" else "gloo",
        store=distributed.FileStore(meeting, team.size),
        rank=team.rank,
        world_size=team.size,
    )
    try:
        network = load_network(str(folder / "start"), device, Progress())
        report = Progress() if team.rank else _Losses(folder / "losses")
        FineTuner(tuning._replace(network=network), report, team).run()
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
