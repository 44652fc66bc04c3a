"""The `Session` API, under every command and open to any program."""

from collections.abc import Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Literal

from exchange import coco
from exchange.document import Document
from exchange.watcher import watching
from isa_core.export import best_labels, check_target
from isa_core.progress import Progress
from isa_core.rounds.engine import Engine
from isa_core.rounds.handing_in import hand_in
from isa_core.settings import make_settings
from isa_core.status import Status, read_status
from isa_core.store.workspace import Workspace

AnyPath = str | PathLike[str]


class Session:
    """A folder in which footage is being annotated. Faults are raised as `IsaError`."""

    def __init__(self, path: AnyPath, progress: Progress | None = None) -> None:
        """Opens a session that exists."""
        self.path = Path(path)
        self._progress = progress or Progress()
        self._workspace = Workspace(self.path)

    @classmethod
    def create(
        cls,
        path: AnyPath,
        sources: AnyPath | Sequence[AnyPath],
        classes: Sequence[str],
        *,
        folders: Literal["frames", "images"] | None = None,
        progress: Progress | None = None,
        **settings: Any,
    ) -> "Session":
        """`settings` are those of isa.toml, such as `budget="10%"`."""
        from isa_core.creation import create_workspace  # the decoders are slow to import

        if settings.get("strategy") == "hierarchical":
            settings.setdefault("budget", "100%")  # the paper's schedule ends at distance 1
        if isinstance(sources, str | PathLike):
            sources = [sources]
        footage, chosen = [Path(source) for source in sources], make_settings(settings)
        create_workspace(Path(path), footage, classes, folders, chosen, progress or Progress())
        return cls(path, progress)

    def status(self) -> Status:
        return self._status(self._workspace.engine_is_running())

    def step(self) -> Status:
        """Takes in what was handed in, retrains, and writes the next request if one is due."""
        with self._workspace.engine_lock():
            Engine(self._workspace, self._progress).step()
            return self._status(engine_running=False)

    def watch(self) -> Iterator[Status]:
        """Steps for as long as there is work, and yields the status whenever it changes."""
        workspace = self._workspace
        with workspace.engine_lock(), watching(workspace.exchange) as wait:
            engine, shown = Engine(workspace, self._progress), None
            while True:
                engine.step()
                status = self._status(engine_running=True)
                if status != shown:
                    yield (shown := status)
                if status.state == "done" and not status.refused_files:
                    return
                wait(workspace.settings().scan_interval)

    def submit(
        self, files: Sequence[AnyPath] = (), *, partial: bool = False, overrule: bool = False
    ) -> Status:
        """Hands in `files`, or with none the open round's folder as it stands.

        `partial` ends the round without its unreviewed frames. `overrule` makes the files stand
        against every earlier answer for their frames, which settles a conflict.
        """
        hand_in(self._workspace, [Path(f) for f in files], partial, overrule, self._progress)
        return self.status()

    def auto(self) -> Status:
        """Labels every frame without asking anyone: by self-training, if nothing is reviewed."""
        with self._workspace.engine_lock():
            Engine(self._workspace, self._progress).learn()
            return self._status(engine_running=False)

    def labels(self) -> Document:
        """The best labels so far, for every frame."""
        return best_labels(self._workspace)

    def export(self, path: AnyPath) -> Document:
        """Writes `labels()` as a COCO file."""
        target = Path(path)
        check_target(self._workspace, target)
        labels = self.labels()
        target.parent.mkdir(parents=True, exist_ok=True)
        coco.write(target, labels)
        return labels

    def _status(self, engine_running: bool) -> Status:
        return read_status(self._workspace, str(self.path), engine_running)
