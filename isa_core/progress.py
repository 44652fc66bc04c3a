"""How the engine tells a front end what it is doing."""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Reports nothing. A front end overrides what it shows."""

    def say(self, message: str) -> None:
        """Something happened. The message is plain text, never markup."""

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        """Yields `items`, each of which is one unit of long work."""
        return iter(items)

    def waiting(self) -> None:
        """Called a few times a second while other processes do the work."""

    def loss(self, value: float) -> None:
        """The training loss of late."""

    def computes_on(self, device: str, memory: Callable[[], tuple[int, int]]) -> None:
        """`memory` gives the bytes in use there, and in all."""


class Counter:
    """Reports a stage whose work is not one loop over `total` items."""

    def __init__(self, progress: Progress, stage: str, total: int) -> None:
        self._items, self._pending = progress.track(range(total), stage, total), 0.0
        next(self._items, None)  # an item counts as done when the next is taken

    def add(self, amount: float) -> None:
        whole, self._pending = divmod(self._pending + amount, 1)
        list(islice(self._items, int(whole)))

    def each(self, items: Iterable[T], amount: float) -> Iterator[T]:
        for item in items:
            yield item
            self.add(amount)

    def finish(self) -> None:
        list(self._items)
