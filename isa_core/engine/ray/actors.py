"""A pool of Ray actors. Each is one process that keeps its GPU, and its detector, between jobs.

Ray's tasks would not do: it reuses a process that has bound one GPU for a task on another.
"""

from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import ray

from isa_core.engine.ray.resources import POLL_SECONDS, RETRIES, WorkerResources, failure


class ActorPool:
    """A job goes only to an actor that has started, so a busy cluster's others hold up nothing."""

    def __init__(self, kind: type) -> None:
        """`kind` has a method `ready` that does nothing."""
        self._kind = ray.remote(kind)
        self._resources: WorkerResources | None = None
        self._actors: list[Any] = []

    def map(
        self,
        method: str,
        jobs: Sequence[tuple[Any, ...]],
        resources: WorkerResources,
        waiting: Callable[[], None],
    ) -> Iterator[tuple[int, Any]]:
        """Each result as it comes, with its job's index. A dead actor's job goes to another."""
        if resources != self._resources:
            self.release()
            self._resources = resources
        for _ in range(min(resources.workers, len(jobs)) - len(self._actors)):
            self._start(resources)
        calls: dict[Any, tuple[Any, int | None]]
        calls = {actor.ready.remote(): (actor, None) for actor in self._actors}
        due, idle, deaths, left = deque(range(len(jobs))), [], Counter[int | None](), len(jobs)
        try:
            while left:
                for call in ray.wait(list(calls), timeout=POLL_SECONDS)[0]:
                    actor, index = calls.pop(call)
                    try:
                        result = ray.get(call)
                    except ray.exceptions.RayError as error:
                        deaths[index] += 1
                        if _is_own_fault(error) or deaths[index] > RETRIES:
                            raise failure(error) from error
                        self._end(actor)
                        actor = self._start(resources)
                        calls[actor.ready.remote()] = actor, None
                        due += [] if index is None else [index]
                        continue
                    idle.append(actor)
                    if index is not None:
                        left -= 1
                        yield index, result
                while due and idle:
                    actor, index = idle.pop(), due.popleft()
                    calls[getattr(actor, method).remote(*jobs[index])] = actor, index
                waiting()
        finally:
            for actor, index in calls.values():
                if index is not None:  # Ray cannot cancel an actor's running call
                    self._end(actor)

    def release(self) -> None:
        """Gives their GPUs and cores back to the cluster. The next `map` starts new ones."""
        for actor in list(self._actors):
            self._end(actor)

    def _start(self, resources: WorkerResources) -> Any:
        needs = {"num_cpus": resources.cpus, "num_gpus": resources.gpus, "memory": resources.memory}
        self._actors.append(actor := self._kind.options(**needs).remote())
        return actor

    def _end(self, actor: Any) -> None:
        if actor in self._actors:
            self._actors.remove(actor)
            if ray.is_initialized():
                ray.kill(actor)


def _is_own_fault(error: Exception) -> bool:
    """The job raised, so running it again would not help."""
    return isinstance(error, ray.exceptions.RayTaskError)
