"""What each Ray task may use, and waiting for tasks. Ray schedules them, and runs them again."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any, NamedTuple

import ray

from exchange.errors import IsaError

RETRIES = 5
"""After the death of a worker or of its machine."""

_WORKER_BYTES = 3e9
_LOOK_SECONDS = 0.2


class WorkerResources(NamedTuple):
    """One worker's share of the cluster: a GPU if it has any, or else a core."""

    cpus: int
    gpus: int
    memory: int
    workers: int
    """How many there are."""

    @classmethod
    def find(cls, device: str) -> "WorkerResources":
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        gpus = int(device != "cpu" and any(node.get("GPU") for node in nodes))
        unit = "GPU" if gpus else "CPU"
        nodes = [node for node in nodes if node.get(unit) and node.get("CPU")]
        if not nodes:
            raise IsaError("The Ray cluster has no machine with a CPU to give. Add a worker node.")
        # One core of each machine is left to Ray Train's own processes.
        cpus = max(1, min(int((n["CPU"] - 1) // n["GPU"]) for n in nodes)) if gpus else 1
        memory = int(min(_WORKER_BYTES, max(node["memory"] for node in nodes)))
        workers = (min(n[unit], n["CPU"] // cpus, n["memory"] // memory) for n in nodes)
        return cls(cpus, gpus, memory, int(sum(workers)))

    @property
    def device(self) -> str:
        """A worker sees only its own GPU."""
        return "cuda" if self.gpus else "cpu"

    def remote(self, work: Callable[..., Any]) -> Any:
        # By default a worker with a GPU ends after each task, and would load the detector again.
        needs = {"num_cpus": self.cpus, "num_gpus": self.gpus, "memory": self.memory}
        return ray.remote(max_calls=0, max_retries=RETRIES, **needs)(work).remote


def finished(
    tasks: Sequence[Any], waiting: Callable[[], None], force: bool = False
) -> Iterator[tuple[int, Any]]:
    """Each result as it comes, with its task's place. Those left over are cancelled.

    With `force`, their workers are ended too.
    """
    places = {task: place for place, task in enumerate(tasks)}
    try:
        while places:
            ready, _ = ray.wait(list(places), timeout=_LOOK_SECONDS)
            for task in ready:
                yield places.pop(task), _result(task)
            waiting()
    finally:
        for task in places if ray.is_initialized() else ():
            ray.cancel(task, force=force)


def _result(task: Any) -> Any:
    try:
        return ray.get(task)
    except ray.exceptions.RayError as error:
        cause = getattr(error, "cause", None) or error
        if isinstance(cause, IsaError):
            raise cause from None
        raise IsaError(
            f"A Ray worker failed: {type(cause).__name__}: {cause}\nEvery machine needs this "
            "version of isa, and the session and the footage at the same paths. No correction "
            "is lost: run this again."
        ) from error
