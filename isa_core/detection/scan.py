"""Filling the feature cache. A scan that was interrupted goes on where it stopped."""

import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import cv2
import numpy as np

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.detection.cache import (
    COLOUR_STRIDE,
    PROJECTION,
    FeatureCache,
    Projection,
    Scan,
    read_projection,
)
from isa_core.detection.detector import STRIDES, Detector
from isa_core.detection.projection import CHANNELS, fit_projection, project
from isa_core.media.clip import Clip
from isa_core.media.motion import measure_motion
from isa_core.progress import Progress
from isa_core.selection.shares import centred

_PROJECTION_FRAMES = 8
_MIN_SCORE = 0.05
_BYTES_PER_PIXEL = (3 + 2 * 2) / COLOUR_STRIDE**2 + sum(
    2 * channels / stride**2 for channels, stride in zip(CHANNELS, STRIDES, strict=True)
)


Wanted = list[tuple[Clip, list[int]]]


def cache_bytes(wanted: Wanted, detector: Detector, max_side: int) -> int:
    frames = (clip.frames[index] for clip, indices in wanted for index in indices)
    sizes = (detector.working_size(*frame[:2], max_side) for frame in frames)
    return round(sum(width * height for width, height in sizes) * _BYTES_PER_PIXEL)


def scan(
    clips: Sequence[Clip],
    cache: FeatureCache,
    load_detector: Callable[[], Detector],
    max_side: int,
    models: Sequence[Path],
    progress: Progress,
) -> None:
    """Runs the detector on every frame that the cache lacks, loading it only if there is one.

    A new cache takes the projection of the first of the `models` that has one for this detector.
    """
    if cache.has_projection() and not any(map(cache.missing, clips)):
        return
    detector = load_detector()
    is_new = not (cache.has_projection() and cache.projection().suits(detector))
    if is_new and cache.folder.exists():
        shutil.rmtree(cache.folder)  # features mean nothing without what made them
    todo = [(clip, missing) for clip in clips if (missing := cache.missing(clip))]
    _check_room(cache, cache_bytes(todo, detector, max_side))
    if is_new:
        cache.put_projection(_saved(models, detector) or _fit(clips, detector, max_side, progress))
    projection, pictures = cache.projection().arrays, working_pictures(todo, detector, max_side)
    for clip, index, picture in progress.track(pictures, "Scanning", _count(todo)):
        look = detector.look(picture)
        kept = look.probabilities.max(axis=1, initial=0) >= _MIN_SCORE
        size = clip.frames[index][:2]
        shrink = 1 / COLOUR_STRIDE
        colours = cv2.resize(picture, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        before = cache.thumbnail(clip, index - 1) if clip.tracked and index else None
        flow, change = measure_motion(before, colours)
        seen = Scan(
            look.xyxy[kept] * np.tile(size, 2),
            look.probabilities[kept].astype(np.float16),
            project(look.features, projection),
            colours,
            (flow * size / colours.shape[1::-1]).astype(np.float16),
            change,
            size,
        )
        cache.put(clip, index, seen)


def _saved(models: Sequence[Path], detector: Detector) -> Projection | None:
    for folder in models:
        with suppress(OSError, IsaError):
            if (projection := read_projection(folder / PROJECTION)).suits(detector):
                return projection
    return None


def _fit(
    clips: Sequence[Clip], detector: Detector, max_side: int, progress: Progress
) -> Projection:
    samples = _spread_over(clips)
    pictures = working_pictures(samples, detector, max_side)
    looks = (detector.look(p) for _, _, p in progress.track(pictures, "Sampling", _count(samples)))
    return Projection.of(fit_projection(look.features for look in looks), detector)


def _count(wanted: Wanted) -> int:
    return sum(len(indices) for _, indices in wanted)


def _spread_over(clips: Sequence[Clip]) -> Wanted:
    picks = sorted(set(centred(_PROJECTION_FRAMES, sum(map(len, clips)))))
    wanted, start = [], 0
    for clip in clips:
        wanted.append((clip, [p - start for p in picks if start <= p < start + len(clip)]))
        start += len(clip)
    return wanted


def working_pictures(
    wanted: Wanted, detector: Detector, max_side: int
) -> Iterator[tuple[Clip, int, Array]]:
    for clip, indices in wanted:
        for index, picture in clip.read(indices):
            size = detector.working_size(*clip.frames[index][:2], max_side)
            shrinking = size[0] < 0.75 * picture.shape[1]
            method = cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC
            yield clip, index, cv2.resize(picture, size, interpolation=method)


def _check_room(cache: FeatureCache, needed: int) -> None:
    cache.folder.mkdir(parents=True, exist_ok=True)
    free = shutil.disk_usage(cache.folder).free
    if needed > free:
        raise IsaError(
            f"{cache.folder}: the scan needs {needed / 1e9:.1f} GB and the disk has "
            f"{free / 1e9:.1f} GB free. Make room, or lower `max_side` in isa.toml."
        )
