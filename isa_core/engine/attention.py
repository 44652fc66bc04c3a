"""Keeping an eye on the exchange folder during long work."""

import time
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

from isa_core.progress import Progress

T = TypeVar("T")

_WORK_FOR_A_LOOK = 10
"""A large exchange folder is looked at less often, so that the work goes on."""


class Attentive(Progress):
    """Between two units of work, it calls `look` if the bell has `rung` or `seconds` are up."""

    def __init__(
        self, inner: Progress, rung: Callable[[], bool], seconds: float, look: Callable[[], None]
    ) -> None:
        self._inner, self._rung, self._seconds, self._look = inner, rung, seconds, look
        self._next = time.monotonic() + seconds

    def say(self, message: str) -> None:
        self._inner.say(message)

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        for item in self._inner.track(items, stage, total):
            yield item
            self._attend()

    def waiting(self) -> None:
        self._inner.waiting()
        self._attend()

    def loss(self, value: float) -> None:
        self._inner.loss(value)

    def computes_on(self, device: str, memory: Callable[[], tuple[int, int]]) -> None:
        self._inner.computes_on(device, memory)

    def _attend(self) -> None:
        if self._rung() or time.monotonic() >= self._next:
            used = time.thread_time()
            self._look()
            pause = max(self._seconds, _WORK_FOR_A_LOOK * (time.thread_time() - used))
            self._next = time.monotonic() + pause
