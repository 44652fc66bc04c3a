"""Every frame's `FrameFeatures`: from the cache, or from the footage where the cache lacks it."""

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
        self._limit, self._device, self._load_detector = settings.cache_bytes, device, load_detector

    @cached_property
    def sizes(self) -> list[Array]:
        """For each clip, (frames,) bytes."""
        labels = len(self.projection.labels)
        return [self.resolution.file_bytes(clip, labels) for clip in self.clips]

    def make_room(self, first: Sequence[FrameKey]) -> list[Array]:
        """Evicts what is over the limit, the `first` last. Returns, for each clip, (frames,) true
        for those that the cache lacks and has room for."""
        held = list(map(self.cache.held, self.clips))
        used = sum(int(sizes[own].sum()) for sizes, own in zip(self.sizes, held, strict=True))
        wanted = sum(int(sizes.sum()) for sizes in self.sizes)
        room = find_room(self.cache.folder, self._limit, wanted, used)
        kept = allot(self.sizes, first, room - (self.cache.folder / PROJECTION).stat().st_size)
        for clip, has, keeps in zip(self.clips, held, kept, strict=True):
            for index in np.flatnonzero(has & ~keeps).tolist():
                self.cache.drop(clip, index)
        return [keeps & ~has for has, keeps in zip(held, kept, strict=True)]

    def fill(self, clip: Clip, positions: Sequence[int]) -> Iterator[FrameFeatures]:
        """Scans them into the cache."""
        return self.scanner.scan(clip, positions, partial(self.cache.put, clip))

    def read(self, clip: Clip, positions: Iterable[int]) -> Iterator[FrameFeatures]:
        """In order. What the cache lacks is scanned, and is not stored."""
        wanted = sorted(positions)
        missing = [at for at in wanted if not self.cache.has(clip, at)]
        scanned, absent = self.scanner.scan(clip, missing) if missing else iter(()), set(missing)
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
    if projection and all(cache.held(clip).all() for clip in clips):
        return
    detector = load_detector()
    if not (projection and projection.suits(detector)):
        saved = (own for own in map(read_projection, models) if own and own.suits(detector))
        resolution = Resolution(settings.max_side, settings.tiles, detector.fixed_size)
        cache.begin(next(saved, None) or learn_projection(clips, detector, resolution, progress))
