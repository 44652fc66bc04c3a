"""Synthetic feature maps and detections, for testing the algorithms without any model."""

from functools import cached_property

import numpy as np

from exchange.boxes import Boxes
from isa_core.detection.cache import FrameFeatures
from isa_core.geometry import to_xyxy
from isa_core.tracking.appearance import StabilisedFrame, embed_boxes

WIDTH, HEIGHT = 384, 192


def box_at(x, y):
    return to_xyxy(np.array([x, y, 32.0, 48.0]))


class Scene:
    """Objects with distinct features on a textured background. A route is {frame: (x, y)}."""

    def __init__(self, frames, *routes):
        self.frames, self.routes = frames, routes
        rng = np.random.default_rng(0)
        self._embeddings = rng.normal(size=(len(routes), 32))
        self._ground = rng.normal(size=(HEIGHT // 8, WIDTH // 8, 32)) * 0.2

    def truth(self, frame):
        present = [n for n, route in enumerate(self.routes) if frame in route]
        return Boxes.of([box_at(*self.routes[n][frame]) for n in present], track=present)

    @cached_property
    def stabilised(self):
        return [StabilisedFrame(self._features(frame)) for frame in range(self.frames)]

    def _features(self, frame):
        fine, (y, x) = self._ground.copy(), (np.indices(self._ground.shape[:2]) + 0.5) * 8
        for look, route in zip(self._embeddings, self.routes, strict=True):
            if frame in route:
                cx, cy = route[frame]
                fine += np.exp(-(((x - cx) / 12) ** 2) - ((y - cy) / 18) ** 2)[..., None] * look * 2
        maps = [fine, np.zeros_like(fine[::2, ::2]), np.zeros_like(fine[::4, ::4])]
        colours = np.zeros((HEIGHT // 4, WIDTH // 4, 3), np.uint8)
        flow = np.zeros((*fine.shape[:2], 2))
        for route in self.routes:
            if frame in route and frame - 1 in route:
                (cx, cy), moved = route[frame], np.subtract(route[frame], route[frame - 1])
                flow[(abs(x - cx) < 16) & (abs(y - cy) < 24)] = moved
        return FrameFeatures(
            np.zeros((0, 4)), np.zeros((0, 1)), maps, colours, flow, 0, (WIDTH, HEIGHT)
        )

    def detections(self, detect=lambda frame, truth: truth):
        found = (detect(f, self.truth(f).but(score=0.95)).but(track=-1) for f in range(self.frames))
        return [
            embed_boxes(self.stabilised[frame].features, boxes) for frame, boxes in enumerate(found)
        ]


def walk(frames, x, speed, y=96):
    return {frame: (x + speed * (frame - frames[0]), y) for frame in frames}
