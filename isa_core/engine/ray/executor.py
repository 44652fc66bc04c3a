"""Running jobs on Ray. Workers write only files of the cache, and the engine all the rest."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from typing import Any

import ray

from exchange.errors import IsaError
from isa_core.engine.chunks import LabelJob
from isa_core.engine.executor import ScanJobs
from isa_core.engine.ray.tasks import WorkerResources, finished
from isa_core.engine.runtime import RuntimeConfig
from isa_core.engine.worker import Worker
from isa_core.progress import Counter, Progress
from isa_core.store.records import ChunkLabels
from isa_core.training.checkpoints import TrainedModel
from isa_core.training.ensemble import Ensembles
from isa_core.training.finetune import FineTuneJob

_MAX_SCAN_FRAMES = 200
"""In one task."""

ConfigRef = tuple[str, Any]
"""An id, and the config in Ray's object store. In a tuple, Ray does not fetch it for each task."""
CheckpointRef = tuple[str | None, bytes]
"""A saved model's name, and its ensembles."""

_workers: dict[str, Worker] = {}
"""In a Ray worker: that of the latest config, from one task to the next."""


class RayExecutor:
    def __init__(self, config: RuntimeConfig, progress: Progress) -> None:
        self._progress, self._models = progress, config.models
        self._resources = WorkerResources.find(config.settings.device)
        settings = config.settings.model_copy(update={"device": self._resources.device})
        self._config = uuid.uuid4().hex, ray.put(replace(config, settings=settings))

    def scan(self, jobs: ScanJobs) -> None:
        frames = sum(len(positions) for _, positions in jobs)
        size = min(_MAX_SCAN_FRAMES, -(-frames // self._resources.workers))
        parts = [(n, own[at : at + size]) for n, own in jobs for at in range(0, len(own), size)]
        submit = self._resources.remote(_scan)
        tasks = [submit(self._config, *part) for part in parts]
        for _ in self._tracked(tasks, "Scanning", [len(own) for _, own in parts]):
            pass

    def label(
        self, jobs: Sequence[LabelJob], model: TrainedModel
    ) -> Iterator[tuple[int, ChunkLabels]]:
        submit = self._resources.remote(_label)
        checkpoint = ray.put((model.name, model.ensembles.as_bytes()))
        tasks = [submit(self._config, job, checkpoint) for job in jobs]
        return self._tracked(tasks, "Labelling", [len(job.context) for job in jobs])

    def fine_tune(self, job: FineTuneJob) -> None:
        from isa_core.engine.ray.finetune import fine_tune_on_ray  # Ray Train is slow to import

        fine_tune_on_ray(job, self._resources, self._models, self._progress)

    def _tracked(self, tasks: list[Any], stage: str, sizes: list[int]) -> Iterator[tuple[int, Any]]:
        counter = Counter(self._progress, stage, sum(sizes))
        for index, result in finished(tasks, self._progress.waiting):
            yield index, result
            counter.add(sizes[index])
        counter.finish()


def _scan(config: ConfigRef, number: int, positions: Sequence[int]) -> None:
    features = _worker(config).features
    clip = features.clips[number]
    for _ in features.fill(clip, [at for at in positions if not features.cache.has(clip, at)]):
        pass


def _label(config: ConfigRef, job: LabelJob, checkpoint: CheckpointRef) -> ChunkLabels:
    unreported = Counter(Progress(), "", len(job.context))
    return _worker(config).labeller.label(job, _ensembles(config, checkpoint), unreported)


def _worker(config: ConfigRef) -> Worker:
    if config[0] not in _workers:
        last, own = _workers.popitem()[1] if _workers else None, ray.get(config[1])
        _workers[config[0]] = last.with_config(own) if last else Worker(own, Progress())
    return _workers[config[0]]


@lru_cache(maxsize=1)
def _ensembles(config: ConfigRef, checkpoint: CheckpointRef) -> Ensembles:
    worker = _worker(config)
    if model := worker.checkpoints.load(*checkpoint):
        return model.ensembles
    raise IsaError(f"{worker.config.models}: it was changed while in use. Run this again.")
