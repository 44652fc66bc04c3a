"""Every frame's `FrameFeatures`: from the cache, or from the footage where the cache lacks it."""

import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property, partial
from pathlib import Path

import numpy as np
import torch

from exchange.boxes import Array
from exchange.errors import IsaError
from exchange.files import digest
from isa_core.detection.cache import PROJECTION, FeatureCache, FrameFeatures, read_projection
from isa_core.detection.cache_limit import allot, find_room
from isa_core.detection.detector import STRIDES, Detector
from isa_core.detection.resolution import Resolution
from isa_core.detection.scan import Scanner, learn_projection
from isa_core.media.clip import Clip, FrameKey
from isa_core.progress import Progress
from isa_core.settings import Settings
from isa_core.zones import in_zones


class FeatureSource:
    """The detector is loaded only if a frame needs it."""

    def __init__(
        self,
        clips: Sequence[Clip],
        cache: FeatureCache,
        settings: Settings,
        device: torch.device,
        load_detector: Callable[[], Detector],
    ) -> None:
        projection = read_projection(cache.folder)
        if projection is None:
            raise IsaError(f"{cache.folder}: it was deleted while in use. Run this again.")
        self.clips, self.cache, self.projection = clips, cache, projection
        self.resolution = Resolution(settings.max_side, settings.tiles, projection.fixed_size)
        self._settings, self._device, self._load_detector = settings, device, load_detector
        self.spare = 0
        """Bytes that `read` may still add to the cache."""
        self._lock = threading.Lock()

    @cached_property
    def sizes(self) -> list[Array]:
        """For each clip, (frames,) bytes before compression."""
        labels = len(self.projection.labels)
        return [self.resolution.file_bytes(clip, labels) for clip in self.clips]

    def regular(self, clip: Clip, frames: range) -> range:
        """Those of the `frames` that are never skipped."""
        stride = self._settings.stride(clip.tracked)
        return frames[-frames.start % stride :: stride]

    def make_room(self, first: Iterable[FrameKey], rest: Iterable[FrameKey]) -> list[Array]:
        """Evicts what is over the limit. Returns, for each clip, the positions of those of both
        that the cache lacks and has room for.

        Only the `first` take the place of other frames: every round reads the footage in order, so
        LRU eviction would drop each frame just before it is needed.
        """
        starts = np.cumsum([0, *map(len, self.clips)])
        held = np.concatenate(list(map(self.cache.held, self.clips)))
        sizes = np.where(held, held, np.concatenate(self.sizes))
        urgent, others = (
            np.fromiter((starts[clip] + at for clip, at in keys), int) for keys in (first, rest)
        )
        order = urgent, np.flatnonzero(held), others
        wanted = int(sizes[np.unique(np.concatenate(order))].sum())
        room = find_room(self.cache.folder, self._settings.cache_bytes, wanted, int(held.sum()))
        room -= (self.cache.folder / PROJECTION).stat().st_size
        kept = allot(sizes, order, room)
        self.spare = room - int(sizes[kept].sum())
        evicted, missing = (
            list(map(np.flatnonzero, np.split(mask, starts[1:-1])))
            for mask in (~kept & (held > 0), kept & (held == 0))
        )
        for clip, positions in zip(self.clips, evicted, strict=True):
            for position in positions.tolist():
                self.cache.drop(clip, position)
        return missing

    def fill(self, clip: Clip, positions: Sequence[int]) -> Iterator[FrameFeatures]:
        """Scans them into the cache."""
        return self.scanner.scan(clip, positions, partial(self.cache.put, clip))

    def read(self, clip: Clip, positions: Iterable[int]) -> Iterator[FrameFeatures]:
        """In order. What the cache lacks is scanned, and stored while there is room to `spare`."""
        wanted = sorted(positions)
        missing = [at for at in wanted if not self.cache.has(clip, at)]
        scanned = self.scanner.scan(clip, missing, self._keep) if missing else iter(())
        absent = set(missing)
        for at in wanted:
            frame = next(scanned) if at in absent else self.cache.get(clip, at)
            frame = frame or next(self.fill(clip, [at]))  # a damaged file is replaced
            if clip.zones:
                kept = ~in_zones(frame.xyxy, clip.zones)
                found = frame.xyxy[kept], frame.probabilities[kept]
                frame = replace(frame, xyxy=found[0], probabilities=found[1], zones=clip.zones)
            yield frame

    def get(self, key: FrameKey) -> FrameFeatures:
        return next(self.read(self.clips[key.clip], [key.position]))

    def _keep(self, frame: FrameFeatures) -> None:
        clip, position = frame.key
        with self._lock:
            if self.sizes[clip][position] <= self.spare:
                self.spare -= self.cache.put(self.clips[clip], frame)

    @cached_property
    def fingerprint(self) -> str:
        """Features are only valid with their own detector, resolution and projection."""
        basis = self.projection.arrays[f"basis{STRIDES[0]}"].tobytes()
        return f"{self.cache.key}-{digest(basis)[:8]}"

    @cached_property
    def scanner(self) -> Scanner:
        detector = self._load_detector()
        if not self.projection.suits(detector):
            (self.cache.folder / PROJECTION).unlink(missing_ok=True)
            raise IsaError(
                f"{self.cache.folder}: the detector's weights have changed since this scan. Run "
                "this again, to rescan the footage."
            )
        return Scanner(detector, self.projection, self.resolution, self._device)


def open_cache(
    clips: Sequence[Clip],
    cache: FeatureCache,
    settings: Settings,
    load_detector: Callable[[], Detector],
    models: Sequence[Path],
    progress: Progress,
) -> None:
    """Resets the cache unless it is of this detector. The projection then comes from the first of
    the `models` that has one for this detector, or is fitted."""
    projection = read_projection(cache.folder)
    if projection and all(cache.held(c)[:: settings.stride(c.tracked)].all() for c in clips):
        return
    detector = load_detector()
    if not (projection and projection.suits(detector)):
        saved = (own for own in map(read_projection, models) if own and own.suits(detector))
        resolution = Resolution(settings.max_side, settings.tiles, detector.fixed_size)
        cache.begin(next(saved, None) or learn_projection(clips, detector, resolution, progress))
