"""Drawn footage of any length: things that cross the image, about four at a time."""

from collections.abc import Iterator
from pathlib import Path

import cv2
import numpy as np

from exchange.boxes import Array, Boxes
from isa_core.geometry import share_inside
from isa_core.media.video import write_video

CLASSES = ["block", "disc"]

_CROSSING = 100
"""Frames."""
_LANES = 4


class Traffic:
    def __init__(self, frames: int, width: int, height: int, seed: int) -> None:
        self.frames, self.width, self.height, self._seed = frames, width, height, seed

    def boxes(self, frame: int) -> Boxes:
        """Those that are at least half in view."""
        every = self._things(frame)
        view = np.array([[0, 0, self.width, self.height]])
        return every[share_inside(every.xyxy, view)[:, 0] >= 0.5].clipped(self.width, self.height)

    def write(self, path: Path) -> None:
        write_video(path, self._draw(), 25)

    def _things(self, frame: int) -> Boxes:
        lane = np.arange(_LANES)
        turn, step = np.divmod(frame + 37 * self._seed + 29 * lane, _CROSSING)
        way = step / _CROSSING * 1.2 - 0.1
        x = np.where(lane % 2, way, 1 - way) * self.width
        y = (lane + 0.5 + 0.15 * np.sin(9 * way + turn)) / _LANES * self.height
        half = (0.085 + 0.015 * np.cos(turn + lane)) * self.height
        corners = np.column_stack([x - half, y - half, x + half, y + half]).round()
        return Boxes.of(corners, (turn + lane) % 2, track=turn * _LANES + lane)

    def _draw(self) -> Iterator[Array]:
        blots = np.random.default_rng(self._seed).integers(60, 110, (6, 8, 3), np.uint8)
        ground = cv2.resize(blots, (self.width, self.height), interpolation=cv2.INTER_CUBIC)
        for frame in range(self.frames):
            image, things = ground.copy(), self._things(frame)
            for (x1, y1, x2, y2), label in zip(things.xyxy.astype(int), things.label, strict=True):
                if label:
                    centre = (x1 + x2) // 2, (y1 + y2) // 2
                    cv2.circle(image, centre, (x2 - x1) // 2, (60, 200, 240), cv2.FILLED)
                else:
                    cv2.rectangle(image, (x1, y1), (x2, y2), (240, 150, 40), cv2.FILLED)
            yield image
