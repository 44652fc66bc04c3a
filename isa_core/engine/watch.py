"""Ingesting while the engine works ahead, so that a finished round need not wait for that work."""

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

from isa_core.engine.reporting import Reporter
from isa_core.progress import Progress
from isa_core.review.inbox import Inbox
from isa_core.review.requests import publish
from isa_core.store.workspace import Workspace

_POLL_SECONDS = 0.05
_PAUSE_PER_SCAN = 10
"""Times a scan's own duration: a large exchange folder is scanned less often."""


@contextmanager
def ingesting(
    workspace: Workspace, inbox: Inbox, reporter: Reporter, wait: Callable[[float], bool]
) -> Iterator[None]:
    """Scans the exchange folder in a thread, and interrupts the block once the round is over.

    `wait` returns early, and true, when a file has changed.
    """
    interval, finished = workspace.settings().scan_interval, threading.Event()

    def scan_until_round_ends(reported: set[object]) -> None:
        due = 0.0
        while not finished.is_set():
            if wait(_POLL_SECONDS) or time.monotonic() >= due:
                started = time.thread_time()
                for path, cause in inbox.scan().items() - reported:
                    reported.add((path, cause))
                    reporter.say(f"Problem: {path}: {cause}")
                state = workspace.state()
                if not state.open_round:
                    return
                publish(workspace, state, Progress())
                pause = max(interval, _PAUSE_PER_SCAN * (time.thread_time() - started))
                due = time.monotonic() + pause

    with ThreadPoolExecutor(1) as thread:
        scanning = thread.submit(scan_until_round_ends, set(inbox.scan().items()))
        scanning.add_done_callback(lambda _: reporter.interrupt.set())
        try:
            yield
        finally:
            finished.set()
    reporter.interrupt.clear()
    scanning.result()
