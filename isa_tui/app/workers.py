"""Running the API's calls off the event loop, so that the app stays responsive."""

import time
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from textual.message import Message
from textual.widget import Widget

from isa_core import IsaError
from isa_core.api import explain
from isa_tui.terminal import plain

T = TypeVar("T")

_BACKOFF = 3
"""A slow poll waits this many times its own duration, to leave the CPU to the engine."""


class WorkerCallback(Message, bubble=False):
    """Posted by a worker thread, to run a function on the event loop."""

    def __init__(self, function: Callable[[], object]) -> None:
        super().__init__()
        self.function = function


class WorkerHost(Widget):
    """A widget or a screen that calls the API. Results that come after it is gone are dropped."""

    def on_worker_callback(self, message: WorkerCallback) -> None:
        message.function()

    def run_in_thread(
        self,
        work: Callable[[], T],
        on_result: Callable[[T], object] = lambda _: None,
        on_error: Callable[[str], object] | None = None,
    ) -> None:
        """An error that is meant for the user goes to `on_error`, or else into a notification."""

        def run() -> None:
            try:
                outcome = partial(on_result, work())
            except (IsaError, OSError) as error:
                outcome = partial(on_error or self.notify_error, explain(error))
            self.post_message(WorkerCallback(outcome))

        self.run_worker(run, thread=True)

    def notify_info(self, message: str) -> None:
        self.notify(plain(message), markup=False, timeout=4)

    def notify_error(self, message: str) -> None:
        self.notify(plain(message), severity="error", markup=False, timeout=10)


class Poll:
    """Calls `read` periodically, one call at a time, while its screen is in front."""

    def __init__(
        self,
        owner: WorkerHost,
        seconds: float,
        read: Callable[[], T],
        show: Callable[[T], object],
        failed: Callable[[str], object],
    ) -> None:
        self._owner, self._read, self._show, self._failed = owner, read, show, failed
        self._seconds, self._due = seconds, 0.0
        self._busy = False
        owner.set_interval(0.1, self._tick)
        owner.call_after_refresh(self._tick)

    def now(self) -> None:
        self._due = 0.0
        self._tick()

    def _tick(self) -> None:
        if time.monotonic() >= self._due and self._owner.screen.is_current and not self._busy:
            started = self._due = time.monotonic()
            self._busy = True

            def ended(show: Callable[[T], object], result: T) -> None:
                if self._due:  # unless `now` was called meanwhile
                    took = time.monotonic() - started
                    self._due = time.monotonic() + max(self._seconds, _BACKOFF * took)
                self._busy = False
                show(result)

            self._owner.run_in_thread(
                self._read, lambda r: ended(self._show, r), lambda m: ended(self._failed, m)
            )
