"""A `Crew` of Ray workers. They write only files of the cache, and the engine all the rest."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import Any

import ray

from isa_core.detection.detector import Detector
from isa_core.engine.executor import CheckpointRef, Wanted
from isa_core.engine.labeller import LabelJob
from isa_core.engine.ray.tasks import WorkerResources, finished
from isa_core.engine.runtime import Equipment
from isa_core.progress import Progress
from isa_core.store.records import ChunkLabels
from isa_core.training.ensemble import Ensembles
from isa_core.training.finetune import FineTuneJob

_MOST_SCANNED = 200
"""Frames in one task."""

_detectors: dict[object, Detector] = {}
"""In a worker, from one task to the next."""


class RayExecutor:
    def __init__(self, equipment: Equipment) -> None:
        setup, self._progress = equipment.setup, equipment.progress
        self._seat = WorkerResources.find(setup.settings.device)
        settings = setup.settings.model_copy(update={"device": self._seat.device})
        self._models = setup.models
        # Within a tuple, Ray leaves it to the worker whether to fetch it.
        self._setup = uuid.uuid4().hex, ray.put(replace(setup, settings=settings))

    def scan(self, wanted: Wanted) -> None:
        frames = sum(len(own) for _, own in wanted)
        size = min(_MOST_SCANNED, -(-frames // self._seat.seats))
        parts = [(n, own[at : at + size]) for n, own in wanted for at in range(0, len(own), size)]
        submit = self._seat.remote(_scan)
        tasks = [submit(self._setup, *part) for part in parts]
        for _ in self._tracked(tasks, "Scanning", [len(own) for _, own in parts]):
            pass

    def label(
        self, orders: Sequence[LabelJob], judge: CheckpointRef
    ) -> Iterator[tuple[int, ChunkLabels]]:
        submit, shared = self._seat.remote(_label), ray.put(judge)
        tasks = [submit(self._setup, order, shared) for order in orders]
        return self._tracked(tasks, "Labelling", [len(order.context) for order in orders])

    def tune(self, tuning: FineTuneJob) -> None:
        from isa_core.engine.ray.finetune import tune_together  # Ray Train is slow to import

        tune_together(tuning, self._seat, self._models, self._progress)

    def _tracked(self, tasks: list[Any], stage: str, sizes: list[int]) -> Iterator[tuple[int, Any]]:
        ticks = self._progress.track(range(sum(sizes) + 1), stage, sum(sizes))
        next(ticks)
        for place, result in finished(tasks, self._progress.waiting):
            yield place, result
            list(islice(ticks, sizes[place]))
        list(ticks)


def _scan(setup: tuple[str, Any], number: int, positions: Sequence[int]) -> None:
    features = _equipment(setup).features
    clip = features.clips[number]
    for _ in features.fill(clip, [at for at in positions if not features.cache.has(clip, at)]):
        pass


def _label(setup: tuple[str, Any], order: LabelJob, judge: CheckpointRef) -> ChunkLabels:
    return _equipment(setup).labeller.label(order, _ensembles(setup, judge))


@lru_cache(maxsize=1)
def _equipment(setup: tuple[str, Any]) -> Equipment:
    return Equipment(ray.get(setup[1]), Progress(), _detectors)


@lru_cache(maxsize=1)
def _ensembles(setup: tuple[str, Any], judge: CheckpointRef) -> Ensembles:
    return judge.need(_equipment(setup))
