"""The scan: one pass of the pretrained detector over the frames."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from itertools import chain, pairwise, product
from operator import attrgetter
from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch.nn import functional as F

from exchange.boxes import Array
from isa_core.detection.batching import Batcher
from isa_core.detection.cache import COLOUR_STRIDE, FrameFeatures, Projection
from isa_core.detection.detector import STRIDES, Detector, NotFinite, RawDetections, check_finite
from isa_core.detection.pca import Projector, fit_projection, quantise
from isa_core.detection.resolution import Resolution
from isa_core.detection.tiling import join_boxes, join_maps, top_detections
from isa_core.media.clip import Clip, FrameKey
from isa_core.media.motion import MOTION, MotionParams, image_shift, measure_motion
from isa_core.progress import Progress
from isa_core.sampling import centred
from isa_core.threads import ahead, prefetched

_PROJECTION_FRAMES = 8
_CPU_CROPS = 16
_CLIP_STEP = 0.5  # standard deviations between two levels of a feature, which leaves 3 bits
_FLOW_STEP = 1 / 32  # cells


class _Frame(NamedTuple):
    position: int
    size: tuple[int, int]
    image: Array  # at the working size
    colours: Array


class Scanner:
    def __init__(
        self,
        detector: Detector,
        projection: Projection,
        resolution: Resolution,
        device: torch.device,
        motion: MotionParams = MOTION,
    ) -> None:
        self._detector, self._resolution, self._motion = detector, resolution, motion
        self._project = Projector(projection.arrays, device)
        self._batcher = Batcher.of(device)

    def scan(
        self,
        clip: Clip,
        positions: Collection[int],
        keep: Callable[[FrameFeatures], object] = lambda _: None,
    ) -> Iterator[FrameFeatures]:
        """In order. A frame's result does not depend on which others are scanned with it.
        `keep` is called for each, in any thread."""
        wanted = set(positions)
        earlier = {at - 1 for at in wanted if at and clip.tracked}
        decoded = prefetched(clip.read(wanted | earlier))
        colours: dict[int, Array] = {}

        def requested() -> Iterator[_Frame]:
            for frame in ahead(lambda read: self._prepare(clip, *read), decoded):
                if frame.position in earlier:
                    colours[frame.position] = frame.colours
                if frame.position in wanted:
                    yield frame

        def finish(frame: FrameFeatures) -> FrameFeatures:
            before = colours.pop(frame.key.position - 1, None)
            keep(frame := _with_motion(frame, before, self._motion))
            return frame

        def detected() -> Iterator[FrameFeatures]:
            for batch in self._batcher.group(
                requested(), attrgetter("size"), self._resolution.pixels
            ):
                with _locating_errors(clip, batch[0].position):
                    results = list(self._extract(clip, batch))
                yield from results

        return ahead(finish, detected())

    def maps_of(self, image: Array) -> tuple[list[Array], list[Array]]:
        """The `maps` and `scales` of any image whose size the detector takes."""
        maps = self._project(self._detector.features(image[None]))
        grids, scales = zip(*map(quantise, maps), strict=True)
        return [grid[0] for grid in grids], [scale[0] for scale in scales]

    def pooled(self, images: list[Array]) -> Array:
        """(images, channels) for small images of one size: the maximum of each of the backbone's
        own channels at the two finer strides, away from the padding."""
        count, parts = max(_CPU_CROPS, self._batcher.pixels // 8 // images[0][..., 0].size), []
        for start in range(0, len(images), count):
            maps = self._detector.features(np.stack(images[start : start + count]))[:2]
            edges = (grid.shape[2] // 8 for grid in maps)
            peaks = (m[..., e:-e, e:-e].amax((2, 3)) for m, e in zip(maps, edges, strict=True))
            parts.append(torch.cat([F.normalize(own.float()) for own in peaks], dim=1))
        return torch.cat(parts).cpu().numpy()

    def _prepare(self, clip: Clip, position: int, source: Array) -> _Frame:
        size, shrink = clip.frames[position][:2], 1 / COLOUR_STRIDE
        image = resized(source, self._resolution.working(size))
        colours = cv2.resize(image, None, fx=shrink, fy=shrink, interpolation=cv2.INTER_AREA)
        return _Frame(position, size, image, colours)

    def _extract(self, clip: Clip, batch: list[_Frame]) -> Iterator[FrameFeatures]:
        size, params = batch[0].size, self._resolution.params
        windows = self._resolution.windows(size)
        tiles = list(product(*windows))
        found, maps = self._detect([frame.image[y, x] for frame in batch for x, y in tiles])
        if len(tiles) > 1:
            wholes = [resized(frame.image, self._resolution.whole(size)) for frame in batch]
            own = [slice(*ends) for ends in pairwise(range(0, len(found) + 1, len(tiles)))]
            found = [
                join_boxes(found[part], windows, whole, params)
                for part, whole in zip(own, self._detect(wholes)[0], strict=True)
            ]
            maps = [
                torch.stack([join_maps(list(grids[part]), windows, stride) for part in own])
                for grids, stride in zip(maps, STRIDES, strict=True)
            ]
        step = _CLIP_STEP if clip.tracked else 0
        grids, scales = zip(*(quantise(grid, step) for grid in maps), strict=True)
        check_finite(scales)
        for n, frame in enumerate(batch):
            xyxy, probabilities = top_detections(found[n], params.top_boxes * len(tiles), params)
            yield FrameFeatures(
                xyxy=(xyxy * np.tile(size, 2)).astype(np.float32),
                probabilities=probabilities.astype(np.float16),
                maps=[grid[n] for grid in grids],
                colours=frame.colours,
                flow=np.zeros(0),
                change=0.0,
                size=size,
                scales=[scale[n] for scale in scales],
                key=FrameKey(clip.number, frame.position),
            )

    def _detect(self, images: list[Array]) -> tuple[list[RawDetections], list[torch.Tensor]]:
        """With the projected maps, (images, rows, columns, channels) for each stride."""
        params = self._resolution.params

        def detect(batch: Array) -> tuple[list[RawDetections], list[torch.Tensor]]:
            found, features = self._detector.forward(batch)
            check_finite(chain(*found))
            return [top_detections(own, params.top_boxes, params) for own in found], self._project(
                features
            )

        found, maps = zip(*self._batcher.run(detect, images), strict=True)
        return list(chain(*found)), [torch.cat(grids) for grids in zip(*maps, strict=True)]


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
                with _locating_errors(clip, at):
                    output = detector.forward(np.ascontiguousarray(image[None, y, x]))
                    check_finite(chain(*output.found, output.features))
                yield [grid[0] for grid in output.features]
            start += len(clip)

    bases = fit_projection(progress.track(samples(), "Sampling", len(picks)))
    return Projection.of(bases, detector)


def resized(image: Array, size: tuple[int, int]) -> Array:
    shrinking = size[0] < 0.75 * image.shape[1]
    return cv2.resize(image, size, interpolation=cv2.INTER_AREA if shrinking else cv2.INTER_CUBIC)


@contextmanager
def _locating_errors(clip: Clip, position: int) -> Iterator[None]:
    try:
        yield
    except NotFinite as error:
        raise NotFinite(f"{clip.path}: the detector's output near frame {position}") from error


def _with_motion(frame: FrameFeatures, before: Array | None, params: MotionParams) -> FrameFeatures:
    flow, change = measure_motion(before, frame.colours)
    flow = _FLOW_STEP * np.round(flow / _FLOW_STEP)
    pixels = np.divide(frame.size, frame.colours.shape[1::-1])
    shift = np.zeros(2) if before is None else image_shift(before, frame.colours, params) * pixels
    return replace(frame, flow=(flow * pixels).astype(np.float16), change=change, shift=shift)
