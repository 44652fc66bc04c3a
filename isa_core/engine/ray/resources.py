"""What each Ray worker may use, and how its failure is told."""

from typing import NamedTuple

import ray

from exchange.errors import IsaError

RETRIES = 5
"""After the death of a worker or of its machine."""
POLL_SECONDS = 0.2

_WORKER_BYTES = 3e9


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


def failure(error: ray.exceptions.RayError) -> IsaError:
    """A worker's own `IsaError` is told as it would be without a cluster."""
    cause = getattr(error, "cause", None) or error
    if isinstance(cause, IsaError):
        return cause
    return IsaError(
        f"A Ray worker failed: {type(cause).__name__}: {cause}\nEvery machine needs this "
        "version of isa, and the session and the footage at the same paths. No correction "
        "is lost: run this again."
    )
