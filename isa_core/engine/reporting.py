"""The engine's side: it reports what it does, and stops when it is asked to."""

import math
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any, TypeVar

from exchange.errors import IsaError, explain
from exchange.files import write_whole
from isa_core.engine.activity import ACTIVITY, Activity, last_report
from isa_core.progress import Progress
from isa_core.store.workspace import Workspace

T = TypeVar("T")

_REPORT_SECONDS = 0.4
_LOSSES_KEPT = 200


class Stopped(IsaError):
    """Someone ran `isa stop`."""


class Interrupted(Exception):
    """The open round is over, so work in the background gives way to the next."""


class Reporter(Progress):
    """Writes `engine.json`, and passes everything on to the front end's own `Progress`."""

    def __init__(self, workspace: Workspace, inner: Progress) -> None:
        self._workspace, self._inner = workspace, inner
        self._written = last = last_report(workspace)
        self._now = Activity("running", device=last.device, losses=last.losses)
        self._memory: Callable[[], tuple[int, int]] | None = None
        self.interrupt = threading.Event()
        """While it is set, long work ends with `Interrupted` after its next unit."""

    def say(self, message: str) -> None:
        self._inner.say(message)

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        started = beat = time.monotonic()
        self.report(stage=stage, done=0, total=total, per_second=None)
        for done, item in enumerate(self._inner.track(items, stage, total), 1):
            yield item
            if (now := time.monotonic()) - beat >= _REPORT_SECONDS:
                beat = now
                self.report(stage=stage, done=done, total=total, per_second=done / (now - started))
                self.check_stop()
            self._check_interrupt()
        self.report(stage=None)

    def waiting(self) -> None:
        self._inner.waiting()
        self.check_stop()
        self._check_interrupt()

    def loss(self, value: float) -> None:
        self._inner.loss(value)
        if math.isfinite(value):
            self._now = replace(self._now, losses=[*self._now.losses, value][-_LOSSES_KEPT:])

    def computes_on(self, device: str, memory: Callable[[], tuple[int, int]]) -> None:
        self._inner.computes_on(device, memory)
        self._memory = memory
        self.report(device=device)

    def idle(self, wait: Callable[[float], bool], seconds: float) -> None:
        """Waits as `wait` does, but not past a request to stop."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > 0 and not wait(min(left, _REPORT_SECONDS)):
            self.check_stop()
        self.check_stop()

    def check_stop(self) -> None:
        if self._workspace.stop_request.exists():
            raise Stopped("Stopped by `isa stop`. Nothing is lost: run the same command to go on.")

    def _check_interrupt(self) -> None:
        if self.interrupt.is_set():
            self.report(stage=None)
            raise Interrupted

    def report(self, **changes: Any) -> None:
        if self._memory:
            changes["memory_used"], changes["memory_total"] = self._memory()
        self._now = replace(self._now, **changes)
        # A step with nothing to do leaves the session's folder exactly as it is.
        if self._now.state != "idle" or self._written.state != "idle":
            with suppress(OSError):  # a full disk is reported by the work itself
                write_whole(self._workspace.activity, ACTIVITY.dump_json(self._now))
                self._written = self._now


@contextmanager
def running(workspace: Workspace, progress: Progress, announce: bool = False) -> Iterator[Reporter]:
    """Holds the session as its one engine, and records how it ended."""
    with workspace.engine_lock():
        workspace.stop_request.unlink(missing_ok=True)  # it was meant for an earlier engine
        reporter = Reporter(workspace, progress)
        try:
            if announce or last_report(workspace).state != "idle":
                reporter.report()
            yield reporter
        except (Stopped, KeyboardInterrupt, GeneratorExit):
            reporter.report(state="stopped", stage=None)
            raise
        except Exception as error:
            foreseen = isinstance(error, IsaError | OSError)
            cause = explain(error) if foreseen else f"{type(error).__name__}: {error}"
            reporter.report(
                state="failed", stage=None, error=cause.encode(errors="replace").decode()
            )
            raise
        else:
            reporter.report(state="idle", stage=None)
