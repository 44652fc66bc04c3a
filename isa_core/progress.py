"""How the engine tells a front end what it is doing."""

from collections.abc import Callable, Iterable, Iterator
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
