"""The lock that makes one process a session's engine.

It is the kernel's, so it ends with its holder, and NFS passes it on to the server. A lock that is
only a file's presence would outlive a crash on another machine.
"""

import errno
import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from exchange.errors import IsaError

_TIMEOUT_SECONDS = 1.0
"""`is_held` takes the lock for an instant."""


@contextmanager
def holding(path: Path) -> Iterator[None]:
    try:
        held = FileLock(path, fallback_to_soft=False).acquire(timeout=_TIMEOUT_SECONDS)
    except Timeout as error:
        raise IsaError(
            f"{path.parent}: another isa process is running this session, and ingests "
            "whatever is submitted. Wait for it, or end it with `isa stop` and run this again."
        ) from error
    except OSError as error:
        if error.errno not in (errno.ENOLCK, errno.ENOSYS, errno.EOPNOTSUPP):
            raise
        raise IsaError(
            f"{path.parent}: its file system has no locks ({error.strerror}), so two commands "
            "could harm the session. Mount it with locks, or move the session to another disk."
        ) from error
    with held:
        yield


def is_held(path: Path) -> bool:
    """Takes a shared lock, which needs no write permission and does not block other checks."""
    try:
        with path.open("rb") as file:
            fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, BlockingIOError)
    return False
