"""`--tracker sam2`: running it on a shot's windows. A window is followed once, and kept."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.numpy import load, save

from exchange.boxes import Array, Boxes
from exchange.files import digest, write_whole
from isa_core.media.clip import Clip
from isa_core.progress import Progress
from isa_core.tracking.sam2_windows import LONGEST, as_drawn, join_windows, plan_windows

if TYPE_CHECKING:
    from isa_core.tracking.sam2 import Sam2


@dataclass(frozen=True)
class Sam2Propagator:
    model: str
    folder: Path
    device: torch.device
    progress: Progress

    def follow(
        self, clip: Clip, shot: range, reviewed: Mapping[int, Boxes]
    ) -> tuple[dict[int, Boxes], Boxes]:
        """As `join_windows`. Frames count from the start of the shot."""
        windows = plan_windows(sorted(reviewed), len(shot))
        objects = {w: boxes for w in windows if len(boxes := reviewed[w[0]].objects)}
        size = np.tile(clip.frames[shot[0]][:2], 2)

        def path(window: range) -> Path:
            what = f"{self.model} {clip.slug} {shot[window[0]]} {window.step}".encode()
            return self.folder / f"{digest(what + objects[window].xyxy.tobytes())[:20]}.safetensors"

        masks = {window: _read(path(window))[: len(window)] for window in objects}
        if due := sorted((w for w in objects if len(masks[w]) < len(w)), key=max):
            self.folder.mkdir(parents=True, exist_ok=True)
            steps = self._run(clip, shot, due, lambda window: objects[window].xyxy / size)
            for window, found in self.progress.track(steps, "SAM 2", sum(map(len, due))):
                if len(found) == len(window):
                    masks[window] = np.stack(found)
                    write_whole(path(window), save({"masks": masks[window]}))
        runs = {
            window: as_drawn(objects[window], window, masks[window] * size) for window in objects
        }
        return join_windows(reviewed, runs)

    @cached_property
    def _sam(self) -> "Sam2":
        from isa_core.tracking.sam2 import Sam2  # transformers is slow to import

        return Sam2(self.model, self.device, self.progress)

    def _run(
        self, clip: Clip, shot: range, windows: list[range], start: Callable[[range], Array]
    ) -> Iterator[tuple[range, list[Array]]]:
        """After each frame, a window and its boxes so far. The clip is decoded once."""
        images = clip.read({shot[at] for window in windows for at in window})
        recent: dict[int, Array] = {}
        for window in windows:
            while shot[max(window)] not in recent:
                index, image = next(images)
                recent = {n: p for n, p in recent.items() if n >= index - LONGEST} | {index: image}
            found = []
            for boxes in self._sam.follow((recent[shot[at]] for at in window), start(window)):
                found.append(boxes)
                yield window, found


def _read(path: Path) -> Array:
    try:
        return load(path.read_bytes())["masks"]
    except (FileNotFoundError, SafetensorError):
        return np.zeros(0)
