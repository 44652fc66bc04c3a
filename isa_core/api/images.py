"""The pixels of any frame, for looking at."""

import threading
from collections.abc import Callable
from typing import TYPE_CHECKING

from exchange.boxes import Array
from isa_core.detection.cache import FeatureCache
from isa_core.media.clip import Clip, check_unchanged
from isa_core.store.workspace import Workspace

if TYPE_CHECKING:
    from isa_core.media.video import FrameReader

_FRAMES_KEPT = 24


class Pictures:
    """Safe to call from several threads. It keeps one video open."""

    def __init__(self, workspace: Workspace) -> None:
        self._cache = FeatureCache(workspace.cache, workspace.settings())
        self._reel: tuple[int, FrameReader] | None = None
        self._lock = threading.Lock()

    def thumbnail(self, clip: Clip, position: int) -> Array | None:
        """At once, at about a quarter of the size, if the frame has been scanned."""
        return self._cache.thumbnail(clip, position)

    def full(self, clip: Clip, position: int, abandoned: Callable[[], bool]) -> Array | None:
        """A video is decoded from the key frame before it. None if `abandoned`."""
        from isa_core.media.video import FrameReader  # PyAV is slow to import

        if not clip.frames[0].is_video:
            return next(clip.read([position]))[1]
        with self._lock:
            if not self._reel or self._reel[0] != clip.number:
                check_unchanged(clip.path, clip.fingerprint)
                reel = FrameReader(
                    clip.path, clip.landmarks, _FRAMES_KEPT, clip.stream, clip.frames
                )
                self._reel = clip.number, reel
            return self._reel[1].image(position, abandoned)
