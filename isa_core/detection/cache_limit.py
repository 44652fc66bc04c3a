"""Which frames the feature cache keeps, where it cannot keep them all."""

import shutil
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from exchange.boxes import Array
from exchange.errors import IsaError

DEFAULT_LIMIT = 50 * 10**9
SPARE_BYTES = 200 * 10**6  # left free for requests, submissions and the database


def find_room(folder: Path, limit: int | None, wanted: int, held: int) -> int:
    """The bytes that the cache may take. It holds `held` of the `wanted` bytes already.

    With no `limit` set, it takes at most half of the space that is available to it.
    """
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    free = shutil.disk_usage(existing).free
    room = min(DEFAULT_LIMIT, (free + held) // 2) if limit is None else limit
    needed = max(0, min(room, wanted) - held)
    if needed and needed + SPARE_BYTES > free:
        raise IsaError(
            f"{folder}: the scan needs {format_bytes(needed + SPARE_BYTES)} and the disk has "
            f"{format_bytes(free)} free. Make room, or lower `cache_limit` in isa.toml."
        )
    return min(room, max(held + needed, held + free - SPARE_BYTES))


def allot(sizes: Array, preferences: Sequence[Array], room: int) -> Array:
    """(frames,) true for those that are kept. `preferences` has the frames' numbers, in order."""
    listed = np.concatenate(preferences)
    order = listed[np.sort(np.unique(listed, return_index=True)[1])]
    kept = np.zeros(len(sizes), bool)
    kept[order] = sizes[order].cumsum() <= room
    return kept


def format_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.0f} MB"
