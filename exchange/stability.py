"""Telling a finished file from one that is still being written."""

import time
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

SETTLE_SECONDS = 1.0
TIMEOUT_SECONDS = 60.0


class Signature(NamedTuple):
    """Differs after any write, rename onto the path, or change of permissions."""

    size: int
    inode: int
    modified_ns: int
    changed_ns: int

    @property
    def quiet_seconds(self) -> float:
        # Copying tools set the modification time back. They cannot do so to the change time.
        return time.time() - max(self.modified_ns, self.changed_ns) / 1e9


def signature(path: Path) -> Signature | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except PermissionError:  # reading the file will report this
        return Signature(0, 0, 0, 0)
    return Signature(status.st_size, status.st_ino, status.st_mtime_ns, status.st_ctime_ns)


def wait_until_stable(paths: Iterable[Path]) -> dict[Path, Signature]:
    """The files that have stopped changing, oldest first. Fresh ones are waited for.

    A file that vanishes, or still changes after `TIMEOUT_SECONDS`, is left out.
    """
    deadline = time.monotonic() + TIMEOUT_SECONDS
    stable: dict[Path, Signature] = {}
    earlier: dict[Path, Signature | None] = dict.fromkeys(paths)
    while True:
        moving: dict[Path, Signature | None] = {}
        for path, before in earlier.items():
            now = signature(path)
            # Comparing two polls also works where the file server's clock is ahead of ours.
            if now and (now == before or now.quiet_seconds >= SETTLE_SECONDS):
                stable[path] = now
            elif now:
                moving[path] = now
        if not moving or time.monotonic() > deadline:
            return dict(sorted(stable.items(), key=lambda item: item[1].changed_ns))
        earlier = moving
        time.sleep(SETTLE_SECONDS)
