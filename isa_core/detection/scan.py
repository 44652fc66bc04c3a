"""The scan: one pass of the pretrained detector over the frames."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, groupby, islice, pairwise, product
from typing import NamedTuple

import cv2
import numpy as np
import torch

from exchange.boxes import Array
from isa_core.detection.cache import COLOUR_STRIDE, FrameFeatures, Projection
from isa_core.detection.crowds import likeliest
from isa_core.detection.detector import (
    STRIDES,
    Detector,
    DetectorOutput,
    NotFinite,
    RawDetections,
    Size,
    check_finite,
)
from isa_core.detection.pca import Projector, fit_projection, quantise
from isa_core.detection.resolution import USUAL_BOXES, Resolution
from isa_core.detection.tiling import join_boxes, join_maps
from isa_core.faults import is_out_of_memory
from isa_core.media.clip import Clip, FrameKey
from isa_core.media.motion import image_shift, measure_motion
from isa_core.progress import Progress
from isa_core.sampling import centred
from isa_core.threads import ahead, prefetched

_PROJECTION_FRAMES = 8
_PIXELS_AT_ONCE = 8_000_000
"""On a GPU. A CPU gains nothing from a batch."""


class _Frame(NamedTuple):
    position: int
    size: Size
    image: Array
    """At the working size."""
    colours: Array


class Scanner:
    def __init__(
        self,
        detector: Detector,
        projection: Projection,
        resolution: Resolution,
        device: torch.device,
    ) -> None:
        self._detector, self._resolution = detector, resolution
        self._project = Projector(projection.arrays, device)
        self._pixels_at_once = 0 if device.type == "cpu" else _PIXELS_AT_ONCE

    def scan(
        self,
        clip: Clip,
        positions: Collection[int],
        keep: Callable[[FrameFeatures], None] = lambda _: None,
    ) -> Iterator[FrameFeatures]:
        """In order. A frame's scan is the same whatever else is scanned with it.

        `keep` is called for each, in any thread.
        """
        wanted = set(positions)
        earlier = {at - 1 for at in wanted if at and clip.tracked}
        frames = ahead(
            lambda read: self._prepare(clip, *read), prefetched(clip.read(wanted | earlier))
        )
        colours: dict[int, Array] = {}

        def due() -> Iterator[_Frame]:
            for frame in frames:
                if frame.position in earlier:
                    colours[frame.position] = frame.colours
                if frame.position in wanted:
                    yield frame

        def finish(scan: FrameFeatures) -> FrameFeatures:
            keep(scan := _with_motion(scan, colours.pop(scan.key.position - 1, None)))
            return scan

        def seen() -> Iterator[FrameFeatures]:
            for batch in self._batches(due()):
                with _naming(clip, batch[0].position):
                    scans = self._look(clip, batch)
                yield from scans

        return ahead(finish, seen())

    def _prepare(self, clip: Clip, position: int, source: Array) -> _Frame:
        size, shrink = clip.frames[position][:2], 1 / COLOUR_STRIDE
        image = resized(source, self._resolution.working(size))
        colours = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return _Frame(position, size, image, colours)

    def _batches(self, frames: Iterable[_Frame]) -> Iterator[list[_Frame]]:
        for size, alike in groupby(frames, lambda frame: frame.size):
            pixels = self._resolution.pixels(size)
            while batch := list(islice(alike, max(1, self._pixels_at_once // pixels))):
                yield batch

    def _look(self, clip: Clip, batch: list[_Frame]) -> list[FrameFeatures]:
        size = batch[0].size
        windows = self._resolution.windows(size)
        tiles = list(product(*windows))
        found, maps = self._detect([frame.image[y, x] for frame in batch for x, y in tiles])
        if len(tiles) > 1:
            wholes = [resized(frame.image, self._resolution.whole(size)) for frame in batch]
            own = [slice(*ends) for ends in pairwise(range(0, len(found) + 1, len(tiles)))]
            found = [
                join_boxes(found[part], windows, whole)
                for part, whole in zip(own, self._detect(wholes)[0], strict=True)
            ]
            maps = [
                torch.stack([join_maps(list(grids[part]), windows, stride) for part in own])
                for grids, stride in zip(maps, STRIDES, strict=True)
            ]
        grids, scales = zip(*map(quantise, maps), strict=True)
        check_finite(scales)
        scans = []
        for n, frame in enumerate(batch):
            xyxy, probabilities = likeliest(found[n], USUAL_BOXES * len(tiles))
            scans.append(
                FrameFeatures(
                    (xyxy * np.tile(size, 2)).astype(np.float32),
                    probabilities.astype(np.float16),
                    [grid[n] for grid in grids],
                    frame.colours,
                    np.zeros(0),
                    0.0,
                    size,
                    [unit[n] for unit in scales],
                    key=FrameKey(clip.number, frame.position),
                )
            )
        return scans

    def _detect(self, images: list[Array]) -> tuple[list[RawDetections], list[torch.Tensor]]:
        """With the projected maps, (images, rows, columns, channels) for each stride."""
        found: list[RawDetections] = []
        parts = []
        while rest := images[len(found) :]:
            batch = rest[: max(1, self._pixels_at_once // rest[0][..., 0].size)]
            try:
                forward = _checked(self._detector.forward(np.stack(batch)))
                parts.append(self._project(forward.features))
                found += (likeliest(own, USUAL_BOXES) for own in forward.found)
            except (RuntimeError, MemoryError) as error:
                if len(batch) == 1 or not is_out_of_memory(error):
                    raise
                self._pixels_at_once = len(batch) // 2 * rest[0][..., 0].size
        return found, [torch.cat(grids) for grids in zip(*parts, strict=True)]


def learn_projection(
    clips: Sequence[Clip], detector: Detector, resolution: Resolution, progress: Progress
) -> Projection:
    """From a few frames, spread over the footage."""
    picks = sorted(set(centred(_PROJECTION_FRAMES, sum(map(len, clips)))))

    def samples() -> Iterator[list[torch.Tensor]]:
        start = 0
        for clip in clips:
            for at, source in clip.read([p - start for p in picks if 0 <= p - start < len(clip)]):
                image = resized(source, resolution.working(size := clip.frames[at][:2]))
                tiles = list(product(*resolution.windows(size)))
                x, y = tiles[picks.index(start + at) % len(tiles)]
                with _naming(clip, at):
                    forward = _checked(detector.forward(np.ascontiguousarray(image[None, y, x])))
                    check_finite(forward.features)
                yield [grid[0] for grid in forward.features]
            start += len(clip)

    bases = fit_projection(progress.track(samples(), "Sampling", len(picks)))
    return Projection.of(bases, detector)


def resized(image: Array, size: Size) -> Array:
    shrinking = size[0] < 0.75 * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


def _checked(forward: DetectorOutput) -> DetectorOutput:
    check_finite(chain.from_iterable(forward.found))
    return forward


@contextmanager
def _naming(clip: Clip, position: int) -> Iterator[None]:
    try:
        yield
    except NotFinite as error:
        raise NotFinite(f"{clip.path}: the detector's output near frame {position}") from error


def _with_motion(scan: FrameFeatures, before: Array | None) -> FrameFeatures:
    flow, change = measure_motion(before, scan.colours)
    pixels = np.divide(scan.size, scan.colours.shape[1::-1])
    shift = np.zeros(2) if before is None else image_shift(before, scan.colours) * pixels
    return replace(scan, flow=(flow * pixels).astype(np.float16), change=change, shift=shift)
