"""Waiting for a change in the exchange folder."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

# Reading a file raises "opened" events too, and a scan must not wake the next one.
_WRITES = {"created", "modified", "moved", "deleted"}


class _ChangeHandler(FileSystemEventHandler):
    def __init__(self) -> None:
        self.changed = threading.Event()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in _WRITES:
            self.changed.set()


@contextlib.contextmanager
def watching(folder: Path) -> Iterator[Callable[[float], bool]]:
    """Yields `wait(seconds)`, which returns early, and true, if something under `folder` changed.

    Events are only an optimisation. Network mounts send none, a folder that was deleted and made
    again sends none, and the system may have no watches left: the timeout covers them all.
    """
    handler, observer = _ChangeHandler(), Observer()

    def wait(seconds: float) -> bool:
        changed = handler.changed.wait(seconds)
        handler.changed.clear()
        return changed

    with contextlib.suppress(OSError):
        observer.schedule(handler, str(folder), recursive=True)
        observer.start()
    try:
        yield wait
    finally:
        if observer.is_alive():
            observer.stop()
            observer.join()
