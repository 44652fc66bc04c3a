"""Who runs the scanning, labelling and fine-tuning jobs: this process, or a cluster."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import Protocol

from isa_core.engine.chunks import LabelJob
from isa_core.engine.worker import Worker
from isa_core.progress import Counter
from isa_core.store.records import ChunkLabels
from isa_core.training.checkpoints import TrainedModel
from isa_core.training.finetune import FineTuneJob

ScanJobs = Sequence[tuple[int, Sequence[int]]]
"""Clips by number, each with positions in it."""


class Executor(Protocol):
    def scan(self, jobs: ScanJobs) -> None:
        """Into the feature cache."""

    def label(
        self, jobs: Sequence[LabelJob], model: TrainedModel
    ) -> Iterator[tuple[int, ChunkLabels]]:
        """In any order, each with the index of its job."""

    def fine_tune(self, job: FineTuneJob) -> None:
        """Leaves the steps that it has done in `job.state`. The caller does the rest."""


@dataclass(frozen=True)
class LocalExecutor:
    worker: Worker

    def scan(self, jobs: ScanJobs) -> None:
        features, frames = self.worker.features, sum(len(positions) for _, positions in jobs)
        scanned = chain.from_iterable(features.fill(features.clips[n], own) for n, own in jobs)
        for _ in self.worker.progress.track(scanned, "Scanning", frames):
            pass

    def label(
        self, jobs: Sequence[LabelJob], model: TrainedModel
    ) -> Iterator[tuple[int, ChunkLabels]]:
        counter = Counter(self.worker.progress, "Labelling", sum(len(job.context) for job in jobs))
        for index, job in enumerate(jobs):
            yield index, self.worker.labeller.label(job, model.ensembles, counter)
        counter.finish()

    def fine_tune(self, job: FineTuneJob) -> None:
        """The caller is this process, so all of it is left to the caller."""
