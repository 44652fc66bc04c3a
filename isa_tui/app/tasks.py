"""Running the API's calls off the event loop, so that keys are always answered."""

import time
from collections.abc import Callable
from typing import TypeVar

from textual.message import Message
from textual.widget import Widget

from exchange.errors import explain
from isa_core import IsaError
from isa_tui.terminal import plain

T = TypeVar("T")

_REST = 3
"""A poll that takes long waits this many times as long, and leaves the cores to the engine."""


class Ended(Message, bubble=False):
    """Carries a call back to the event loop."""

    def __init__(self, then: Callable[[], object]) -> None:
        super().__init__()
        self.then = then


class Caller(Widget):
    """A widget or a screen that calls the API. Results that come after it is gone are dropped."""

    def on_ended(self, message: Ended) -> None:
        message.then()

    def call(
        self,
        work: Callable[[], T],
        then: Callable[[T], object] = lambda _: None,
        failed: Callable[[str], object] | None = None,
    ) -> None:
        """A fault that is meant for the user goes to `failed`, or else into a notification."""

        def run() -> None:
            self.post_message(Ended(self._attempt(work, then, failed or self.complain)))

        self.run_worker(run, thread=True)

    def tell(self, message: str) -> None:
        self.notify(plain(message), markup=False, timeout=4)

    def complain(self, message: str) -> None:
        self.notify(plain(message), severity="error", markup=False, timeout=10)

    @staticmethod
    def _attempt(
        work: Callable[[], T], then: Callable[[T], object], failed: Callable[[str], object]
    ) -> Callable[[], object]:
        try:
            result = work()
        except (IsaError, OSError) as error:
            message = explain(error)
            return lambda: failed(message)
        return lambda: then(result)


class Poll:
    """Reads again and again, one reading at a time, while its screen is the one in front."""

    def __init__(
        self,
        owner: Caller,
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
                    self._due = time.monotonic() + max(self._seconds, _REST * took)
                self._busy = False
                show(result)

            self._owner.call(
                self._read, lambda r: ended(self._show, r), lambda m: ended(self._failed, m)
            )
