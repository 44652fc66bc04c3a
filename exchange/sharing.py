"""Letting annotators under other accounts of one Unix group work in the exchange folder."""

import contextlib
import stat
from pathlib import Path


def make_exchange(folder: Path) -> None:
    """A group that the umask lets read it may also write in it. Nobody else may write."""
    with contextlib.suppress(FileExistsError):
        folder.mkdir()
        mode = folder.stat().st_mode
        _set(folder, mode | (stat.S_IRWXG if mode & stat.S_IRGRP else 0))


def share(path: Path, exchange: Path) -> None:
    """Gives the group the rights that it has on the `exchange` folder itself."""
    rights, mode = exchange.stat().st_mode & stat.S_IRWXG, path.lstat().st_mode
    if not stat.S_ISLNK(mode):
        _set(
            path, mode & ~stat.S_IRWXG | (rights if stat.S_ISDIR(mode) else rights & ~stat.S_IXGRP)
        )


def _set(path: Path, mode: int) -> None:
    """What is made in a folder belongs to the folder's group, whoever makes it."""
    inherit = stat.S_ISGID if stat.S_ISDIR(mode) else 0
    with contextlib.suppress(OSError):  # some mounts have no modes to change
        path.chmod(stat.S_IMODE(mode) & ~stat.S_IWOTH | inherit)
