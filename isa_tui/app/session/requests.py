"""What a page asks of the session's screen."""

from collections.abc import Callable
from dataclasses import dataclass

from textual.message import Message


@dataclass
class Change(Message):
    """Make this call, say what it returns if that is text, and have the engine follow up."""

    call: Callable[[], object]


@dataclass
class ShowFrame(Message):
    clip: int
    position: int
