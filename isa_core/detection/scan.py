"""Filling the feature cache. A scan that was interrupted goes on where it stopped."""

import shutil
from collections.abc import Callable, Iterator, Sequence

import cv2
import numpy as np

from exchange.boxes import Array
from exchange.errors import IsaError
from isa_core.detection.cache import COLOUR_STRIDE, FeatureCache, Scan
from isa_core.detection.detector import STRIDES, Detector, working_size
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


def cache_bytes(clip: Clip, indices: Sequence[int], max_side: int) -> int:
    sizes = (working_size(*clip.frames[index][:2], max_side) for index in indices)
    return round(sum(width * height for width, height in sizes) * _BYTES_PER_PIXEL)


def scan(
    clips: Sequence[Clip],
    cache: FeatureCache,
    load_detector: Callable[[], Detector],
    max_side: int,
    progress: Progress,
) -> None:
    """Runs the detector on every frame that the cache lacks, loading it only if there is one."""
    if not cache.has_projection() and cache.folder.exists():
        shutil.rmtree(cache.folder)  # features mean nothing without the basis that made them
    todo = [(clip, missing) for clip in clips if (missing := cache.missing(clip))]
    if not todo:
        return
    _check_room(cache, sum(cache_bytes(clip, missing, max_side) for clip, missing in todo))
    detector = load_detector()
    if not cache.has_projection():
        samples = _spread_over(clips)
        pictures = progress.track(_pictures(samples, max_side), "Sampling", _count(samples))
        maps = (detector.look(picture).features for _, _, picture in pictures)
        cache.put_projection(fit_projection(maps), detector.labels)
    projection = cache.projection()
    for clip, index, picture in progress.track(_pictures(todo, max_side), "Scanning", _count(todo)):
        look = detector.look(picture)
        kept = look.probabilities.max(axis=1) >= _MIN_SCORE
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


Wanted = list[tuple[Clip, list[int]]]


def _count(wanted: Wanted) -> int:
    return sum(len(indices) for _, indices in wanted)


def _spread_over(clips: Sequence[Clip]) -> Wanted:
    picks = sorted(set(centred(_PROJECTION_FRAMES, sum(map(len, clips)))))
    wanted, start = [], 0
    for clip in clips:
        wanted.append((clip, [p - start for p in picks if start <= p < start + len(clip)]))
        start += len(clip)
    return wanted


def _pictures(wanted: Wanted, max_side: int) -> Iterator[tuple[Clip, int, Array]]:
    for clip, indices in wanted:
        for index, picture in clip.read(indices):
            size = working_size(*clip.frames[index][:2], max_side)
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
