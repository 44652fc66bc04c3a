"""How the engine tells a front end what it is doing."""

from collections.abc import Iterable, Iterator
from typing import TypeVar

T = TypeVar("T")


class Progress:
    """Reports nothing. Front ends override both methods."""

    def say(self, message: str) -> None:
        """Something happened. The message is plain text, never markup."""

    def track(self, items: Iterable[T], stage: str, total: int | None) -> Iterator[T]:
        """Yields `items`, each of which is one unit of long work."""
        return iter(items)
