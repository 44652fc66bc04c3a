"""Appearance embeddings and optical flow of boxes, sampled from the cached feature maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.detection.roi_align import roi_align
from isa_core.geometry import to_cxcywh, to_xyxy
from isa_core.tracking.params import DEFAULTS, AppearanceParams

COLOUR_DIMS = 12
"""An embedding is texture, followed by the RGB of four horizontal bands."""
STILL = np.array([1.0, 0.0, 0.0])


@dataclass(frozen=True)
class Detections:
    """One frame's boxes, with the appearance and motion of each."""

    boxes: Boxes
    embeddings: Array
    flow: Array
    """(n, 2) pixels moved since the previous frame."""

    def __len__(self) -> int:
        return len(self.boxes)

    def __getitem__(self, rows: Array) -> "Detections":
        return Detections(self.boxes[rows], self.embeddings[rows], self.flow[rows])


class StabilisedFrame(NamedTuple):
    """A frame's features, placed in coordinates in which the scene stands still."""

    features: FrameFeatures
    camera: Array = STILL
    """A scale, and an offset in x and y, which take source pixels to those coordinates."""
    camera_before: Array = STILL
    """That of the footage's previous frame."""
    gap: int = 1
    """Frames of the footage since the shot's previous one. Any between were skipped, and the flow
    is extrapolated over them."""

    @property
    def bounds(self) -> Array:
        """(4,) the corners of the image."""
        return self.to_scene(np.array([0, 0, *self.features.size]))

    def to_scene(self, xyxy: Array) -> Array:
        return xyxy * self.camera[0] + self.camera[[1, 2, 1, 2]]

    def to_source(self, xyxy: Array) -> Array:
        return (xyxy - self.camera[[1, 2, 1, 2]]) / self.camera[0]

    def adopt(self, found: Detections) -> Detections:
        """From source pixels."""
        boxes = found.boxes.but(xyxy=self.to_scene(found.boxes.xyxy))
        return Detections(boxes, found.embeddings, self._own_motion(boxes.xyxy, found.flow))

    def embed(self, boxes: Boxes, params: AppearanceParams) -> Detections:
        features, core = self.features, _core(boxes.xyxy, params)
        texture = self.roi_align(features.maps[0], core, 6, 3).mean((1, 2)) * features.scales[0]
        texture /= np.linalg.norm(texture, axis=1, keepdims=True).clip(1e-6)
        bands = self.roi_align(features.colours, core, 12, 4).reshape(-1, 4, 12, 3).mean(axis=2)
        luma = bands.mean(axis=2, keepdims=True)
        colour = (luma + params.chroma_gain * (bands - luma)).reshape(-1, COLOUR_DIMS) / 255
        embeddings = np.hstack([texture * params.texture_weight**0.5, colour]).astype(np.float16)
        return Detections(boxes, embeddings, self.flow(boxes.xyxy, params))

    def flow(self, xyxy: Array, params: AppearanceParams) -> Array:
        """(n, 2) pixels that each box's content has moved since the previous frame."""
        samples = self.roi_align(self.features.flow, _core(xyxy, params), 5, 3)
        return self._own_motion(xyxy, np.median(samples.reshape(-1, 15, 2), axis=1))

    def _own_motion(self, xyxy: Array, flow: Array) -> Array:
        before = to_cxcywh(self.to_source(xyxy))[:, :2] - flow
        before = before * self.camera_before[0] + self.camera_before[1:]
        return self.gap * (to_cxcywh(xyxy)[:, :2] - before)

    def roi_align(self, grid: Array, xyxy: Array, rows: int, columns: int) -> Array:
        """(n, rows, columns, channels) bilinear samples of one of its maps inside each box."""
        return roi_align(self.features, grid, self.to_source(xyxy), rows, columns)


Shot = Sequence[StabilisedFrame]


def times_of(frames: Shot) -> Array:
    """(frames,) in frames of the footage, from the first."""
    return np.cumsum([frame.gap for frame in frames]) - frames[0].gap


def embed_boxes(
    features: FrameFeatures,
    boxes: Boxes,
    params: AppearanceParams = DEFAULTS.appearance,
    min_score: float = 0,
) -> Detections:
    """Boxes under `min_score` get zeros. Most are that faint, and no track links them."""
    strong = StabilisedFrame(features).embed(boxes[rows := boxes.score >= min_score], params)
    embeddings = np.zeros((len(boxes), strong.embeddings.shape[1]), np.float16)
    flow = np.zeros((len(boxes), 2))
    embeddings[rows], flow[rows] = strong.embeddings, strong.flow
    return Detections(boxes, embeddings, flow)


def appearance_distance(a: Array, b: Array, near: Array | None = None) -> Array:
    """(n, m) squared distances between embeddings: near 0 for one object, near 1 for two.

    With `near`, as `geometry.nearest` gives it, only to those rows of `b`.
    """
    a, b = a.astype(np.float32), b.astype(np.float32)
    if near is not None and near.shape[1] < len(b):
        products = (b[near] @ a[..., None])[..., 0]
        return ((a**2).sum(1)[:, None] + (b**2).sum(1)[near] - 2 * products).clip(0)
    return ((a**2).sum(1)[:, None] + (b**2).sum(1) - 2 * a @ b.T).clip(0)


def _core(xyxy: Array, params: AppearanceParams) -> Array:
    return to_xyxy(to_cxcywh(xyxy) * [1, 1, *params.core])
