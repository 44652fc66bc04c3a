"""Sleeping until the exchange folder is worth another scan."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from pathlib import Path

from watchdog.events import FileSystemEvent, FileSystemEventHandler
from watchdog.observers import Observer

# Reading a file raises "opened" events too, and a scan must not wake the next one.
_WRITES = {"created", "modified", "moved", "deleted"}


class _Bell(FileSystemEventHandler):
    def __init__(self) -> None:
        self.rung = threading.Event()

    def on_any_event(self, event: FileSystemEvent) -> None:
        if event.event_type in _WRITES:
            self.rung.set()


@contextlib.contextmanager
def watching(folder: Path) -> Iterator[Callable[[float], bool]]:
    """Yields `wait(seconds)`, which returns early, and true, if something under `folder` changed.

    Events are only a short cut. Network mounts send none, a folder that was deleted and made
    again sends none, and the system may have no watches left: the timeout covers them all.
    """
    bell, observer = _Bell(), Observer()

    def wait(seconds: float) -> bool:
        rung = bell.rung.wait(seconds)
        bell.rung.clear()
        return rung

    with contextlib.suppress(OSError):
        observer.schedule(bell, str(folder), recursive=True)
        observer.start()
    try:
        yield wait
    finally:
        if observer.is_alive():
            observer.stop()
            observer.join()
