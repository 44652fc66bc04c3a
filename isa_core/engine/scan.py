"""Filling the feature cache with the frames that a stage is about to read."""

from collections.abc import Iterable

import numpy as np

from isa_core.engine.runtime import Runtime
from isa_core.media.clip import FrameKey
from isa_core.store.state import SessionState

_LOCAL_FRAMES = 40
"""So few are scanned here before a cluster's workers would have loaded the detector."""


def scan(
    state: SessionState,
    runtime: Runtime,
    urgent: Iterable[FrameKey] = (),
    rest: Iterable[FrameKey] = (),
) -> None:
    """Scans those of both that the cache lacks and has room for.

    Room goes first to the `urgent` ones, then to the reviewed frames, which every training reads.
    """
    from isa_core.engine.executor import LocalExecutor  # imports torch

    urgent = list(urgent)
    missing = runtime.worker.features.make_room([*urgent, *reversed(state.reviews)])
    wanted = [np.zeros(len(clip), bool) for clip in runtime.config.clips]
    for clip, position in (*urgent, *rest):
        wanted[clip][position] = True
    due = [np.flatnonzero(a & b).tolist() for a, b in zip(missing, wanted, strict=True)]
    if count := sum(map(len, due)):
        executor = runtime.executor if count > _LOCAL_FRAMES else LocalExecutor(runtime.worker)
        executor.scan([(clip, positions) for clip, positions in enumerate(due) if positions])
