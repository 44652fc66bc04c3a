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
from isa_core.engine.ray.actors import ActorPool
from isa_core.engine.ray.resources import WorkerResources
from isa_core.engine.worker import Worker
from isa_core.faults import device_faults
from isa_core.progress import Counter, Progress
from isa_core.store.records import ChunkLabels
from isa_core.training.checkpoints import TrainedModel
from isa_core.training.ensemble import Ensembles
from isa_core.training.finetune import FineTuneJob

_MAX_SCAN_FRAMES = 200
"""In one job."""

ConfigRef = tuple[str, Any]
"""An id, and the config in Ray's object store. In a tuple, Ray does not fetch it for each job."""
CheckpointRef = tuple[str | None, bytes, int]
"""A saved model's name, its ensembles, and the bytes that each worker may add to the cache."""


class RayExecutor:
    def __init__(self, worker: Worker, actors: ActorPool) -> None:
        """`worker` is the engine's own."""
        config, self._worker = worker.config, worker
        self._actors, self._progress, self._models = actors, worker.progress, config.models
        self._resources = WorkerResources.find(config.settings.device)
        settings = config.settings.model_copy(update={"device": self._resources.device})
        self._config = uuid.uuid4().hex, ray.put(replace(config, settings=settings))

    def scan(self, jobs: ScanJobs) -> None:
        frames = sum(len(positions) for _, positions in jobs)
        size = min(_MAX_SCAN_FRAMES, -(-frames // self._resources.workers))
        parts = [(n, own[at : at + size]) for n, own in jobs for at in range(0, len(own), size)]
        for _ in self._run("scan", parts, "Scanning", [len(own) for _, own in parts]):
            pass

    def label(
        self, jobs: Sequence[LabelJob], model: TrainedModel
    ) -> Iterator[tuple[int, ChunkLabels]]:
        spare = self._worker.features.spare // min(len(jobs), self._resources.workers)
        checkpoint = ray.put((model.name, model.ensembles.as_bytes(), spare))
        parts = [(job, checkpoint) for job in jobs]
        return self._run("label", parts, "Labelling", [len(job.context) for job in jobs])

    def fine_tune(self, job: FineTuneJob) -> None:
        from isa_core.engine.ray.finetune import fine_tune_on_ray  # Ray Train is slow to import

        self._actors.release()  # Ray Train starts workers of its own
        fine_tune_on_ray(job, self._resources, self._models, self._progress)

    def _run(
        self, method: str, parts: Sequence[tuple[Any, ...]], stage: str, sizes: list[int]
    ) -> Iterator[tuple[int, Any]]:
        counter, jobs = (
            Counter(self._progress, stage, sum(sizes)),
            [(self._config, *p) for p in parts],
        )
        for index, result in self._actors.map(
            method, jobs, self._resources, self._progress.waiting
        ):
            yield index, result
            counter.add(sizes[index])
        counter.finish()


class SessionWorker:
    """The actor. It keeps the `Worker` of the latest config, and the latest model."""

    def __init__(self) -> None:
        self._latest: tuple[str, Worker] | None = None
        self._ensembles = lru_cache(maxsize=1)(self._load)

    def ready(self) -> None:
        """Returns once it has started."""

    @device_faults()
    def scan(self, config: ConfigRef, number: int, positions: Sequence[int]) -> None:
        features = self._worker(config).features
        clip = features.clips[number]
        for _ in features.fill(clip, [at for at in positions if not features.cache.has(clip, at)]):
            pass

    @device_faults()
    def label(self, config: ConfigRef, job: LabelJob, checkpoint: CheckpointRef) -> ChunkLabels:
        unreported = Counter(Progress(), "", len(job.context))
        ensembles = self._ensembles(config, checkpoint)
        return self._worker(config).labeller.label(job, ensembles, unreported)

    def _worker(self, config: ConfigRef) -> Worker:
        if not self._latest:
            self._latest = config[0], Worker(ray.get(config[1]), Progress())
        elif self._latest[0] != config[0]:
            self._latest = config[0], self._latest[1].with_config(ray.get(config[1]))
        return self._latest[1]

    def _load(self, config: ConfigRef, checkpoint: CheckpointRef) -> Ensembles:
        worker = self._worker(config)
        name, ensembles, worker.features.spare = checkpoint
        if model := worker.checkpoints.load(name, ensembles):
            return model.ensembles
        raise IsaError(f"{worker.config.models}: it was changed while in use. Run this again.")
