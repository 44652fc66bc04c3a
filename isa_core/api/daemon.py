"""The background engine: `watch`, with its messages on stdout."""

import os
import signal
import sys
from contextlib import suppress
from datetime import datetime

from exchange.errors import explain
from isa_core import IsaError, Progress, Session

_NICENESS = 5
"""Training takes every core, and must leave the terminal app and SSH some."""


class _Log(Progress):
    def say(self, message: str) -> None:
        print(f"{datetime.now():%Y-%m-%d %H:%M:%S} {message!r}", flush=True)


if __name__ == "__main__":
    os.nice(_NICENESS)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            for _ in Session(sys.argv[1], _Log()).watch():
                pass
    except (IsaError, OSError) as error:
        _Log().say(explain(error))
        sys.exit(1)
