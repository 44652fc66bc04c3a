"""What an engine keeps from one round to the next. It imports torch only when there is work."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from isa_core.engine.params import EngineParams
from isa_core.media.clip import Clip
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.store.state import SessionState
from isa_core.store.workspace import Workspace

if TYPE_CHECKING:
    from isa_core.engine.executor import Executor
    from isa_core.engine.ray.actors import ActorPool
    from isa_core.engine.worker import Worker
    from isa_core.training.checkpoints import TrainedModel


@dataclass(frozen=True)
class RuntimeConfig:
    """Plain values, from which any process can make a `Worker`."""

    cache: Path
    models: Path
    settings: Settings
    clips: Sequence[Clip]
    spellings: Sequence[Sequence[str]]
    """Each class's name and aliases."""
    params: EngineParams = EngineParams()
    merges: Mapping[int, int] = field(default_factory=dict)
    """Classes that were merged, each with the one that took it in."""


class Runtime(ExitStack):
    """The device, the detector, the feature cache, the trained model and the executor.

    Whoever makes one holds the session's engine lock. Leaving it ends its use of a cluster.
    """

    def __init__(
        self, workspace: Workspace, progress: Progress, params: EngineParams = EngineParams()
    ) -> None:
        super().__init__()
        self.workspace, self.progress = workspace, progress
        self.config = RuntimeConfig(workspace.cache, workspace.models, Settings(), [], [], params)
        """As of the last `read_state`."""
        self.model: TrainedModel | None = None
        """The latest, once it has been trained or loaded."""
        self._worker: Worker | None = None
        self._executor: Executor | None = None
        self._cluster = "none"
        self._actors: ActorPool | None = None
        self._last_model: str | None = None

    def read_state(self) -> SessionState:
        """The database at one moment, without the clips whose footage is missing. Also reads
        isa.toml, and drops what a change outdates."""
        workspace, settings = self.workspace, self.workspace.settings()
        with workspace.reading() as tables:
            state, classes = SessionState.read(tables).available, tables.classes()
        merges = {old: new for old, new in classes.retired.items() if new is not None}
        spellings = [  # a removed class gives up its names, which a new one may have
            [f"(removed class {label})"] if label in classes.retired.keys() - merges else names
            for label, names in enumerate(classes.spellings())
        ]
        config = replace(
            self.config, settings=settings, clips=state.clips, spellings=spellings, merges=merges
        )
        name = state.trained and state.trained.model
        if config != self.config or not self.has_worker:
            self.config, self.model, self._executor = config, None, None
            self._worker = self._worker and self._worker.with_config(config)
        if self.model and (self.model.name != name or not (config.models / (name or "")).exists()):
            self.model = None
        self._last_model = name
        return state

    @property
    def has_worker(self) -> bool:
        """Whether `worker` is at hand, without importing torch or opening the cache."""
        return bool(self._worker and self._worker.has_cache)

    @property
    def worker(self) -> "Worker":
        """This process's own, with the feature cache open."""
        from isa_core.devices import describe, memory_of
        from isa_core.engine.worker import Worker

        worker = self._worker = self._worker or Worker(self.config, self.progress)
        if not worker.has_cache:
            self.progress.computes_on(describe(worker.device), partial(memory_of, worker.device))
            worker.open_cache(self._last_model)
        return worker

    @property
    def executor(self) -> "Executor":
        """A cluster is joined only now, as most steps have nothing for it to do."""
        from isa_core.engine.executor import LocalExecutor

        address = self.config.settings.cluster
        if address != self._cluster:
            self.close()
            self._cluster, self._actors = "none", None
        if address == "none":
            return LocalExecutor(self.worker)
        from isa_core.engine.ray.connection import connected

        if address != self._cluster:
            self.enter_context(connected(address, self.progress))
            self._cluster = address
        from isa_core.engine.ray.actors import ActorPool
        from isa_core.engine.ray.executor import RayExecutor, SessionWorker

        if not self._actors:
            self._actors = ActorPool(SessionWorker)
            self.callback(self._actors.release)
        self._executor = self._executor or RayExecutor(self.worker, self._actors)
        return self._executor

    def rest(self) -> None:
        """Before waiting for people: gives back spare memory, and a cluster's workers."""
        if self.has_worker:
            from isa_core.devices import release_memory

            release_memory(self.worker.device)
        if self._actors:
            self._actors.release()
